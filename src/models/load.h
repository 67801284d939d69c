/* From a GGUF file to the model of the family that it names. */
#ifndef JN_MODELS_LOAD_H
#define JN_MODELS_LOAD_H

#include "formats/gguf.h"
#include "runtime/model_info.h"

/* Checks the hyper-parameters and every tensor's shape and type. It copies no matrix, so `gguf`
 * must outlive the model. A model is immutable, and threads may share it. */
junco_status jn_model_load(jn_model **out, const jn_gguf *gguf, junco_error *error);
void jn_model_destroy(jn_model *model);

#endif
