#include "backends/vulkan/weights.h"

#include "backends/vulkan/spirv.h"
#include "base/array.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum {
    COMMON_BYTES = 1 << 20, /* a block that small copies share, to spare allocations */
    SMALL_BYTES = COMMON_BYTES / 4,
    STAGING_BYTES = 4 << 20,
};

typedef struct jn_vk_entry {
    const void *owner;
    const uint8_t *data;
    jn_vk_view view;
} entry;

typedef struct jn_vk_block {
    const void *owner;
    jn_vk_buffer buffer;
    size_t used_bytes;
    size_t overhead_bytes;
} block;

static VkResult import(jn_vk_driver *d, jn_vk_buffer *buffer, const uint8_t *data, size_t size)
{
    const size_t lead = (uintptr_t)data % d->import_alignment;
    return jn_vk_buffer_create(d, buffer, jn_round_up(lead + size, d->import_alignment),
                               JN_VK_PAGES, data - lead);
}

/* The shaders' code is itself in a read-only mapping of a file. A discrete GPU would read imported
 * weights over its bus for every token. */
void jn_vk_weights_init(jn_vk_weights *weights, jn_vk_driver *driver)
{
    jn_vk_buffer trial = {0};
    weights->driver = driver;
    weights->batch.driver = driver;
    weights->imports =
        driver->api.GetMemoryHostPointerPropertiesEXT && !driver->is_discrete &&
        import(driver, &trial, (const uint8_t *)jn_spirv_tiled.words, 1) == VK_SUCCESS;
    jn_vk_buffer_free(driver, &trial);
}

