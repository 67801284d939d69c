#define HAS_VNNI
#include "backends/cpu/simd/avx512.h"

#define TIER_TABLE jn_kernels_vnni
#define TIER_NAME "vnni"
#include "backends/cpu/simd/table.h"
