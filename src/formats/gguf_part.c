/* Parsing one GGUF file: a header, the metadata, the tensor table, then the aligned tensor data.
 * Nothing that the file says is used before it has been compared with the bytes that are there. */
#include "formats/gguf_part.h"

#include "base/array.h"
#include "base/error.h"
#include "base/sizes.h"
#include "base/sort.h"
#include "formats/sniff.h"

#include <inttypes.h>
#include <stdlib.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tensors are used where they lie in the file, which needs a little-endian machine"
#endif

enum {
    DEFAULT_ALIGNMENT = 32,
    MIN_VALUE_BYTES = 8 + 4 + 1,      /* a key's length, a kind, one byte */
    MIN_TENSOR_BYTES = 8 + 4 + 4 + 8, /* a name's length, a rank, a type, an offset */
};

/* No file is this large, and sums of a few numbers below it cannot overflow. */
static const uint64_t max_extent = UINT64_C(1) << 60;

typedef struct reader {
    jn_gguf_part *part;
    size_t at;
    junco_error *error;
} reader;

#define fail_damaged(r, format, ...)                                                               \
    jn_fail((r)->error, JUNCO_ERR_FORMAT, "%s is damaged: " format "; download it again",          \
            (r)->part->file.name, __VA_ARGS__)

/* Checks that the file has room for `count` more items of at least `item_size` bytes. */
static junco_status expect(const reader *r, uint64_t count, size_t item_size, const char *what)
{
    const size_t left = r->part->size_bytes - r->at;
    if (count > max_extent / item_size) {
        return fail_damaged(r, "%s at byte %zu has the impossible length %" PRIu64, what, r->at,
                            count);
    }
    if (count * item_size > left) {
        r->part->whole_bytes = r->at + count * item_size;
        return jn_fail(r->error, JUNCO_ERR_FORMAT,
                       "%s is cut off or damaged: it ends inside %s at byte %zu, and at least "
                       "%" PRIu64 " bytes are missing; download it again",
                       r->part->file.name, what, r->at, count * item_size - left);
    }
    return JUNCO_OK;
}

static junco_status read_bytes(reader *r, void *out, size_t size)
{
    JN_TRY(expect(r, 1, size, "its header"));
    memcpy(out, r->part->data + r->at, size);
    r->at += size;
    return JUNCO_OK;
}

static junco_status read_string(reader *r, jn_str *out)
{
    uint64_t size = 0;
    JN_TRY(read_bytes(r, &size, sizeof size));
    JN_TRY(expect(r, size, 1, "a string"));
    *out = (jn_str){(const char *)r->part->data + r->at, (size_t)size};
    r->at += (size_t)size;
    return JUNCO_OK;
}

static junco_status read_name(reader *r, const char *what, jn_str *out)
{
    JN_TRY(read_string(r, out));
    if (out->size == 0) {
        return fail_damaged(r, "the %s before byte %zu has an empty name", what, r->at);
    }
    return JUNCO_OK;
}

/* A vocabulary has half a million strings, so this loop is most of the time of opening a file. */
static junco_status skip_strings(reader *r, size_t count)
{
    const uint8_t *data = r->part->data;
    const size_t end = r->part->size_bytes;
    size_t at = r->at;
    uint64_t size = 0;
    for (; count > 0 && end - at >= sizeof size; count--) {
        memcpy(&size, data + at, sizeof size);
        if (size > end - at - sizeof size) {
            break;
        }
        at += sizeof size + (size_t)size;
    }
    r->at = at;
    jn_str faulty;
    return count == 0 ? JUNCO_OK : read_string(r, &faulty); /* which says what is wrong */
}

