#include "formats/tensor_type.h"

#include "base/array.h"

static const jn_type_info types[] = {
    [JN_F32] = {"F32", 1, 4, true},
    [JN_F16] = {"F16", 1, 2, true},
    [JN_BF16] = {"BF16", 1, 2, true},
    [JN_Q4_0] = {"Q4_0", 32, 18, true},
    [JN_Q4_1] = {"Q4_1", 32, 20, true},
    [JN_Q5_0] = {"Q5_0", 32, 22, true},
    [JN_Q5_1] = {"Q5_1", 32, 24, true},
    [JN_Q8_0] = {"Q8_0", 32, 34, true},
    [JN_Q2_K] = {"Q2_K", 256, 84, true},
    [JN_Q3_K] = {"Q3_K", 256, 110, true},
    [JN_Q4_K] = {"Q4_K", 256, 144, true},
    [JN_Q5_K] = {"Q5_K", 256, 176, true},
    [JN_Q6_K] = {"Q6_K", 256, 210, true},
    [JN_IQ4_NL] = {"IQ4_NL", 32, 18, true},
    [JN_IQ4_XS] = {"IQ4_XS", 256, 136, true},
    /* The rest are here to be sized and named. */
    [9] = {"Q8_1", 32, 36, false},
    [15] = {"Q8_K", 256, 292, false},
    [16] = {"IQ2_XXS", 256, 66, false},
    [17] = {"IQ2_XS", 256, 74, false},
    [18] = {"IQ3_XXS", 256, 98, false},
    [19] = {"IQ1_S", 256, 50, false},
    [21] = {"IQ3_S", 256, 110, false},
    [22] = {"IQ2_S", 256, 82, false},
    [24] = {"I8", 1, 1, false},
    [25] = {"I16", 1, 2, false},
    [26] = {"I32", 1, 4, false},
    [27] = {"I64", 1, 8, false},
    [28] = {"F64", 1, 8, false},
    [29] = {"IQ1_M", 256, 56, false},
    [34] = {"TQ1_0", 256, 54, false},
    [35] = {"TQ2_0", 256, 66, false},
    [39] = {"MXFP4", 32, 17, false},
    [40] = {"NVFP4", 64, 36, false},
    [41] = {"Q1_0", 128, 18, false},
    [42] = {"Q2_0", 64, 18, false},
};

const jn_type_info *jn_type_find(uint32_t id)
{
    return id < JN_COUNT(types) && types[id].name ? &types[id] : NULL;
}
