#include "cli.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_TYPES = 64, MAX_SHOWN_BYTES = 60 };

static void print_string(const char *string)
{
    json_string(string, strlen(string));
}

static void print_value(junco_value_kind kind, const junco_value *value, bool whole)
{
    if (kind == JUNCO_VALUE_STRING && !whole && strlen(value->string) > MAX_SHOWN_BYTES) {
        printf("(%zu bytes of text)", strlen(value->string));
    } else if (kind == JUNCO_VALUE_STRING) {
        print_string(value->string);
    } else if (kind == JUNCO_VALUE_FLOAT) {
        json_number(value->real, whole ? 17 : 7);
    } else if (kind == JUNCO_VALUE_BOOL) {
        fputs(value->integer ? "true" : "false", stdout);
    } else {
        printf("%" PRId64, value->integer);
    }
}

static bool print_metadata(junco_inspection *inspection, bool json)
{
    junco_error error;
    const junco_metadata *item = NULL;
    for (size_t i = 0; succeeded(junco_inspection_metadata(inspection, i, &item, &error), &error);
         i++) {
        if (!item) {
            return true;
        }
        if (json) {
            fputs(i ? ", " : "", stdout);
            print_string(item->key);
        } else {
            fputs("  ", stdout);
            write_text(stdout, item->key, strlen(item->key));
        }
        fputs(item->values && item->is_array ? ": [" : ": ", stdout);
        for (size_t j = 0; item->values && j < item->count; j++) {
            fputs(j ? ", " : "", stdout);
            print_value(item->kind, &item->values[j], json);
        }
        if (!item->values) {
            printf(json ? "{\"count\": %zu}" : "(%zu items)", item->count);
        }
        printf("%s%s", item->values && item->is_array ? "]" : "", json ? "" : "\n");
    }
    return false;
}

typedef struct type_total {
    char name[16];
    size_t n_tensors;
    uint64_t size_bytes;
} type_total;

/* Adds up each type, and with `json` prints each tensor. */
static bool walk_tensors(junco_inspection *inspection, bool json, type_total totals[MAX_TYPES + 1])
{
    junco_error error;
    const junco_tensor_info *tensor = NULL;
    for (size_t i = 0; succeeded(junco_inspection_tensor(inspection, i, &tensor, &error), &error);
         i++) {
        if (!tensor) {
            return true;
        }
        type_total *total = totals;
        while (total < totals + MAX_TYPES - 1 && total->n_tensors &&
               strcmp(total->name, tensor->type) != 0) {
            total++;
        }
        snprintf(total->name, sizeof total->name, "%s", tensor->type);
        total->n_tensors++;
        total->size_bytes += tensor->size_bytes;
        if (json) {
            printf("%s{\"name\": ", i ? ", " : "");
            print_string(tensor->name);
            printf(", \"type\": \"%s\", \"bytes\": %" PRIu64 ", \"shape\": [", tensor->type,
                   tensor->size_bytes);
            for (size_t j = 0; j < tensor->n_dims; j++) {
                printf("%s%zu", j ? ", " : "", tensor->dims[j]);
            }
            fputs("]}", stdout);
        }
    }
    return false;
}

label main_tensor_type(junco_inspection *inspection)
{
    type_total totals[MAX_TYPES + 1] = {0};
    const type_total *largest = totals;
    (void)walk_tensors(inspection, false, totals);
    for (const type_total *t = totals; t->n_tensors; t++) {
        largest = t->size_bytes > largest->size_bytes ? t : largest;
    }
    label out;
    snprintf(out.text, sizeof out.text, "%s", largest->name);
    return out;
}

static const char *modalities(const junco_model_info *m, bool json)
{
    static const char *const lists[][2] = {
        {"text", "\"text\""},
        {"text, vision", "\"text\", \"vision\""},
        {"text, audio", "\"text\", \"audio\""},
        {"text, vision, audio", "\"text\", \"vision\", \"audio\""},
    };
    return lists[m->encoders & (JUNCO_ENCODER_VISION | JUNCO_ENCODER_AUDIO)][json];
}

static void print_member(const char *name, const char *value)
{
    printf(", \"%s\": ", name);
    json_optional(*value ? value : NULL);
}

static void print_remark(const char *before, const char *value)
{
    fputs(*value ? before : "", stdout);
    write_text(stdout, value, strlen(value));
}

static bool print_sections(junco_inspection *inspection, bool json)
{
    junco_error error;
    const junco_section_info *s = NULL;
    for (size_t i = 0; succeeded(junco_inspection_section(inspection, i, &s, &error), &error);
         i++) {
        if (!s) {
            return true;
        }
        if (json) {
            printf("%s{\"type\": \"%s\", \"offset\": %" PRIu64 ", \"bytes\": %" PRIu64,
                   i ? ", " : "", s->type, s->offset_bytes, s->size_bytes);
            print_member("role", s->role);
            print_member("backends", s->backends);
            print_member("npu_maker", s->npu_maker);
            print_member("npu_soc", s->npu_soc);
        } else {
            printf("  %-19s%11s", s->type, size_label(s->size_bytes).text);
            print_remark("  ", s->role);
            print_remark(", only on ", s->backends);
            print_remark(", compiled for ", s->npu_maker);
            print_remark(" ", s->npu_soc);
        }
        putchar(json ? '}' : '\n');
    }
    return false;
}