static junco_status read_value(reader *r, jn_gguf_value *value)
{
    /* By kind. A string takes at least its length field. */
    static const uint8_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 0, 8, 8, 8};
    uint32_t kind = 0;
    uint64_t count = 1;
    JN_TRY(read_name(r, "key", &value->key));
    JN_TRY(read_bytes(r, &kind, sizeof kind));
    value->is_array = kind == JN_GGUF_ARRAY;
    if (value->is_array) {
        JN_TRY(read_bytes(r, &kind, sizeof kind));
        JN_TRY(read_bytes(r, &count, sizeof count));
    }
    if (kind == JN_GGUF_ARRAY) {
        return jn_fail(r->error, JUNCO_ERR_UNSUPPORTED,
                       "%s has nested arrays in key '%.*s', which junco does not read; convert "
                       "the model again without that key",
                       r->part->file.name, JN_STR_ARGS(value->key));
    }
    if (kind >= JN_COUNT(sizes)) {
        return fail_damaged(r, "key '%.*s' has the unknown value type %" PRIu32,
                            JN_STR_ARGS(value->key), kind);
    }
    JN_TRY(expect(r, count, sizes[kind], "a value"));
    const size_t start = r->at;
    if (kind == JN_GGUF_STRING) {
        JN_TRY(skip_strings(r, (size_t)count));
    } else {
        r->at += (size_t)count * sizes[kind];
    }
    value->kind = (jn_gguf_kind)kind;
    value->count = (size_t)count;
    value->data = r->part->data + start;
    value->size_bytes = r->at - start;
    return JUNCO_OK;
}

static junco_status size_tensor(const reader *r, jn_gguf_tensor *tensor, const uint64_t dims[4])
{
    const jn_type_info *type = jn_type_find(tensor->type);
    if (!type) {
        return jn_fail(r->error, JUNCO_ERR_UNSUPPORTED,
                       "tensor '%.*s' in %s has the unknown or retired type %" PRIu32
                       "; use a Q4_K_M, Q4_0 or Q8_0 file of the model",
                       JN_STR_ARGS(tensor->name), r->part->file.name, tensor->type);
    }
    uint64_t n_values = 1;
    for (size_t i = 0; i < 4; i++) {
        if (dims[i] == 0 || dims[i] > INT64_MAX) {
            return fail_damaged(r, "tensor '%.*s' has a dimension of %" PRId64,
                                JN_STR_ARGS(tensor->name), (int64_t)dims[i]);
        }
        /* No type takes more than 8 bytes a value, so this bounds the size in bytes as well. */
        if (dims[i] > max_extent / 8 / n_values) {
            return fail_damaged(r, "the size of tensor '%.*s' overflows",
                                JN_STR_ARGS(tensor->name));
        }
        n_values *= dims[i];
        tensor->dims[i] = (size_t)dims[i];
    }
    if (dims[0] % type->block_values != 0) {
        return fail_damaged(r, "tensor '%.*s' has rows of %" PRIu64 ", not whole %s blocks of %u",
                            JN_STR_ARGS(tensor->name), dims[0], type->name, type->block_values);
    }
    const uint64_t size = n_values / type->block_values * type->block_bytes;
    tensor->size_bytes = (size_t)size;
    if (tensor->size_bytes != size || (size_t)n_values != n_values) {
        return jn_fail(r->error, JUNCO_ERR_LIMIT,
                       "tensor '%.*s' is too large for this process; use a 64-bit build",
                       JN_STR_ARGS(tensor->name));
    }
    return JUNCO_OK;
}

/* Leaves `file_offset` counting from the start of the data section. */
static junco_status read_tensor(reader *r, uint32_t alignment, jn_gguf_tensor *tensor)
{
    uint64_t dims[4] = {1, 1, 1, 1};
    JN_TRY(read_name(r, "tensor", &tensor->name));
    JN_TRY(read_bytes(r, &tensor->n_dims, sizeof tensor->n_dims));
    if (tensor->n_dims > JN_COUNT(dims)) {
        return fail_damaged(r, "tensor '%.*s' has %" PRIu32 " dimensions, and 4 is the most",
                            JN_STR_ARGS(tensor->name), tensor->n_dims);
    }
    for (size_t i = 0; i < tensor->n_dims; i++) {
        JN_TRY(read_bytes(r, &dims[i], sizeof dims[i]));
    }
    JN_TRY(read_bytes(r, &tensor->type, sizeof tensor->type));
    JN_TRY(read_bytes(r, &tensor->file_offset, sizeof tensor->file_offset));
    if (tensor->file_offset > max_extent || tensor->file_offset % alignment != 0) {
        return fail_damaged(r, "tensor '%.*s' has the impossible or misaligned offset %" PRIu64,
                            JN_STR_ARGS(tensor->name), tensor->file_offset);
    }
    return size_tensor(r, tensor, dims);
}

