# One suite, against a fake libandroid.so for each API level at which junco finds other functions.
foreach(level 30 33 34)
  add_library(fake_android_${level} SHARED fake_android.c)
  set_target_properties(fake_android_${level} PROPERTIES
    OUTPUT_NAME android LIBRARY_OUTPUT_DIRECTORY ${level} C_VISIBILITY_PRESET default)
  target_include_directories(fake_android_${level} PRIVATE .. ../../include)
  target_compile_definitions(fake_android_${level} PUBLIC FAKE_API_LEVEL=${level})

  add_executable(test_android_${level} test_android.c)
  target_link_libraries(test_android_${level}
                        PRIVATE test_support fake_android_${level} ${CMOCKA_LIBRARY})
  add_test(NAME test_android_${level} COMMAND test_android_${level})
endforeach()
