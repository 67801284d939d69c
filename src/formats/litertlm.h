/* A checked, read-only view of a .litertlm file: a header that lists sections, which hold TFLite
 * graphs, a tokenizer and settings. Every string points into the mapping. */
#ifndef JN_FORMATS_LITERTLM_H
#define JN_FORMATS_LITERTLM_H

#include "base/str.h"
#include "formats/source.h"
#include "platform/file.h"

typedef enum jn_section_type {
    JN_HOLDS_TFLITE = 3,
    JN_HOLDS_SENTENCEPIECE = 4,
    JN_HOLDS_SETTINGS = 5,
    JN_HOLDS_TOKENIZER_JSON = 6,
} jn_section_type;

typedef struct jn_litertlm_item {
    jn_str key;
    junco_value_kind kind;
    int64_t integer;
    double real;
    jn_str string;
} jn_litertlm_item;

typedef struct jn_litertlm_section {
    unsigned type; /* perhaps none of jn_section_type */
    uint64_t begin, end;
    jn_str role;               /* such as "tf_lite_vision_encoder", in either case */
    jn_str constraint;         /* such as "cpu,gpu" */
    jn_str npu_maker, npu_soc; /* of a graph that was compiled for an NPU */
} jn_litertlm_section;

/* What each get a back end of their own. */
typedef enum jn_modality {
    JN_MODALITY_TEXT,
    JN_MODALITY_VISION,
    JN_MODALITY_AUDIO,
    JN_N_MODALITIES,
} jn_modality;

typedef enum jn_backend {
    JN_BACKEND_CPU,
    JN_BACKEND_GPU,
    JN_BACKEND_NPU,
    JN_N_BACKENDS
} jn_backend;

extern const char *const jn_backend_names[JN_N_BACKENDS];

/* A number that the file does not give is 0. */
typedef struct jn_litertlm_settings {
    const char *family; /* such as "gemma4", or "" */
    size_t context_tokens;
    bool can_think;
    int32_t top_k;
    float top_p, temperature;
} jn_litertlm_settings;

typedef struct jn_litertlm {
    jn_file file; /* closed, but named, if the bytes are the caller's */
    jn_mapping mapping;
    const uint8_t *data;
    size_t size_bytes;
    uint64_t whole_bytes; /* more than size_bytes if opening failed for want of bytes */
    jn_litertlm_item *items;
    size_t n_items;
    jn_litertlm_section *sections;
    size_t n_sections;
    const jn_litertlm_section *graphs[JN_N_MODALITIES]; /* NULL for one that it lacks */
    bool has_aux;                                       /* the graph that only an NPU needs */
    jn_litertlm_settings settings;
} jn_litertlm;

/* Gives NULL, and succeeds, if the source cannot be read or does not start as such a file does.
 * Close `*out` after a failure too. */
junco_status jn_litertlm_open(jn_litertlm **out, jn_source from, junco_error *error);
void jn_litertlm_close(jn_litertlm *file);

/* ---- litertlm_contents.c ---- */

/* Fills the fields from `graphs` on, and the sections' NPU targets. */
junco_status jn_litertlm_read_contents(jn_litertlm *file, junco_error *error);

/* Fails unless it is a model that can chat on some back end. */
junco_status jn_litertlm_check(const jn_litertlm *file, junco_error *error);

/* Fails, with the reason, unless the file lets a modality that it has run on that back end. */
junco_status jn_litertlm_allows(const jn_litertlm *file, jn_modality modality, jn_backend backend,
                                junco_error *error);

const char *jn_section_type_name(unsigned type);

/* Whether they are equal but for the case of ASCII letters. */
bool jn_is_word(jn_str text, const char *word);

#endif