static junco_status read_signature(reader *r)
{
    const jn_gguf_part *part = r->part;
    const size_t compared = part->size_bytes < 4 ? part->size_bytes : 4;
    if (compared == 0 || memcmp(part->data, "GGUF", compared) != 0) {
        return jn_fail(r->error, JUNCO_ERR_FORMAT, "%s is %s", part->file.name,
                       jn_sniff_describe((jn_str){(const char *)part->data, part->size_bytes}));
    }
    uint32_t words[2] = {0};
    JN_TRY(read_bytes(r, words, sizeof words));
    const uint32_t version = words[1];
    if (version == 0) {
        return fail_damaged(r, "its GGUF version is %" PRIu32, version);
    }
    if ((version & 0xFFFF) == 0) {
        return jn_fail(r->error, JUNCO_ERR_UNSUPPORTED,
                       "%s is a big-endian GGUF file; download the usual little-endian one",
                       part->file.name);
    }
    if (version != 2 && version != 3) {
        return jn_fail(r->error, JUNCO_ERR_UNSUPPORTED,
                       "%s is GGUF version %" PRIu32 ", and junco reads versions 2 and 3; %s",
                       part->file.name, version,
                       version == 1 ? "download a newer file" : "update junco");
    }
    return JUNCO_OK;
}

static junco_status read_counts(reader *r)
{
    jn_gguf_part *part = r->part;
    uint64_t n_tensors = 0;
    uint64_t n_values = 0;
    JN_TRY(read_bytes(r, &n_tensors, sizeof n_tensors));
    JN_TRY(read_bytes(r, &n_values, sizeof n_values));
    JN_TRY(expect(r, n_values, MIN_VALUE_BYTES, "the list of keys"));
    JN_TRY(expect(r, n_tensors, MIN_TENSOR_BYTES, "the list of tensors"));
    if (n_values > JN_GGUF_MAX_VALUES || n_tensors > JN_GGUF_MAX_TENSORS) {
        return jn_fail(r->error, JUNCO_ERR_LIMIT,
                       "%s has %" PRIu64 " keys and %" PRIu64 " tensors, and the limits are %d and "
                       "%d; it is probably damaged, so download it again",
                       part->file.name, n_values, n_tensors, JN_GGUF_MAX_VALUES,
                       JN_GGUF_MAX_TENSORS);
    }
    part->n_values = (size_t)n_values;
    part->n_tensors = (size_t)n_tensors;
    part->values = calloc(part->n_values + 1, sizeof *part->values);
    part->tensors = calloc(part->n_tensors + 1, sizeof *part->tensors);
    return part->values && part->tensors ? JUNCO_OK : jn_fail_memory(r->error, "the model's index");
}

static junco_status find_alignment(const reader *r, uint32_t *alignment)
{
    const jn_gguf_value *value = jn_gguf_part_find(r->part, "general.alignment");
    if (!value) {
        return JUNCO_OK;
    }
    if (value->is_array || value->kind != JN_GGUF_U32) {
        return fail_damaged(r, "key '%.*s' is not a 32-bit unsigned integer",
                            JN_STR_ARGS(value->key));
    }
    uint32_t found = 0;
    memcpy(&found, value->data, sizeof found);
    if (found == 0 || (found & (found - 1)) != 0) {
        return fail_damaged(r, "its alignment of %" PRIu32 " is not a power of two", found);
    }
    *alignment = found;
    return JUNCO_OK;
}

static bool lies_before(void *context, size_t a, size_t b)
{
    const jn_gguf_tensor *tensors = context;
    return tensors[a].file_offset < tensors[b].file_offset;
}

