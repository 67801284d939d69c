#include "cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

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
    fprintf(stderr, "junco: %s\n", line);
}

bool succeeded_for(const char *name, junco_status status, const junco_error *error)
{
    const char *hint = status == JUNCO_ERR_CONTEXT_FULL ? " (--ctx)" : "";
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

void json_tokens(const junco_token *tokens, size_t n_tokens)
{
    putchar('[');
    for (size_t i = 0; i < n_tokens; i++) {
        printf("%s%" PRId32, i ? ", " : "", tokens[i]);
    }
    putchar(']');
}

void json_engine(const junco_engine *engine)
{
    const junco_engine_info *info = junco_engine_describe(engine);
    printf("\"device\": \"%s\", \"cpu_tier\": \"%s\", \"threads\": %zu", info->device,
           info->cpu_tier, info->n_threads);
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
}
