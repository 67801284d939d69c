add_subdirectory(check)
if(CMAKE_CROSSCOMPILING OR JUNCO_SANITIZE) # which are slow, and check_kernels has every type
  set(brief --brief)
endif()
add_test(NAME check_devices_cpu COMMAND junco-check-devices ${brief} cpu)

# Being named in the link line, absent.c takes the place of the library's back end.
if(CMOCKA_LIBRARY AND CMOCKA_INCLUDE_DIR)
  add_executable(test_vulkan_absent test_absent.c ../../src/backends/vulkan/absent.c)
  target_link_libraries(test_vulkan_absent PRIVATE test_support ${CMOCKA_LIBRARY})
  add_test(NAME test_vulkan_absent COMMAND test_vulkan_absent)
endif()

if(CMAKE_CROSSCOMPILING)
  add_test(NAME vulkan COMMAND ${CMAKE_COMMAND} -E echo "skipped: the target has no Vulkan driver")
  set_tests_properties(vulkan PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  return()
endif()

find_library(JUNCO_VULKAN_LOADER libvulkan.so.1)
file(GLOB lavapipe /usr/share/vulkan/icd.d/lvp_icd.json
                   /usr/share/vulkan/icd.d/lvp_icd.${CMAKE_SYSTEM_PROCESSOR}.json)
if(NOT JUNCO_HAS_VULKAN OR NOT JUNCO_VULKAN_LOADER OR NOT lavapipe OR NOT CMOCKA_LIBRARY)
  # junco builds without these, but its tests must not then seem to pass.
  message(STATUS "The Vulkan tests need glslc, libvulkan-dev, mesa-vulkan-drivers, "
                 "vulkan-validationlayers and libcmocka-dev")
  add_test(NAME vulkan_tests_need_lavapipe COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()
add_subdirectory(shim)
add_dependencies(junco-check-devices fake_vulkan)

if(JUNCO_SANITIZE)
  # The validation layer has races of its own. The driver must stay loaded, to be recognised.
  set(checks LD_PRELOAD=libvulkan_lvp.so
      LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.supp
      TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/races.supp)
else()
  set(checks VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation
      VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
endif()

# Runs a command on lavapipe. A message from the validation layer fails it, as does a missing shim.
function(junco_add_vulkan_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME ${name} COMMAND ${test_COMMAND})
  set(environment ${test_ENVIRONMENT} ${checks} VK_ICD_FILENAMES=${lavapipe})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}"
    FAIL_REGULAR_EXPRESSION "Validation (Error|Warning|Performance);no --lib-dir")
endfunction()

set(shimmed junco-check-devices --lib-dir ${CMAKE_CURRENT_BINARY_DIR}/shim)
junco_add_vulkan_test(check_devices_android COMMAND ${shimmed} --brief fp16
                      ENVIRONMENT JUNCO_FAKE_VULKAN=android,phone LP_NATIVE_VECTOR_WIDTH=128)
junco_add_vulkan_test(check_devices_tiny COMMAND ${shimmed} --brief vulkan
                      ENVIRONMENT JUNCO_FAKE_VULKAN=discrete,no-import,range=530000)
if(NOT JUNCO_SANITIZE) # these add only work for the shaders, which no sanitizer sees
  junco_add_vulkan_test(check_devices_phone COMMAND ${shimmed} vulkan
                        ENVIRONMENT JUNCO_FAKE_VULKAN=phone)
  junco_add_vulkan_test(check_devices_no_import COMMAND ${shimmed} --brief fp16
                        ENVIRONMENT JUNCO_FAKE_VULKAN=no-import)

  # The layer is there, sees hazards, and reports them in the words that fail the others.
  junco_add_vulkan_test(validation_sees_no_barriers COMMAND ${shimmed} --brief vulkan
                        ENVIRONMENT JUNCO_FAKE_VULKAN=no-barriers)
  set_tests_properties(validation_sees_no_barriers PROPERTIES
    FAIL_REGULAR_EXPRESSION "" PASS_REGULAR_EXPRESSION "Validation Error: . SYNC-HAZARD")
endif()

foreach(name faults blobs)
  add_executable(test_vulkan_${name} test_${name}.c)
  target_include_directories(test_vulkan_${name} SYSTEM PRIVATE ${junco_vulkan_include})
  target_compile_definitions(test_vulkan_${name} PRIVATE SHIM="${CMAKE_CURRENT_BINARY_DIR}/shim")
  target_link_libraries(test_vulkan_${name} PRIVATE test_support ${CMOCKA_LIBRARY})
  add_dependencies(test_vulkan_${name} fake_vulkan)
  junco_add_vulkan_test(test_vulkan_${name} COMMAND test_vulkan_${name})
endforeach()
target_link_libraries(test_vulkan_blobs PRIVATE fake_native_window)
