/* An engine's mmproj file and its encoders, which are in memory only from their first use until
 * they are released. Any thread may call these. `encoder` is one JUNCO_ENCODER_* value. */
#ifndef JN_GENERATE_ENCODERS_H
#define JN_GENERATE_ENCODERS_H

#include "formats/gguf.h"
#include "runtime/runtime.h"

typedef struct jn_encoders jn_encoders;

/* Both arguments must outlive the result. */
junco_status jn_encoders_create(jn_encoders **out, jn_runtime *runtime, const jn_model *text,
                                junco_error *error);
void jn_encoders_destroy(jn_encoders *encoders);

/* Refuses a text model whose family has no encoders that junco runs. */
junco_status jn_encoders_require_support(const jn_encoders *encoders, junco_error *error);

/* Takes over `mmproj`, and closes it if it fails. */
junco_status jn_encoders_attach(jn_encoders *encoders, jn_gguf *mmproj, junco_error *error);

/* NULL until one is attached. */
const jn_gguf *jn_encoders_file(jn_encoders *encoders);

/* The encoders that the file has, or only those of them that are loaded. */
uint32_t jn_encoders_list(jn_encoders *encoders, bool only_loaded);

/* What an encoder's weights take of the budget from when it first runs. */
uint64_t jn_encoder_weight_bytes(const jn_model *encoder);

/* Loads the encoder if need be, and keeps it until it is given back. */
junco_status jn_encoders_take(jn_encoders *encoders, uint32_t encoder, bool will_run,
                              const jn_model **out, junco_error *error);
void jn_encoders_give_back(jn_encoders *encoders, uint32_t encoder);

/* Unloads each of those named as soon as nobody has it. */
void jn_encoders_release(jn_encoders *encoders, uint32_t which);

#endif