static bool print_json(junco_inspection *inspection)
{
    const junco_model_info *m = junco_inspection_model(inspection);
    const junco_error *problem = junco_inspection_problem(inspection);
    type_total totals[MAX_TYPES + 1] = {0};
    fputs("{\"name\": ", stdout);
    print_string(m->name);
    fputs(", \"architecture\": ", stdout);
    print_string(m->architecture);
    printf(", \"runnable\": %s, \"problem\": ", problem ? "false" : "true");
    json_optional(problem ? problem->message : NULL);
    printf(", \"file_bytes\": %" PRIu64 ", \"files\": %zu, \"parameters\": %" PRIu64
           ", \"layers\": %zu, "
           "\"embedding_length\": %zu, \"vocab_size\": %zu, \"context_length\": %zu, "
           "\"decode_bytes\": %" PRIu64
           ", \"has_chat_template\": %s, \"can_think\": %s, \"takes_mmproj\": %s, \"metadata\": {",
           m->file_bytes, m->n_files, m->n_parameters, m->n_layers, m->embedding_length, m->n_vocab,
           m->trained_context_tokens, m->decode_bytes, m->has_chat_template ? "true" : "false",
           m->can_think ? "true" : "false", m->takes_mmproj ? "true" : "false");
    bool ok = print_metadata(inspection, true);
    fputs("}, \"tensors\": [", stdout);
    ok = ok && walk_tensors(inspection, true, totals);
    fputs("], \"tensor_types\": {", stdout);
    for (const type_total *t = totals; t->n_tensors; t++) {
        printf("%s\"%s\": {\"count\": %zu, \"bytes\": %" PRIu64 "}", t == totals ? "" : ", ",
               t->name, t->n_tensors, t->size_bytes);
    }
    printf("}, \"format\": \"%s\", \"modalities\": [%s]", m->format, modalities(m, true));
    print_member("backends", m->backends);
    print_member("npu_target", m->npu_target);
    fputs(", \"sections\": [", stdout);
    ok = ok && print_sections(inspection, true);
    puts("]}");
    return ok;
}

static void print_row(const char *name, const char *value)
{
    printf("%-15s", name);
    write_text(stdout, value, strlen(value));
    putchar('\n');
}

static bool print_litertlm(junco_inspection *inspection)
{
    const junco_model_info *m = junco_inspection_model(inspection);
    const junco_error *problem = junco_inspection_problem(inspection);
    print_row("format", m->format);
    print_row("architecture", *m->architecture ? m->architecture : "(not given)");
    print_row(problem ? "cannot run" : "can run",
              problem ? problem->message : "yes, through the LiteRT-LM library");
    printf("size           %.1f MB\n", (double)m->file_bytes / 1e6);
    if (m->trained_context_tokens) {
        printf("context        %zu tokens\n", m->trained_context_tokens);
    }
    print_row("modalities", modalities(m, false));
    print_row("back ends", *m->backends ? m->backends : "(none)");
    print_row("NPU target", *m->npu_target ? m->npu_target : "(none)");
    puts("\nsections");
    if (!print_sections(inspection, false)) {
        return false;
    }
    puts("\nmetadata");
    return print_metadata(inspection, false);
}

static bool print_summary(junco_inspection *inspection)
{
    const junco_model_info *m = junco_inspection_model(inspection);
    const junco_error *problem = junco_inspection_problem(inspection);
    type_total totals[MAX_TYPES + 1] = {0};
    if (strcmp(m->format, "litertlm") == 0) {
        return print_litertlm(inspection);
    }
    print_row("name", *m->name ? m->name : "(none)");
    print_row("architecture", m->architecture);
    print_row(problem ? "cannot run" : "can run", problem ? problem->message : "yes");
    printf("size           %.1f MB in %zu file%s\n", (double)m->file_bytes / 1e6, m->n_files,
           m->n_files == 1 ? "" : "s");
    printf("parameters     %.1f million\n", (double)m->n_parameters / 1e6);
    if (!problem) {
        printf("shape          %zu layers of width %zu, %zu tokens in the vocabulary\n",
               m->n_layers, m->embedding_length, m->n_vocab);
        printf("context        %zu tokens in training\n", m->trained_context_tokens);
        printf("decode reads   %.1f MB for each token\n", (double)m->decode_bytes / 1e6);
        print_row("chat template", m->has_chat_template
                                       ? (m->can_think ? "yes, with thinking" : "yes")
                                       : "none that works");
        print_row("takes mmproj", m->takes_mmproj ? "yes, for images and audio" : "no: text only");
    }
    if (!walk_tensors(inspection, false, totals)) {
        return false;
    }
    puts("\ntensors");
    for (const type_total *t = totals; t->n_tensors; t++) {
        printf("  %-8s%5zu%10.1f MB\n", t->name, t->n_tensors, (double)t->size_bytes / 1e6);
    }
    puts("\nmetadata");
    return print_metadata(inspection, false);
}

bool inspect_command(const settings *s)
{
    junco_error error;
    junco_inspection *inspection = NULL;
    const bool ok = succeeded(junco_inspection_open(&inspection, s->model, &error), &error) &&
                    (s->json ? print_json(inspection) : print_summary(inspection));
    junco_inspection_close(inspection);
    return ok;
}
