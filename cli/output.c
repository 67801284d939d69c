#include "litertlm.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

/* Only programs have this file, and with that model they need nothing of the dynamic linker. */
static _Thread_local complaint *diversion __attribute__((tls_model("local-exec")));

void divert_failures(complaint *to)
{
    diversion = to;
}

void report_failure(const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    for (char *c = line; *c; c++) {
        *c = (char)((unsigned char)*c < ' ' ? ' ' : *c);
    }
    if (diversion) {
        snprintf(diversion->line, sizeof diversion->line, "%s", line);
    } else {
        fprintf(stderr, "junco: %s\n", line);
    }
}

static junco_status last_failure;

int failure_status(void)
{
    return last_failure == JUNCO_ERR_PLACEMENT ? EXIT_PLACEMENT : 1;
}

bool succeeded_for(const char *name, junco_status status, const junco_error *error)
{
    last_failure = status == JUNCO_OK ? last_failure : status;
    const char *hint = status == JUNCO_ERR_CONTEXT_FULL ? " (--ctx)"
                       : status == JUNCO_ERR_MEMORY     ? " (--memory)"
                                                        : "";
    return status == JUNCO_OK ||
           complain("%s%s%s%s", name, *name ? ": " : "", error->message, hint);
}

bool succeeded(junco_status status, const junco_error *error)
{
    return succeeded_for("", status, error);
}

/* The bytes of the control character that starts `data`, which is UTF-8, or 0. */
static size_t control_size(const char *data, size_t size)
{
    const unsigned char *b = (const unsigned char *)data;
    if (b[0] < ' ' || b[0] == 0x7F) {
        return 1;
    }
    return b[0] == 0xC2 && size > 1 && b[1] < 0xA0 ? 2 : 0;
}

void write_text(FILE *stream, const char *data, size_t size)
{
    const bool is_terminal = isatty(fileno(stream));
    for (size_t i = 0; i < size; i++) {
        const size_t n = is_terminal && data[i] != '\n' && data[i] != '\t'
                             ? control_size(data + i, size - i)
                             : 0;
        if (n == 0) {
            putc(data[i], stream);
        } else if (data[i] != '\r') {
            fputs("\xEF\xBF\xBD", stream);
            i += n - 1;
        }
    }
    fflush(stream);
}

void json_string(const char *data, size_t size)
{
    putchar('"');
    for (size_t i = 0; i < size; i++) {
        const size_t n = control_size(data + i, size - i);
        if (data[i] == '"' || data[i] == '\\' || data[i] == '\n') {
            printf("\\%c", data[i] == '\n' ? 'n' : data[i]);
        } else if (n) {
            i += n - 1;
            printf("\\u%04x", (unsigned char)data[i]);
        } else {
            putchar(data[i]);
        }
    }
    putchar('"');
}

void json_optional(const char *string)
{
    if (string) {
        json_string(string, strlen(string));
    } else {
        fputs("null", stdout);
    }
}

void json_number(double value, int digits)
{
    if (isfinite(value)) {
        printf("%.*g", digits, value);
    } else {
        fputs("null", stdout);
    }
}

void json_field(const char *name, double value)
{
    printf(", \"%s\": ", name);
    json_number(value, 7);
}

void json_bytes(const char *name, uint64_t bytes)
{
    if (bytes == JUNCO_MEMORY_UNLIMITED) {
        json_field(name, NAN);
    } else {
        printf(", \"%s\": %" PRIu64, name, bytes);
    }
}

void json_tokens(const junco_token *tokens, size_t n_tokens)
{
    putchar('[');
    for (size_t i = 0; i < n_tokens; i++) {
        printf("%s%" PRId32, i ? ", " : "", tokens[i]);
    }
    putchar(']');
}

void json_engine(junco_engine *engine)
{
    const junco_engine_info *info = junco_engine_describe(engine);
    printf("\"device\": \"%s\", \"cpu_tier\": \"%s\", \"threads\": %zu", devices_used(engine).text,
           info->cpu_tier, info->n_threads);
    json_placement(engine);
}

junco_weight_stats weight_stats(junco_engine *engine)
{
    junco_weight_stats stats = {0};
    (void)junco_engine_weights(engine, &stats, sizeof stats, NULL);
    return stats;
}

void print_streaming(FILE *stream, const char *before, const budget *b, const char *after)
{
    const junco_weight_stats stats = weight_stats(b->engine);
    if (stats.streamed_bytes > 0) {
        fprintf(stream, "%sstreaming %s for each token, to fit in %s%s%s", before,
                size_label(stats.streamed_bytes).text,
                size_label(b->total_bytes ? b->total_bytes : stats.budget_bytes).text,
                b->total_bytes ? "" : " of available memory", after);
    }
}

static void json_weights(junco_engine *engine)
{
    if (is_litertlm(engine)) {
        json_field("weights", NAN);
        return;
    }
    const junco_weight_stats stats = weight_stats(engine);
    printf(", \"weights\": {\"uses_direct_io\": %s", stats.uses_direct_io ? "true" : "false");
    json_bytes("budget_bytes", stats.budget_bytes);
    json_bytes("resident_bytes", stats.resident_bytes);
    json_bytes("streamed_bytes", stats.streamed_bytes);
    json_bytes("read_bytes", stats.read_bytes);
    json_field("read_ms", stats.read_seconds * 1e3);
    json_field("wait_ms", stats.wait_seconds * 1e3);
    json_field("first_layer_ms", stats.first_layer_seconds * 1e3);
    putchar('}');
}

void json_memory(junco_engine *engine)
{
    junco_memory_usage usage;
    if (junco_engine_memory(engine, &usage, sizeof usage, NULL) == JUNCO_OK) {
        printf("\"memory\": {\"peak_rss_bytes\": %" PRIu64 ", \"peak_anon_bytes\": %" PRIu64 "}",
               usage.peak_rss_bytes, usage.peak_anon_bytes);
    } else {
        fputs("\"memory\": {\"peak_rss_bytes\": null, \"peak_anon_bytes\": null}", stdout);
    }
    json_weights(engine);
}
