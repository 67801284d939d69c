# It is the only library in its folder, which can so be given as a --lib-dir.
add_library(fake_nnapi MODULE nnapi_compute.c nnapi_model.c nnapi_phone.c)
set_target_properties(fake_nnapi PROPERTIES OUTPUT_NAME neuralnetworks)
target_include_directories(fake_nnapi PRIVATE .. ../../src)
target_compile_definitions(fake_nnapi PRIVATE _GNU_SOURCE)
target_link_libraries(fake_nnapi PRIVATE Threads::Threads m)

add_library(fake_dispatch MODULE fake_dispatch.c)
set_target_properties(fake_dispatch PROPERTIES
  OUTPUT_NAME LiteRtDispatch_Fake LIBRARY_OUTPUT_DIRECTORY dispatch)
target_link_libraries(fake_dispatch PRIVATE ${CMAKE_DL_LIBS})

add_library(named_chip OBJECT named_chip.c) # a test links it; this is for the warnings and linter
target_compile_definitions(named_chip PRIVATE _GNU_SOURCE)

add_library(npu_samples OBJECT samples.c)
target_link_libraries(npu_samples PUBLIC test_support)

add_executable(run_litert run_litert.c)
target_link_libraries(run_litert PRIVATE npu_samples)

if(CMOCKA_LIBRARY AND CMOCKA_INCLUDE_DIR)
  add_executable(test_nnapi test_nnapi.c)
  target_compile_definitions(test_nnapi PRIVATE FAKE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(test_nnapi PRIVATE npu_samples ${CMOCKA_LIBRARY})
  add_dependencies(test_nnapi fake_nnapi)
  add_test(NAME test_nnapi COMMAND test_nnapi)
endif()
