#include "backends/cpu/simd/avx512.h"

#define TIER_TABLE jn_kernels_avx512
#define TIER_NAME "avx512"
#include "backends/cpu/simd/table.h"
