# Chooses the kernel files of the target architecture and gives each its instruction set. Nothing
# else gets these flags, so one binary runs on every CPU of the architecture.
set(tier_avx2 -mavx2 -mfma -mf16c)
set(tier_avx512 ${tier_avx2} -mavx512f -mavx512bw)
set(tier_vnni ${tier_avx512} -mavx512vnni)
set(tier_neon -march=armv8-a)
set(tier_dotprod -march=armv8.2-a+dotprod)
set(tier_i8mm -march=armv8.2-a+dotprod+i8mm)

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" JUNCO_X86_64)
check_symbol_exists(__aarch64__ "" JUNCO_AARCH64)
set(tiers "")
if(JUNCO_X86_64)
  set(tiers avx2 avx512 vnni)
elseif(JUNCO_AARCH64)
  set(tiers neon dotprod i8mm)
endif()

list(FILTER junco_sources EXCLUDE REGEX "/tier_(avx2|avx512|vnni|neon|dotprod|i8mm)\\.c$")
foreach(tier IN LISTS tiers)
  set(source ${PROJECT_SOURCE_DIR}/src/backends/cpu/tier_${tier}.c)
  list(APPEND junco_sources ${source})
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS ${tier_${tier}})
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # Its first scheduling pass hoists every load of an unrolled loop, and then spills them.
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS -fno-schedule-insns)
  endif()
endforeach()
