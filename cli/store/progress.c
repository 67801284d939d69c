/* How far a long job has got: one line that changes on a terminal, and now and then one in a log.
 */
#include "store/store.h"

#include <unistd.h>

progress start_progress(const char *verb, const char *title, uint64_t bytes, uint64_t whole_bytes)
{
    return (progress){verb, title, whole_bytes, bytes, .shown_at = now_seconds()};
}

static label time_label(double seconds)
{
    label out;
    const int power = seconds >= 7200 ? 2 : seconds >= 120;
    print_to(out.text, sizeof out.text, "%.0f %s", seconds / (double[]){1, 60, 3600}[power],
             (const char *[]){"s", "min", "h"}[power]);
    return out;
}

void show_progress(progress *p, uint64_t bytes)
{
    const double seconds = now_seconds() - p->shown_at;
    if (seconds < 0.25 || bytes <= p->shown_bytes) {
        return;
    }
    const bool is_terminal = isatty(STDERR_FILENO);
    if (!is_terminal && seconds < 10) {
        return;
    }
    const double rate = (double)(bytes - p->shown_bytes) / seconds;
    const double weight = p->is_shown ? seconds / (seconds + 3) : 1; /* smooths over about 3 s */
    p->bytes_per_s += weight * (rate - p->bytes_per_s);
    p->shown_at += seconds;
    p->shown_bytes = bytes;
    p->is_shown = true;

    /* On a terminal it must fit a line, to be written over. */
    fprintf(stderr, "%s%s %.*s %s", is_terminal ? "\r\033[K" : "[", p->verb, is_terminal ? 16 : 200,
            p->title, size_label(bytes).text);
    const bool has_end = p->whole_bytes != UNKNOWN_SIZE && p->whole_bytes >= bytes;
    if (has_end) {
        fprintf(stderr, " of %s", size_label(p->whole_bytes).text);
    }
    fprintf(stderr, ", %s/s", size_label((uint64_t)p->bytes_per_s).text);
    if (has_end) {
        fprintf(stderr, ", %s left",
                time_label((double)(p->whole_bytes - bytes) / p->bytes_per_s).text);
    }
    fputs(is_terminal ? "" : "]\n", stderr);
}

void end_progress(progress *p)
{
    if (p->is_shown && isatty(STDERR_FILENO)) {
        fputs("\r\033[K", stderr);
    }
    p->is_shown = false;
}
