# unit/test_*.c are cmocka suites, drivers/*.c are programs that the Python tests call, and
# fuzz/fuzz_*.c are libFuzzer targets. All may use support/*.c and the library's internal headers.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB driver_sources CONFIGURE_DEPENDS drivers/*.c)
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/fuzz_*.c)

add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ../src)
target_compile_definitions(test_support PUBLIC _GNU_SOURCE)
target_link_libraries(test_support PUBLIC junco_static)
# The library must run on a thread of 256 KB. Sanitizers make its frames several times larger.
if(JUNCO_SANITIZE)
  target_compile_definitions(test_support PUBLIC STACK_BYTES=4194304)
else()
  target_compile_definitions(test_support PUBLIC STACK_BYTES=262144)
endif()

foreach(source IN LISTS driver_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
endforeach()

find_library(CMOCKA_LIBRARY cmocka)
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
if(CMOCKA_LIBRARY AND CMOCKA_INCLUDE_DIR)
  target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})
  foreach(source IN LISTS unit_sources)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support ${CMOCKA_LIBRARY})
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
  if(CMAKE_CROSSCOMPILING_EMULATOR) # they have nothing of the architecture, and take minutes there
    set_tests_properties(test_budget test_duty test_offload test_placement test_reuse
                         test_speculation PROPERTIES DISABLED ON)
  endif()
  add_subdirectory(android)
  add_subdirectory(stress)
else()
  # junco builds without cmocka, but its tests must not then seem to pass.
  message(STATUS "The unit tests need cmocka (Debian: libcmocka-dev), which was not found")
  add_test(NAME unit_tests_need_cmocka COMMAND ${CMAKE_COMMAND} -E false)
endif()

foreach(source IN LISTS fuzz_sources)
  get_filename_component(name ${source} NAME_WE)
  if(JUNCO_FUZZ)
    add_executable(${name} ${source})
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source}) # compiled all the same, for the warnings and the linter
  endif()
  target_link_libraries(${name} PRIVATE test_support)
endforeach()

if(JUNCO_BUILD_CLI)
  target_link_libraries(decode_media PRIVATE cli_parts)
  target_link_libraries(fuzz_media_file PRIVATE cli_parts)
  target_link_libraries(fuzz_store PRIVATE cli_parts)
else()
  set_target_properties(decode_media fuzz_media_file fuzz_store PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

if(JUNCO_BUILD_CLI AND MICROHTTPD_FOUND AND JANSSON_FOUND)
  target_link_libraries(fuzz_request PRIVATE cli_parts)
else()
  target_include_directories(fuzz_request PRIVATE ../cli) # for the linter
  set_target_properties(fuzz_request PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

add_subdirectory(check_kernels)
add_subdirectory(npu)
add_subdirectory(vulkan)

# Runs llama.cpp's library for the reference tests and the benchmark.
add_executable(peer ../tools/peer.c)
target_compile_definitions(peer PRIVATE _GNU_SOURCE)
target_link_libraries(peer PRIVATE ${CMAKE_DL_LIBS})

# tools/arm_cycles.py and tools/arm_instructions.py build these. The target is for clang-tidy.
add_library(arm_tools OBJECT EXCLUDE_FROM_ALL ../tools/arm_counter.c ../tools/arm_product.c)
target_include_directories(arm_tools PRIVATE ../src)
target_compile_definitions(arm_tools PRIVATE TIER_TABLE=jn_kernels_c)
