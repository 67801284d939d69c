/* A chain of devices, a NUL, and rules of placement. */
#include "fuzz/target.h"

#include "runtime/places.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = calloc(size + 2, 1);
    jn_chain chains[JN_N_SPOTS];
    if (!text) {
        return 0;
    }
    memcpy(text, data, size);
    const bool is_valid = jn_chains_parse(chains, text, text + strlen(text) + 1, NULL) == JUNCO_OK;
    for (size_t i = 0; is_valid && i < JN_N_SPOTS; i++) {
        if (chains[i].ids[JN_N_DEVICES - 1] != JN_ON_CPU) {
            abort();
        }
    }
    free(text);
    return 0;
}
