/* Matrices and constants where the GPU can read them: imported where they lie, or copied. */
#ifndef JN_BACKENDS_VULKAN_WEIGHTS_H
#define JN_BACKENDS_VULKAN_WEIGHTS_H

#include "backends/vulkan/batch.h"

typedef struct jn_vk_weights {
    jn_vk_driver *driver;
    bool imports;
    struct jn_vk_entry *entries; /* in order of address */
    size_t n_entries, entry_capacity;
    struct jn_vk_block *blocks;
    size_t n_blocks, block_capacity;
    jn_vk_buffer staging; /* for memory that the CPU cannot reach */
    jn_vk_batch batch;
} jn_vk_weights;

/* Fills a zeroed struct, and finds out whether the driver imports a file's read-only pages. */
void jn_vk_weights_init(jn_vk_weights *weights, jn_vk_driver *driver);
void jn_vk_weights_free(jn_vk_weights *weights);

/* As in jn_device_table. */
junco_status jn_vk_load(jn_vk_weights *weights, const void *owner, const jn_matrix *matrix,
                        uint64_t *copied_bytes, junco_error *error);
void jn_vk_forget(jn_vk_weights *weights, const void *owner);
uint64_t jn_vk_weights_overhead(const jn_vk_weights *weights); /* all but matrices' own bytes */

/* A matrix is loaded in pieces that each fit a binding. This is its rows from `row` to the end of
 * their piece, or a view of none if it was not loaded. */
jn_vk_view jn_vk_find_rows(const jn_vk_weights *weights, const jn_matrix *matrix, size_t row);

/* Copies those bytes the first time that the owner asks for them. */
junco_status jn_vk_find_constant(jn_vk_weights *weights, const void *owner, const void *data,
                                 size_t size, jn_vk_view *out, uint64_t *copied_bytes,
                                 junco_error *error);

#endif
