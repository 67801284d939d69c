/* What the writers of tiny models share. */
#ifndef TESTS_SUPPORT_TINY_MAKER_H
#define TESTS_SUPPORT_TINY_MAKER_H

#include "support/tiny_model.h"

typedef struct maker {
    gguf_writer *writer;
    tiny_options options; /* whose `architecture` goes before the names of settings */
    int layer;            /* negative for none */
    size_t n_matrices;
    const char *layer_prefix;
} maker;

bool is_kept(const char *left_out, const char *name);
void put_size(const maker *m, const char *name, size_t value);

/* The types take turns, so that one input meets every form. */
void put_matrix(maker *m, const char *name, size_t n_columns, size_t n_rows);

/* Within 0.5 of `mean`. */
void put_floats(const maker *m, const char *name, size_t n_columns, size_t n_rows, float mean);

void write_gemma4(maker *m);
void write_mmproj(maker *m, size_t n_results);

#endif
