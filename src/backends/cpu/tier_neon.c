#include "backends/cpu/simd/neon.h"

#define TIER_TABLE jn_kernels_neon
#define TIER_NAME "neon"
#include "backends/cpu/simd/table.h"
