/* Plans as tables and as JSON. */
#include "plan.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static void json_plan(const comparison *c, const junco_plan *plan)
{
    json_bytes("peak_rss_bytes", plan->peak_rss_bytes);
    json_bytes("resident_weight_bytes", plan->resident_weight_bytes);
    json_bytes("streamed_weight_bytes", plan->streamed_weight_bytes);
    json_bytes("cache_bytes", plan->cache_bytes);
    json_bytes("scratch_bytes", plan->scratch_bytes);
    json_bytes("encoder_bytes", plan->encoder_bytes);
    json_bytes("other_bytes", plan->other_bytes);
    printf(", \"npu_layers\": %zu, \"npu_wanted_layers\": %zu", plan->npu_layers,
           plan->npu_wanted_layers);
    json_bytes("npu_bytes", plan->npu_bytes);
    json_bytes("npu_compiling_bytes", plan->npu_compiling_bytes);
    json_bytes("npu_compiling_budget_bytes", plan->npu_compiling_budget_bytes);
    json_bytes("npu_whole_budget_bytes", plan->npu_whole_budget_bytes);
    json_field("prefill_tokens_per_s", c->has_limits ? plan->prefill_tokens_per_s : NAN);
    json_field("decode_tokens_per_s", c->has_limits ? plan->decode_tokens_per_s : NAN);
    json_field("first_token_seconds", c->has_limits ? plan->first_token_seconds : NAN);
}

static void json_file(const comparison *c, const candidate *file)
{
    fputs("\"path\": ", stdout);
    json_optional(file->path);
    printf(", \"runnable\": %s, \"problem\": ", truth(can_run(file)));
    json_optional(can_run(file) ? NULL : file->problem.message);
    if (file->file_bytes > 0) {
        json_bytes("file_bytes", file->file_bytes);
        json_field("bits_per_weight", file->bits_per_weight);
        printf(", \"main_type\": \"%s\"", file->main_type.text);
    }
    if (file->plan.smallest_budget_bytes > 0) {
        json_bytes("budget_bytes", file->plan.budget_bytes);
        json_bytes("smallest_budget_bytes", file->plan.smallest_budget_bytes);
    }
    if (can_run(file)) {
        json_plan(c, &file->plan);
    }
    printf(", \"meets_ttft\": %s", c->s->ttft_ms > 0 ? truth(meets_deadline(c->s, file)) : "null");
}

static void print_json(const comparison *c)
{
    putchar('{');
    if (c->s->n_models == 1) {
        json_file(c, c->files);
    } else {
        for (size_t i = 0; i < c->s->n_models; i++) {
            fputs(i ? "}, {" : "\"files\": [{", stdout);
            json_file(c, &c->files[i]);
        }
        fputs("}], \"ship\": ", stdout);
        json_optional(c->choice ? c->choice->path : NULL);
        printf(", \"reason\": \"%s\"", c->reason);
    }
    printf(", \"prompt_tokens\": %zu, \"limits\": %s", c->s->n_prefill,
           c->has_limits ? "{\"int8_macs_per_s\": " : "null");
    if (c->has_limits) {
        json_number(c->limits.int8_macs_per_s, 7);
        json_field("read_bytes_per_s", c->limits.read_bytes_per_s);
        json_field("storage_bytes_per_s", c->limits.storage_bytes_per_s);
        putchar('}');
    }
    puts("}");
}

static void print_path(const candidate *file, size_t width)
{
    const size_t size = strlen(file->path);
    write_text(stdout, file->path, size);
    printf("%*s", width > size ? (int)(width - size) : 0, "");
}

static void print_budget(const comparison *c)
{
    if (c->budget_bytes > 0) {
        printf("Budget: %s%s, for one conversation with a full context.\n",
               size_label(c->budget_bytes).text,
               c->s->engine.memory_bytes ? "" : " of available memory");
    }
}

static void print_limits(const comparison *c)
{
    printf("Speeds are estimates, from %.0f G multiply-adds/s, memory at %.1f GB/s and storage at "
           "%.2f GB/s.\n",
           c->limits.int8_macs_per_s / 1e9, c->limits.read_bytes_per_s / 1e9,
           c->limits.storage_bytes_per_s / 1e9);
}

static void print_bytes(const char *name, uint64_t bytes, const char *note)
{
    printf("  %-17s%11s%s%s\n", name, size_label(bytes).text, *note ? "   " : "", note);
}

static void print_npu(const junco_plan *plan)
{
    printf("\nThe NPU gets %zu of %zu layers. All of them need --memory %" PRIu64 "M.\n",
           plan->npu_layers, plan->npu_wanted_layers, (plan->npu_whole_budget_bytes >> 20) + 1);
    if (plan->npu_compiling_budget_bytes > plan->budget_bytes) {
        printf("This budget cannot compile them: run `junco compile` first, with --memory %" PRIu64
               "M or more.\n",
               (plan->npu_compiling_budget_bytes >> 20) + 1);
    }
}

