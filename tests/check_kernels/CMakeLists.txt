set(checks floats.c products.c)
# It does without test_support, so that it builds for Android, where the other tests do not.
add_executable(junco-check-kernels main.c ${checks} ../support/random.c)
set_target_properties(junco-check-kernels PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(junco-check-kernels PRIVATE .. ../../src)
target_compile_definitions(junco-check-kernels PRIVATE _GNU_SOURCE)
target_link_libraries(junco-check-kernels PRIVATE junco_static m)
if(CMAKE_CROSSCOMPILING_EMULATOR AND JUNCO_AARCH64)
  add_test(NAME check_kernels COMMAND junco-check-kernels c neon dotprod i8mm)
else()
  add_test(NAME check_kernels COMMAND junco-check-kernels)
endif()

# qemu has no AVX-512, so machines without it check those tiers on SIMDe. Being named in the link
# line, these two objects take the place of the library's. They are built only on request.
find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(JUNCO_X86_64 AND SIMDE_INCLUDE_DIR AND NOT JUNCO_SANITIZE)
  set(emulated ../../src/backends/cpu/tier_avx512.c ../../src/backends/cpu/tier_vnni.c)
  add_executable(check-emulated-avx512 EXCLUDE_FROM_ALL main.c ${checks} ${emulated})
  set_target_properties(check-emulated-avx512 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(check-emulated-avx512 PRIVATE JN_EMULATED_AVX512 JN_COMPACT_KERNELS)
  target_link_libraries(check-emulated-avx512 PRIVATE test_support)
  set_property(SOURCE ${emulated} PROPERTY COMPILE_OPTIONS ${tier_avx2} -O0 -Wno-psabi
               -include ${CMAKE_CURRENT_SOURCE_DIR}/emulated_avx512.h)
endif()
