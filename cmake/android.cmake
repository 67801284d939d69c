# Cross-compiles for ANDROID_ABI, arm64-v8a or x86_64: with the NDK that the environment names, or
# else with Clang, LLD and android/sysroot.
set(ANDROID_PLATFORM android-29)
if(NOT ANDROID_ABI MATCHES "^(arm64-v8a|x86_64)$")
  message(FATAL_ERROR "ANDROID_ABI is \"${ANDROID_ABI}\"; set it to arm64-v8a or x86_64")
endif()

# A build folder keeps its first answer, as it keeps its compiler.
if(NOT DEFINED JUNCO_NDK)
  set(JUNCO_NDK "$ENV{ANDROID_NDK_HOME}")
  if(NOT JUNCO_NDK)
    set(JUNCO_NDK "$ENV{ANDROID_NDK_ROOT}")
  endif()
endif()
if(JUNCO_NDK AND NOT EXISTS "${JUNCO_NDK}/build/cmake/android.toolchain.cmake")
  message(FATAL_ERROR "${JUNCO_NDK} is not an NDK. Correct ANDROID_NDK_HOME or ANDROID_NDK_ROOT, "
                      "or unset both to build without one.")
endif()
set(JUNCO_NDK "${JUNCO_NDK}" CACHE PATH "The Android NDK, or empty to build without one")

if(JUNCO_NDK)
  include("${JUNCO_NDK}/build/cmake/android.toolchain.cmake")
else()
  include(${CMAKE_CURRENT_LIST_DIR}/../android/sysroot/toolchain.cmake)
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ANDROID_ABI JUNCO_NDK)
