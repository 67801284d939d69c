/* Saying where each part really ran: in a word, as a table, and as JSON. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

static void add_device(void *user, const junco_placement_row *row)
{
    label *names = user;
    const size_t used = strlen(names->text);
    if (!strstr(names->text, row->device)) {
        snprintf(names->text + used, sizeof names->text - used, "%s%s", used ? "+" : "",
                 row->device);
    }
}

label devices_used(junco_engine *engine)
{
    label names = {""};
    (void)junco_engine_placement(engine, add_device, &names, NULL);
    return *names.text ? names : (label){"none"};
}

static void json_text(const char *before, const char *name, const char *value)
{
    printf("%s\"%s\": ", before, name);
    json_optional(value);
}

static void json_row(void *user, const junco_placement_row *row)
{
    json_text((*(size_t *)user)++ ? ", {" : "{", "phase", row->phase);
    json_text(", ", "part", row->part);
    json_text(", ", "device", row->device);
    json_text(", ", "device_name", row->device_name);
    printf(", \"is_fallback\": %s, \"layers\": %zu, \"tokens\": %" PRIu64
           ", \"submissions\": %" PRIu64,
           row->is_fallback ? "true" : "false", row->n_layers, row->n_tokens, row->n_submissions);
    json_field("ms", row->seconds * 1e3);
    json_bytes("copied_bytes", row->copied_bytes);
    json_bytes("copied_kv_bytes", row->copied_cache_bytes);
    printf(", \"is_emulated\": %s", row->is_emulated ? "true" : "false");
    json_text(", ", "note", row->note);
    json_text(", ", "unverified", row->unverified);
    fputs(", \"passed_over\": [", stdout);
    for (size_t i = 0; i < row->n_passed_over; i++) {
        json_text(i ? ", {" : "{", "device", row->passed_over[i].device);
        json_text(", ", "reason", row->passed_over[i].reason);
        putchar('}');
    }
    fputs("]}", stdout);
}

void json_placement(junco_engine *engine)
{
    fputs(", \"placement\": [", stdout);
    (void)junco_engine_placement(engine, json_row, &(size_t){0}, NULL);
    fputs("], ", stdout);
    json_npu(engine);
    json_profile(engine);
}

static void print_row(void *user, const junco_placement_row *row)
{
    (void)user;
    fprintf(stderr, "%-8s %-12s %-6s %6zu %7" PRIu64 " %9.1f %11s  ", row->phase, row->part,
            row->device, row->n_layers, row->n_tokens, row->seconds * 1e3,
            row->copied_bytes ? size_label(row->copied_bytes).text : "0");
    write_text(stderr, row->device_name, strlen(row->device_name));
    fprintf(stderr, "%s%s", *row->note ? "\n    " : "", row->note);
    if (row->unverified) {
        fprintf(stderr, "\n    unverified: %s", row->unverified);
    }
    for (const junco_passed_over *p = row->passed_over; p < row->passed_over + row->n_passed_over;
         p++) {
        fprintf(stderr, "\n    not on %s: %s", p->device, p->reason);
    }
    fputc('\n', stderr);
}

void print_placement(junco_engine *engine)
{
    fflush(stdout);
    fputs("phase    part         device layers  tokens        ms      copied  name\n", stderr);
    (void)junco_engine_placement(engine, print_row, NULL, NULL);
}

/* One cause is usually behind several rows, and is told once. */
void warn_of_fallback(void *user, junco_log_level level, const char *line)
{
    session *open = user;
    const char *doubt = strstr(line, "; unverified: ");
    const char *why = doubt ? doubt : strstr(line, "; not on ");
    if (level == JUNCO_LOG_WARNING && why &&
        strncmp(why, open->last_warning, sizeof open->last_warning - 1) != 0) {
        snprintf(open->last_warning, sizeof open->last_warning, "%s", why);
        fflush(stdout);
        report_failure("warning: %.*s%s (--report)", (int)strcspn(line, "(") - 1, line, why);
    }
}
