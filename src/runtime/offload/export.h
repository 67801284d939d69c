#ifndef JN_RUNTIME_OFFLOAD_EXPORT_H
#define JN_RUNTIME_OFFLOAD_EXPORT_H

#include "runtime/runtime.h"

/* As junco_engine_export(), for the model that the runtime has adopted. */
junco_status jn_export(jn_runtime *runtime, const junco_export_options *options, size_t *n_files,
                       junco_error *error);

#endif