/* Finds where the last tensor ends, and refuses tensors that overlap. */
static junco_status measure_data(const reader *r, uint64_t *end)
{
    jn_gguf_tensor *tensors = r->part->tensors;
    size_t *order = jn_sorted_order(r->part->n_tensors, lies_before, tensors);
    if (!order) {
        return jn_fail_memory(r->error, "the model's index");
    }
    junco_status status = JUNCO_OK;
    for (size_t i = 0; i < r->part->n_tensors && status == JUNCO_OK; i++) {
        const jn_gguf_tensor *tensor = &tensors[order[i]];
        if (i > 0 && tensor->file_offset < *end) {
            status =
                fail_damaged(r, "tensors '%.*s' and '%.*s' overlap",
                             JN_STR_ARGS(tensors[order[i - 1]].name), JN_STR_ARGS(tensor->name));
        }
        *end = tensor->file_offset + tensor->size_bytes;
    }
    free(order);
    return status;
}

/* The kernels load quantised blocks from any address, but read F32 vectors as floats. */
static junco_status check_address(const reader *r, const jn_gguf_tensor *tensor)
{
    if ((uintptr_t)tensor->data % sizeof(float) == 0) {
        return JUNCO_OK;
    }
    if ((uintptr_t)r->part->data % sizeof(float) != 0) {
        return jn_fail(r->error, JUNCO_ERR_ARGUMENT,
                       "the model in %s does not start at a multiple of 4 bytes; align it (for "
                       "an APK, store it uncompressed and run zipalign)",
                       r->part->file.name);
    }
    return jn_fail(r->error, JUNCO_ERR_UNSUPPORTED,
                   "tensor '%.*s' in %s is not aligned to 4 bytes; write the file again with a "
                   "general.alignment of 32",
                   JN_STR_ARGS(tensor->name), r->part->file.name);
}

static junco_status place_tensors(const reader *r, uint32_t alignment)
{
    jn_gguf_part *part = r->part;
    const uint64_t start = ((uint64_t)r->at + alignment - 1) / alignment * alignment;
    uint64_t size = 0;
    JN_TRY(measure_data(r, &size));
    if (part->n_tensors > 0 && start + size > part->size_bytes) {
        part->whole_bytes = start + size;
        return jn_fail(r->error, JUNCO_ERR_FORMAT,
                       "%s is cut off: %" PRIu64 " of its %" PRIu64
                       " bytes are missing; finish the download or start it again",
                       part->file.name, start + size - part->size_bytes, start + size);
    }
    for (size_t i = 0; i < part->n_tensors; i++) {
        jn_gguf_tensor *tensor = &part->tensors[i];
        tensor->data = part->data + start + tensor->file_offset;
        tensor->file_offset += part->file_offset + start;
        JN_TRY(check_address(r, tensor));
    }
    return JUNCO_OK;
}

static jn_named named_values(const jn_gguf_part *part)
{
    return (jn_named){part->values, part->n_values, sizeof *part->values};
}

junco_status jn_gguf_part_parse(jn_gguf_part *part, junco_error *error)
{
    reader r = {part, 0, error};
    part->whole_bytes = jn_max(part->size_bytes, 1); /* an empty file may yet be filled */
    JN_TRY(read_signature(&r));
    JN_TRY(read_counts(&r));
    for (size_t i = 0; i < part->n_values; i++) {
        JN_TRY(read_value(&r, &part->values[i]));
    }
    JN_TRY(jn_named_index(named_values(part), "key", &part->values_by_key, error));
    uint32_t alignment = DEFAULT_ALIGNMENT;
    JN_TRY(find_alignment(&r, &alignment));
    for (size_t i = 0; i < part->n_tensors; i++) {
        JN_TRY(read_tensor(&r, alignment, &part->tensors[i]));
    }
    return place_tensors(&r, alignment);
}

const jn_gguf_value *jn_gguf_part_find(const jn_gguf_part *part, const char *key)
{
    return jn_named_find(named_values(part), part->values_by_key, key);
}

void jn_gguf_part_close(jn_gguf_part *part)
{
    free(part->values);
    free(part->values_by_key);
    free(part->tensors);
    jn_file_unmap(&part->mapping);
    jn_file_close(&part->file);
    *part = (jn_gguf_part){0};
}
