# Compiler settings. They hold for junco's directories only, not for a project that includes it.

# Warnings are errors with the compilers that CI checks. A newer one must not break a user's build.
set(checked_compiler OFF)
if(PROJECT_IS_TOP_LEVEL
   AND "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}" MATCHES "^(GNU 12|Clang 22)\\.")
  set(checked_compiler ON)
endif()
option(JUNCO_WERROR "Treat warnings as errors" ${checked_compiler})
option(JUNCO_FUZZ "Link the fuzz targets with libFuzzer (needs Clang and JUNCO_SANITIZE)" OFF)
set(JUNCO_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release or RelWithDebInfo" FORCE)
  endif()
endif()
# A parent project with no build type would otherwise get an unoptimised engine.
add_compile_options($<$<CONFIG:>:-O3>)
add_compile_definitions($<$<CONFIG:>:NDEBUG>)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wformat=2 $<$<BOOL:${JUNCO_WERROR}>:-Werror>)
# Logits have the same bits on every path only if the compiler neither fuses nor reorders floats.
add_compile_options(-fno-fast-math -ffp-contract=off -fno-math-errno)

if(ANDROID) # pages may be 16 KB, which NDKs before r28 do not allow for by default
  add_link_options(LINKER:-z,max-page-size=16384 LINKER:-z,common-page-size=16384)
endif()

if(JUNCO_SANITIZE)
  add_compile_options(-fsanitize=${JUNCO_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${JUNCO_SANITIZE})
endif()
