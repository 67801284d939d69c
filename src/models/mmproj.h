/* From an mmproj file to its encoders. */
#ifndef JN_MODELS_MMPROJ_H
#define JN_MODELS_MMPROJ_H

#include "formats/gguf.h"
#include "runtime/model_info.h"

/* Whether junco runs the encoders of this text model's family. */
bool jn_mmproj_is_taken(const jn_model *text);

/* Refuses a file that is not that model's, and gives the JUNCO_ENCODER_* values that it has. */
junco_status jn_mmproj_check(const jn_gguf *mmproj, const jn_model *text, uint32_t *encoders,
                             junco_error *error);

/* As jn_model_load(), for one of those. */
junco_status jn_mmproj_load(jn_model **out, const jn_gguf *mmproj, uint32_t encoder,
                            const jn_model *text, junco_error *error);

/* Gives back the memory of that encoder's mapped weights. */
void jn_mmproj_drop(const jn_gguf *mmproj, uint32_t encoder);

#endif
