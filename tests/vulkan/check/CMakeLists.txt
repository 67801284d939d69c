# It does without test_support, so that it builds for Android, where the other tests do not.
add_executable(junco-check-devices main.c check.c contract.c mixers.c products.c
                                   ../../support/random.c)
set_target_properties(junco-check-devices PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(junco-check-devices PRIVATE ../.. ../../../src)
target_compile_definitions(junco-check-devices PRIVATE _GNU_SOURCE)
target_link_libraries(junco-check-devices PRIVATE junco_static m)
