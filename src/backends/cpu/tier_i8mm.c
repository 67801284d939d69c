#define HAS_DOTPROD
#define HAS_I8MM
#include "backends/cpu/simd/neon.h"

#define TIER_TABLE jn_kernels_i8mm
#define TIER_NAME "i8mm"
#include "backends/cpu/simd/table.h"
