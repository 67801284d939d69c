#include "backends/cpu/kernels.h"

#include "base/array.h"
#include "platform/cpu.h"

static const jn_tier TIERS[] = {
    {&jn_kernels_c, 0},
#if defined(__x86_64__)
    {&jn_kernels_avx2, JN_CPU_AVX2},
    {&jn_kernels_avx512, JN_CPU_AVX2 | JN_CPU_AVX512},
    {&jn_kernels_vnni, JN_CPU_AVX2 | JN_CPU_AVX512 | JN_CPU_VNNI},
#elif defined(__aarch64__)
    {&jn_kernels_neon, 0},
    {&jn_kernels_dotprod, JN_CPU_DOTPROD},
    {&jn_kernels_i8mm, JN_CPU_DOTPROD | JN_CPU_I8MM},
#endif
};

const jn_tier *jn_tier_at(size_t index)
{
    return index < JN_COUNT(TIERS) ? &TIERS[index] : NULL;
}
