/* Times what llama.cpp's llama-bench times: fixed ids, no sampling, after a warm-up. */
#include "litertlm.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WARM_UP_TOKENS = 8 };

typedef struct bench {
    const settings *s;
    session open;
    junco_token *ids;
    verifying verified;
    junco_error error;
} bench;

/* Prefill or decode: the median speed, and what was streamed in all the timed runs. */
typedef struct phase {
    double tokens_per_s;
    uint64_t read_bytes;
    double read_seconds, wait_seconds;
} phase;

double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b)
{
    const double difference = *(const double *)a - *(const double *)b;
    return (difference > 0) - (difference < 0);
}

double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return (values[count / 2] + values[(count - 1) / 2]) / 2;
}

static bool feed(bench *b, size_t first, size_t n_tokens)
{
    return succeeded(
        junco_conversation_prefill(b->open.conversation, b->ids + first, n_tokens, NULL, &b->error),
        &b->error);
}

/* Times `n_tokens` that are fed `step` at a time. */
static bool time_tokens(bench *b, size_t n_tokens, size_t step, phase *out)
{
    const size_t n = b->s->n_repeats;
    double rates[MAX_REPEATS] = {0};
    for (size_t repeat = 0; n_tokens > 0 && repeat < n; repeat++) {
        bool ok = succeeded(junco_conversation_reset(b->open.conversation, &b->error), &b->error) &&
                  feed(b, 0, b->s->depth);
        const junco_weight_stats before = weight_stats(b->open.engine);
        const double start = now_seconds();
        for (size_t i = 0; ok && i < n_tokens; i += step) {
            ok = feed(b, b->s->depth + i, step);
        }
        if (!ok) {
            return false;
        }
        rates[repeat] = (double)n_tokens / (now_seconds() - start);
        const junco_weight_stats after = weight_stats(b->open.engine);
        out->read_bytes += after.read_bytes - before.read_bytes;
        out->read_seconds += after.read_seconds - before.read_seconds;
        out->wait_seconds += after.wait_seconds - before.wait_seconds;
    }
    out->tokens_per_s = median(rates, n);
    return true;
}

void print_setup(FILE *stream, const settings *s, const session *open)
{
    const junco_engine_info *info = junco_engine_describe(open->engine);
    fprintf(stream, "%s %s, %zu thread%s, depth %zu\n", devices_used(open->engine).text,
            info->cpu_tier, info->n_threads, info->n_threads == 1 ? "" : "s", s->depth);
    print_streaming(stream, "", &open->memory, "\n");
}

static void json_reads(const char *name, const phase *p)
{
    printf(", \"%s\": {\"read_bytes\": %" PRIu64, name, p->read_bytes);
    json_field("read_ms", p->read_seconds * 1e3);
    json_field("wait_ms", p->wait_seconds * 1e3);
    putchar('}');
}

static void report_verifying(const settings *s, verifying v)
{
    if (s->n_verified && s->json) {
        printf(", \"verify_tokens\": %zu", s->n_verified);
        json_field("verify_ms", v.seconds * 1e3);
        json_field("verify_one_token_ms", v.token_seconds * 1e3);
        json_field("verify_ratio", v.seconds / v.token_seconds);
    } else if (s->n_verified) {
        printf("verify  %5zu tokens %9.2f ms     %.2f times the %.2f ms of one\n", s->n_verified,
               v.seconds * 1e3, v.seconds / v.token_seconds, v.token_seconds * 1e3);
    }
}

