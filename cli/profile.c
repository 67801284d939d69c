/* The time that each operation took: as a table, and as JSON. */
#include "cli.h"

#include <inttypes.h>
#include <string.h>

typedef struct totals {
    double prefill_seconds, decode_seconds;
} totals;

static double *total_of(totals *t, const junco_profile_row *row)
{
    return strcmp(row->phase, "decode") == 0 ? &t->decode_seconds : &t->prefill_seconds;
}

static void add_row(void *user, const junco_profile_row *row)
{
    *total_of(user, row) += row->seconds;
}

static void print_row(void *user, const junco_profile_row *row)
{
    fprintf(stderr, "%-8s %9.1f %5.1f%% %7" PRIu64, row->phase, row->seconds * 1e3,
            100 * row->seconds / *total_of(user, row), row->n_calls);
    if (row->macs) {
        fprintf(stderr, " %7.1f %7.1f  ", (double)row->weight_bytes / row->seconds / 1e9,
                (double)row->macs / row->seconds / 1e9);
    } else {
        fprintf(stderr, "%18s", "");
    }
    write_text(stderr, row->operation, strlen(row->operation));
    fprintf(stderr, "%s%s\n", *row->types ? " in " : "", row->types);
}

void print_profile(junco_engine *engine)
{
    totals t = {0};
    fflush(stdout);
    fputs("phase           ms  share   calls    GB/s  GMAC/s  operation\n", stderr);
    (void)junco_engine_profile(engine, add_row, &t, NULL);
    (void)junco_engine_profile(engine, print_row, &t, NULL);
}

static void json_row(void *user, const junco_profile_row *row)
{
    printf("%s{\"phase\": \"%s\", \"operation\": ", (*(size_t *)user)++ ? ", " : ", \"profile\": [",
           row->phase);
    json_optional(row->operation);
    printf(", \"types\": \"%s\", \"calls\": %" PRIu64, row->types, row->n_calls);
    json_field("ms", row->seconds * 1e3);
    json_bytes("weight_bytes", row->weight_bytes);
    printf(", \"macs\": %" PRIu64 "}", row->macs);
}

void json_profile(junco_engine *engine)
{
    size_t n_rows = 0;
    (void)junco_engine_profile(engine, json_row, &n_rows, NULL);
    fputs(n_rows ? "]" : "", stdout);
}
