#include "backends/npu/nnapi_api.h"

#include "base/array.h"
#include "base/error.h"
#include "platform/library.h"

junco_status jn_nn_load(jn_nn_api *api, const char *library, junco_error *error)
{
#define ENTRY(name, field, result, parameters) {"ANeuralNetworks" #name, &api->field},
    const struct {
        const char *name;
        void *function;
    } entries[] = {JN_NN_FUNCTIONS(ENTRY)};
#undef ENTRY
    if (!jn_library_find(library, "ANeuralNetworksModel_create", &api->create_model)) {
        return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                       "%.300s was not found or does not load; NNAPI exists only on Android",
                       library);
    }
    for (size_t i = 0; i < JN_COUNT(entries); i++) {
        if (!jn_library_find(library, entries[i].name, entries[i].function)) {
            return jn_fail(error, JUNCO_ERR_UNSUPPORTED,
                           "%.300s lacks %s; NNAPI needs Android 10 or later", library,
                           entries[i].name);
        }
    }
    return JUNCO_OK;
}

junco_status jn_nn_check(int result, const char *what, junco_error *error)
{
    static const char *const names[] = {
        [1] = "OUT_OF_MEMORY",       [2] = "INCOMPLETE",
        [3] = "UNEXPECTED_NULL",     [4] = "BAD_DATA",
        [5] = "OP_FAILED",           [6] = "BAD_STATE",
        [7] = "UNMAPPABLE",          [8] = "OUTPUT_INSUFFICIENT_SIZE",
        [9] = "UNAVAILABLE_DEVICE",  [10] = "MISSED_DEADLINE",
        [11] = "MISSED_DEADLINE",    [12] = "RESOURCE_EXHAUSTED",
        [13] = "RESOURCE_EXHAUSTED", [14] = "DEAD_OBJECT"};
    if (result == 0) {
        return JUNCO_OK;
    }
    const junco_status status = result == 1 ? JUNCO_ERR_MEMORY : JUNCO_ERR_UNSUPPORTED;
    return jn_fail(error, status,
                   "NNAPI could not %s: error %d (%s); logcat may say more, or use another device",
                   what, result,
                   result > 0 && (size_t)result < JN_COUNT(names) ? names[result] : "unknown");
}
