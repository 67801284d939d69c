/* Telling one model's file from another's without reading all of it. */
#include "formats/gguf.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/sizes.h"

enum { SAMPLE_BYTES = 2048 };

junco_status jn_gguf_fingerprint(const jn_gguf *gguf, uint64_t digest[4], junco_error *error)
{
    for (size_t i = 0; i < jn_gguf_n_values(gguf); i++) {
        const jn_gguf_value *value = jn_gguf_value_at(gguf, i);
        jn_digest(digest, value->key.data, value->key.size);
        jn_digest(digest, value->data, value->size_bytes);
    }
    for (size_t i = 0; i < jn_gguf_n_tensors(gguf); i++) {
        const jn_gguf_tensor *t = jn_gguf_tensor_at(gguf, i);
        const uint64_t facts[] = {t->type, t->dims[0], t->dims[1], t->dims[2], t->dims[3]};
        const size_t size = jn_min(t->size_bytes, SAMPLE_BYTES);
        uint8_t sample[SAMPLE_BYTES];
        JN_TRY(jn_gguf_read(gguf, t, (t->size_bytes - size) / 2, size, sample, error));
        jn_digest(digest, t->name.data, t->name.size);
        jn_digest(digest, facts, sizeof facts);
        jn_digest(digest, sample, size);
    }
    return JUNCO_OK;
}