static void print_one(const comparison *c, const candidate *file)
{
    const junco_plan *plan = &file->plan;
    const uint64_t sum = plan->resident_weight_bytes + plan->cache_bytes + plan->scratch_bytes +
                         plan->encoder_bytes + plan->other_bytes + plan->npu_bytes;
    print_path(file, 0);
    printf(": %s, mostly %s, %.2f bits per weight\n", size_label(file->file_bytes).text,
           file->main_type.text, file->bits_per_weight);
    print_budget(c);
    putchar('\n');
    print_bytes("resident weights", plan->resident_weight_bytes, "");
    print_bytes("caches", plan->cache_bytes, "");
    print_bytes("scratch", plan->scratch_bytes, "");
    print_bytes("encoders", plan->encoder_bytes,
                sum > plan->peak_rss_bytes ? "in the weights' place, while they run" : "");
    if (plan->npu_wanted_layers > 0) {
        print_bytes("the NPU's copies", plan->npu_bytes, "");
        print_bytes("compiling", plan->npu_compiling_bytes,
                    "for a while, and first if room is short");
    }
    print_bytes("other", plan->other_bytes, "the program, the tokenizer, the header and drivers");
    print_bytes("peak", plan->peak_rss_bytes, "");
    putchar('\n');
    print_bytes("streamed weights", plan->streamed_weight_bytes,
                plan->streamed_weight_bytes ? "read again for each token" : "");
    print_bytes("smallest budget", plan->smallest_budget_bytes, "");
    if (plan->npu_wanted_layers > 0) {
        print_npu(plan);
    } else if (c->s->engine.devices || c->s->engine.placement) {
        puts("\nNo layer goes to an NPU. `junco doctor` says which routes to one this device has.");
    }
    if (!c->has_limits) {
        return;
    }
    putchar('\n');
    print_limits(c);
    printf("  prefill     %12.1f tok/s\n", plan->prefill_tokens_per_s);
    printf("  decode      %12.2f tok/s\n", plan->decode_tokens_per_s);
    printf("  first token %12.0f ms, after %zu tokens", plan->first_token_seconds * 1e3,
           c->s->n_prefill);
    if (c->s->ttft_ms > 0) {
        printf(": %s the deadline of %g ms", meets_deadline(c->s, file) ? "meets" : "misses",
               c->s->ttft_ms);
    }
    putchar('\n');
}

static void print_row(const comparison *c, const candidate *file, size_t width)
{
    const junco_plan *plan = &file->plan;
    print_path(file, width);
    if (isnan(file->bits_per_weight)) {
        printf("  %-7s%6s", "", "");
    } else {
        printf("  %-7s%6.2f", file->main_type.text, file->bits_per_weight);
    }
    if (!can_run(file)) {
        fputs("  cannot run: ", stdout);
        write_text(stdout, file->problem.message, strlen(file->problem.message));
    } else {
        printf("%12s%12s%12s", size_label(plan->peak_rss_bytes).text,
               size_label(plan->resident_weight_bytes).text,
               size_label(plan->streamed_weight_bytes).text);
    }
    if (can_run(file) && c->has_limits) {
        printf("%11.1f%10.2f%10.0f ms", plan->prefill_tokens_per_s, plan->decode_tokens_per_s,
               plan->first_token_seconds * 1e3);
    }
    if (can_run(file) && c->s->ttft_ms > 0) {
        fputs(meets_deadline(c->s, file) ? "  meets" : "  misses", stdout);
    }
    putchar('\n');
}

static void print_several(const comparison *c)
{
    size_t width = strlen("file");
    for (size_t i = 0; i < c->s->n_models; i++) {
        width = strlen(c->files[i].path) > width ? strlen(c->files[i].path) : width;
    }
    print_budget(c);
    if (c->has_limits) {
        print_limits(c);
        printf("The first token follows a prompt of %zu tokens.\n", c->s->n_prefill);
    }
    printf("\n%-*s  %-7s%6s%12s%12s%12s", (int)width, "file", "type", "bits", "peak", "resident",
           "streamed");
    if (c->has_limits) {
        printf("%11s%10s%13s", "prefill/s", "decode/s", "first token");
    }
    if (c->s->ttft_ms > 0) {
        printf("  %g ms", c->s->ttft_ms);
    }
    putchar('\n');
    for (size_t i = 0; i < c->s->n_models; i++) {
        print_row(c, &c->files[i], width);
    }
    putchar('\n');
    if (c->choice) {
        fputs("Ship ", stdout);
        print_path(c->choice, 0);
        fputs(". ", stdout);
    }
    puts(c->reason);
}

void print_comparison(const comparison *c)
{
    if (c->s->json) {
        print_json(c);
    } else if (c->s->n_models == 1) {
        print_one(c, c->files);
    } else {
        print_several(c);
    }
}