static size_t first_from(const jn_vk_weights *w, const uint8_t *data)
{
    size_t low = 0;
    for (size_t high = w->n_entries; low < high;) {
        const size_t middle = (low + high) / 2;
        if ((uintptr_t)w->entries[middle].data < (uintptr_t)data) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* Any owner's, unless `owner` points to one. */
static jn_vk_view find(const jn_vk_weights *w, const void *const *owner, const uint8_t *data,
                       size_t size)
{
    for (size_t i = first_from(w, data); i < w->n_entries && w->entries[i].data == data; i++) {
        if (w->entries[i].view.size == size && (!owner || w->entries[i].owner == *owner)) {
            return w->entries[i].view;
        }
    }
    return (jn_vk_view){0};
}

static VkResult upload(jn_vk_weights *w, const jn_vk_buffer *to, size_t offset, const uint8_t *data,
                       size_t size)
{
    if (to->data) {
        memcpy(to->data + offset, data, size);
        return VK_SUCCESS;
    }
    VkResult result = w->staging.handle ? VK_SUCCESS
                                        : jn_vk_buffer_create(w->driver, &w->staging, STAGING_BYTES,
                                                              JN_VK_MAPPED, NULL);
    for (size_t done = 0; result == VK_SUCCESS && done < size; done += STAGING_BYTES) {
        const VkBufferCopy region = {0, offset + done, jn_min(size - done, STAGING_BYTES)};
        memcpy(w->staging.data, data + done, region.size);
        result = jn_vk_batch_begin(&w->batch);
        if (result == VK_SUCCESS) {
            w->driver->api.CmdCopyBuffer(w->batch.commands, w->staging.handle, to->handle, 1,
                                         &region);
            result = jn_vk_batch_submit(&w->batch);
        }
        const VkResult waited = jn_vk_batch_retire(&w->batch, &(double){0});
        result = result == VK_SUCCESS ? waited : result;
    }
    return result;
}

/* There is room for another block. */
static VkResult copy(jn_vk_weights *w, entry *e, bool is_matrix)
{
    const size_t size = jn_round_up(e->view.size, w->driver->view_alignment);
    block *b = w->blocks;
    while (b < w->blocks + w->n_blocks &&
           (b->owner != e->owner || b->used_bytes + size > b->buffer.size_bytes)) {
        b++;
    }
    if (b == w->blocks + w->n_blocks) {
        *b =
            (block){.owner = e->owner, .overhead_bytes = size <= SMALL_BYTES ? COMMON_BYTES : size};
        const VkResult result =
            jn_vk_buffer_create(w->driver, &b->buffer, b->overhead_bytes, JN_VK_LOCAL, NULL);
        if (result != VK_SUCCESS) {
            return result;
        }
        w->n_blocks++;
    }
    e->view.buffer = b->buffer.handle;
    e->view.offset = b->used_bytes;
    b->used_bytes += size;
    const VkResult result = upload(w, &b->buffer, e->view.offset, e->data, e->view.size);
    b->overhead_bytes -= is_matrix && result == VK_SUCCESS ? e->view.size : 0;
    return result;
}

/* Imports stop at half of the driver's allocations, since caches need the rest. */
static bool try_import(jn_vk_weights *w, entry *e)
{
    jn_vk_driver *d = w->driver;
    block *b = &w->blocks[w->n_blocks];
    if (!w->imports || (uintptr_t)e->data % 2 ||
        atomic_load(&d->n_allocations) >= d->properties.limits.maxMemoryAllocationCount / 2 ||
        import(d, &b->buffer, e->data, e->view.size) != VK_SUCCESS) {
        return false;
    }
    *b = (block){e->owner, b->buffer, b->buffer.size_bytes, 0};
    w->n_blocks++;
    e->view.buffer = b->buffer.handle;
    e->view.offset = (size_t)(e->data - b->buffer.data);
    return true;
}

static VkResult take_in(jn_vk_weights *w, const void *owner, const uint8_t *data, size_t size,
                        bool is_matrix, jn_vk_view *out, uint64_t *copied_bytes)
{
    *out = find(w, &owner, data, size);
    if (out->buffer) {
        return VK_SUCCESS;
    }
    entry *entries = jn_grow(w->entries, &w->entry_capacity, w->n_entries + 1, sizeof *entries);
    w->entries = entries ? entries : w->entries;
    block *blocks = jn_grow(w->blocks, &w->block_capacity, w->n_blocks + 1, sizeof *blocks);
    w->blocks = blocks ? blocks : w->blocks;
    if (!entries || !blocks) {
        return VK_ERROR_OUT_OF_HOST_MEMORY;
    }
    entry e = {owner, data, {.size = size, .is_constant = true}};
    if (!is_matrix || !try_import(w, &e)) {
        const VkResult result = copy(w, &e, is_matrix);
        if (result != VK_SUCCESS) {
            return result;
        }
        *copied_bytes += size;
    }
    const size_t at = first_from(w, data);
    memmove(entries + at + 1, entries + at, (w->n_entries++ - at) * sizeof *entries);
    entries[at] = e;
    *out = e.view;
    return VK_SUCCESS;
}

static size_t piece_rows(const jn_vk_weights *w, const jn_matrix *matrix)
{
    return w->driver->view_bytes / matrix->row_bytes;
}

static size_t piece_bytes(const jn_vk_weights *w, const jn_matrix *matrix, size_t first_row)
{
    return jn_min(piece_rows(w, matrix), matrix->n_rows - first_row) * matrix->row_bytes;
}

junco_status jn_vk_load(jn_vk_weights *weights, const void *owner, const jn_matrix *matrix,
                        uint64_t *copied_bytes, junco_error *error)
{
    if (piece_rows(weights, matrix) == 0) {
        return jn_fail(
            error, JUNCO_ERR_UNSUPPORTED,
            "a matrix has rows of %zu bytes, more than the GPU binds; use another device",
            matrix->row_bytes);
    }
    for (size_t row = 0; row < matrix->n_rows; row += piece_rows(weights, matrix)) {
        const VkResult result =
            take_in(weights, owner, matrix->data + row * matrix->row_bytes,
                    piece_bytes(weights, matrix, row), true, &(jn_vk_view){0}, copied_bytes);
        JN_TRY(jn_vk_check(result, "load a matrix", error));
    }
    return JUNCO_OK;
}

jn_vk_view jn_vk_find_rows(const jn_vk_weights *weights, const jn_matrix *matrix, size_t row)
{
    const size_t n_skipped = row % jn_max(piece_rows(weights, matrix), 1);
    const size_t first = row - n_skipped;
    jn_vk_view view = find(weights, NULL, matrix->data + first * matrix->row_bytes,
                           piece_bytes(weights, matrix, first));
    if (view.buffer) {
        view.offset += n_skipped * matrix->row_bytes;
        view.size -= n_skipped * matrix->row_bytes;
        view.stride = matrix->row_bytes;
    }
    return view;
}

junco_status jn_vk_find_constant(jn_vk_weights *weights, const void *owner, const void *data,
                                 size_t size, jn_vk_view *out, uint64_t *copied_bytes,
                                 junco_error *error)
{
    return jn_vk_check(take_in(weights, owner, data, size, false, out, copied_bytes),
                       "load a model's constants", error);
}

void jn_vk_forget(jn_vk_weights *weights, const void *owner)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < weights->n_entries; i++) {
        if (weights->entries[i].owner != owner) {
            weights->entries[n_kept++] = weights->entries[i];
        }
    }
    weights->n_entries = n_kept;
    n_kept = 0;
    for (size_t i = 0; i < weights->n_blocks; i++) {
        if (weights->blocks[i].owner != owner) {
            weights->blocks[n_kept++] = weights->blocks[i];
        } else {
            jn_vk_buffer_free(weights->driver, &weights->blocks[i].buffer);
        }
    }
    weights->n_blocks = n_kept;
}

uint64_t jn_vk_weights_overhead(const jn_vk_weights *weights)
{
    uint64_t bytes = weights->staging.size_bytes;
    for (size_t i = 0; i < weights->n_blocks; i++) {
        bytes += weights->blocks[i].overhead_bytes;
    }
    return bytes;
}

void jn_vk_weights_free(jn_vk_weights *weights)
{
    jn_vk_batch_free(&weights->batch);
    jn_vk_buffer_free(weights->driver, &weights->staging);
    for (size_t i = 0; i < weights->n_blocks; i++) {
        jn_vk_buffer_free(weights->driver, &weights->blocks[i].buffer);
    }
    free(weights->blocks);
    free(weights->entries);
}
