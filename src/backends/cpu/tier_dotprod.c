#define HAS_DOTPROD
#include "backends/cpu/simd/neon.h"

#define TIER_TABLE jn_kernels_dotprod
#define TIER_NAME "dotprod"
#include "backends/cpu/simd/table.h"
