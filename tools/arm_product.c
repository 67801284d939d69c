/* arm-product TYPE direct|tiled ROWS COLUMNS TOKENS
 *
 * Runs one product of the tier TIER_TABLE on zeros, for tools/arm_cycles.py to trace. No kernel
 * branches on its data. TYPE is a name such as Q4_K. */
#include "backends/cpu/kernels.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_SLABS = 16, MAX_TOKENS = 64 };

static uint8_t weights[JN_PANEL_ROWS * MAX_SLABS * JN_SLAB * 2];
static jn_codes codes[MAX_SLABS * MAX_TOKENS];
static float out[MAX_TOKENS * JN_PANEL_ROWS];
static _Alignas(64) uint8_t tile[JN_TILE_BYTES];

static size_t count_of(const char *text, size_t most)
{
    const size_t count = strtoul(text, NULL, 10);
    return count <= most ? count : 0;
}

int main(int argc, char **argv)
{
    if (argc != 6) {
        return EXIT_FAILURE;
    }
    jn_product product = {.weights = weights,
                          .n_rows = count_of(argv[3], JN_PANEL_ROWS),
                          .n_columns = count_of(argv[4], (size_t)MAX_SLABS * JN_SLAB),
                          .codes = codes,
                          .input_stride = MAX_TOKENS,
                          .n_tokens = count_of(argv[5], MAX_TOKENS),
                          .out = out,
                          .tile = tile};
    if (!product.n_rows || !product.n_columns || !product.n_tokens) {
        return EXIT_FAILURE;
    }
#define TYPE(name) JN_##name,
    static const jn_type types[] = {JN_QUANTIZED_TYPES(TYPE)};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        const jn_type_info *info = jn_type_find(types[i]);
        if (strcmp(info->name, argv[1]) == 0) {
            product.row_bytes = product.n_columns / info->block_values * info->block_bytes;
            (strcmp(argv[2], "tiled") ? TIER_TABLE.direct : TIER_TABLE.tiled)[types[i]](&product);
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
