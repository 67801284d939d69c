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

/* The tokens that a model with tools favours or avoids. */
typedef struct tiny_caller {
    size_t n_vocab;
    size_t first_byte; /* the token of byte 0 */
    size_t call, end, end_of_string;
} tiny_caller;

/* The table of embeddings, and a head of its own. */
void put_caller(const maker *m, tiny_caller caller);

extern const char TINY_QWEN_TOOLS_TEMPLATE[], TINY_GEMMA_TOOLS_TEMPLATE[];

void write_gemma4(maker *m);
void write_mmproj(maker *m, size_t n_results);

#endif
