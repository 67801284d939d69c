/* Getting at tensors' bytes, and keeping them out of memory. */
#include "formats/gguf_part.h"

#include "base/error.h"
#include "base/sizes.h"

junco_status jn_gguf_read(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset,
                          size_t size, void *out, junco_error *error)
{
    if (offset > tensor->size_bytes || size > tensor->size_bytes - offset) {
        return jn_fail(error, JUNCO_ERR_ARGUMENT,
                       "cannot read %zu bytes at %zu of tensor '%.*s', which has %zu", size, offset,
                       JN_STR_ARGS(tensor->name), tensor->size_bytes);
    }
    const jn_file *file = &gguf->parts[tensor->part].file;
    if (file->is_open) {
        return jn_file_read(file, tensor->file_offset + offset, size, out, error);
    }
    memcpy(out, tensor->data + offset, size);
    return JUNCO_OK;
}

void jn_gguf_will_read(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset,
                       size_t size)
{
    const jn_file *file = &gguf->parts[tensor->part].file;
    if (file->is_open) {
        jn_file_will_read(file, tensor->file_offset + offset, size);
    }
}

void jn_gguf_drop(const jn_gguf *gguf, const jn_gguf_tensor *tensor)
{
    const jn_mapping *mapping = &gguf->parts[tensor->part].mapping;
    if (mapping->pages) {
        jn_file_drop(mapping, tensor->data, tensor->size_bytes);
    }
}

const jn_file *jn_gguf_file(const jn_gguf *gguf, uint32_t part)
{
    return gguf->parts[part].file.is_open ? &gguf->parts[part].file : NULL;
}

static size_t header_bytes(const jn_gguf *gguf, uint32_t index)
{
    const jn_gguf_part *part = &gguf->parts[index];
    size_t size = part->size_bytes;
    for (const jn_gguf_tensor *t = gguf->tensors; t < gguf->tensors + gguf->n_tensors; t++) {
        size = t->part == index ? jn_min(size, (size_t)(t->data - part->data)) : size;
    }
    return size;
}

uint64_t jn_gguf_header_bytes(const jn_gguf *gguf)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < gguf->n_parts && jn_gguf_file(gguf, i); i++) {
        size += header_bytes(gguf, i);
    }
    return size;
}

void jn_gguf_fence(const jn_gguf *gguf)
{
    for (uint32_t i = 0; i < gguf->n_parts; i++) {
        const jn_gguf_part *part = &gguf->parts[i];
        const size_t skipped = header_bytes(gguf, i);
        jn_file_fence(&part->mapping, part->data + skipped, part->size_bytes - skipped);
    }
}

bool jn_gguf_admit(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset, size_t size)
{
    return jn_file_unfence(&gguf->parts[tensor->part].mapping, tensor->data + offset, size);
}

void jn_gguf_evict(const jn_gguf *gguf, const jn_gguf_tensor *tensor, size_t offset, size_t size)
{
    const jn_gguf_part *part = &gguf->parts[tensor->part];
    jn_file_fence(&part->mapping, tensor->data + offset, size);
    jn_file_uncache(&part->file, tensor->file_offset + offset, size);
}