static bool report(bench *b, const phase *prefill, const phase *decode)
{
    const settings *s = b->s;
    const junco_model_info *model = junco_engine_model(b->open.engine);
    if (s->json) { /* the memory comes first, since measuring the machine takes some */
        putchar('{');
        json_memory(b->open.engine);
    } else {
        print_setup(stdout, s, &b->open);
    }
    junco_machine_limits limits = {NAN, NAN, NAN};
    const bool ok = s->no_limits || succeeded(junco_engine_measure(b->open.engine, &limits,
                                                                   sizeof limits, &b->error),
                                              &b->error);
    const double peak_share =
        prefill->tokens_per_s * (double)model->layer_macs / limits.int8_macs_per_s;
    const double bandwidth_share =
        decode->tokens_per_s * (double)model->decode_bytes / limits.read_bytes_per_s;
    if (s->json) {
        printf(", \"prefill_tokens\": %zu, \"decode_tokens\": %zu, \"depth\": %zu, ", s->n_prefill,
               s->n_decode, s->depth);
        json_engine(b->open.engine);
        json_field("prefill_tok_s", prefill->tokens_per_s);
        json_field("decode_tok_s", decode->tokens_per_s);
        json_field("prefill_share_of_int8_peak", peak_share);
        json_field("decode_share_of_bandwidth", bandwidth_share);
        json_field("int8_peak_macs_s", limits.int8_macs_per_s);
        json_field("bandwidth_bytes_s", limits.read_bytes_per_s);
        json_field("storage_bytes_s", limits.storage_bytes_per_s);
        report_verifying(s, b->verified);
        json_reads("prefill_reads", prefill);
        json_reads("decode_reads", decode);
        puts("}");
        return ok;
    }
    if (s->n_prefill) {
        printf("prefill %5zu tokens %9.2f tok/s", s->n_prefill, prefill->tokens_per_s);
        if (!isnan(peak_share)) {
            printf("  %3.0f%% of the int8 peak, %.0f G multiply-adds/s", 100 * peak_share,
                   limits.int8_macs_per_s / 1e9);
        }
        putchar('\n');
    }
    if (s->n_decode) {
        printf("decode  %5zu tokens %9.2f tok/s", s->n_decode, decode->tokens_per_s);
        if (!isnan(bandwidth_share)) {
            printf("  %3.0f%% of the memory bandwidth, %.1f GB/s", 100 * bandwidth_share,
                   limits.read_bytes_per_s / 1e9);
        }
        putchar('\n');
    }
    report_verifying(s, b->verified);
    return ok;
}

static bool time_phases(bench *b)
{
    phase prefill = {0};
    phase decode = {0};
    return time_tokens(b, b->s->n_prefill, b->s->n_prefill, &prefill) &&
           time_tokens(b, b->s->n_decode, 1, &decode) &&
           (!b->s->n_verified || time_verifying(b->s, &b->open, b->ids, &b->verified)) &&
           report(b, &prefill, &decode);
}

static bool bench_device(const settings *s)
{
    if (names_litertlm(s->model)) {
        return s->n_verified ? complain("a .litertlm model takes no drafts; leave out --verify")
                             : bench_litertlm(s);
    }
    settings sized = *s;
    const bool is_sustained = s->sustained_seconds > 0;
    const size_t n_timed = !is_sustained && s->n_prefill > s->n_decode ? s->n_prefill : s->n_decode;
    const size_t n_needed =
        s->depth + (verifying_tokens(s) > n_timed ? verifying_tokens(s) : n_timed);
    const size_t n_ids = n_needed > WARM_UP_TOKENS ? n_needed : WARM_UP_TOKENS;
    sized.conversation.context_tokens = n_ids;
    bench b = {.s = s, .ids = calloc(n_ids, sizeof *b.ids)};
    if (!b.ids) {
        return complain("out of memory for the prompt");
    }
    claim held = {.from = &b.open.memory};
    bool ok =
        open_session(&b.open, &sized) && set_claim(&held, n_ids * sizeof *b.ids, "the prompt");
    for (size_t i = 0; ok && i < n_ids; i++) {
        b.ids[i] = (junco_token)((uint32_t)((i + 1) * 2654435761U) %
                                 junco_engine_model(b.open.engine)->n_vocab);
    }
    /* A device compiles its shaders for each phase as it first meets it. */
    ok = ok && feed(&b, 0, WARM_UP_TOKENS - 1) && feed(&b, WARM_UP_TOKENS - 1, 1) &&
         succeeded(junco_engine_set_profiling(b.open.engine, s->profile, &b.error), &b.error) &&
         (is_sustained ? sustain(s, &b.open, b.ids) : time_phases(&b));
    close_session(&b.open);
    free(b.ids);
    return ok;
}

typedef struct devices {
    label names[8];
    size_t count;
} devices;

static void note_device(void *user, const junco_finding *finding)
{
    devices *found = user;
    if (finding->is_present && strcmp(finding->kind, "device") == 0 &&
        found->count < sizeof found->names / sizeof *found->names) {
        snprintf(found->names[found->count++].text, sizeof(label), "%s", finding->name);
    }
}

bool bench_command(const settings *s)
{
    if (!s->all_devices) {
        return bench_device(s);
    }
    devices found = {0};
    junco_error error;
    bool ok = succeeded(junco_survey(&s->engine, note_device, &found, &error), &error);
    settings one = *s;
    for (size_t i = 0; ok && i < found.count; i++) {
        one.engine.devices = found.names[i].text;
        fputs(s->json ? (i ? "," : "[") : (i ? "\n" : ""), stdout);
        ok = bench_device(&one);
    }
    fputs(ok && s->json ? "]\n" : "", stdout);
    return ok;
}
