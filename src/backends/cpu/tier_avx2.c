#include "backends/cpu/simd/avx2.h"

#define TIER_TABLE jn_kernels_avx2
#define TIER_NAME "avx2"
#include "backends/cpu/simd/table.h"
