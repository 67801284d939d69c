# libjunco_jni.so: the engine and the functions behind dev.junco.internal.Native, in one library.
file(GLOB jni_sources CONFIGURE_DEPENDS *.c)
add_library(junco_jni SHARED ${jni_sources})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(junco_jni PROPERTIES LINK_DEPENDS ${exports})
if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY) # the Android plugin names its own
  set_target_properties(junco_jni PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
target_compile_definitions(junco_jni PRIVATE _GNU_SOURCE)
target_link_libraries(junco_jni PRIVATE junco_static ${CMAKE_DL_LIBS})
target_link_options(junco_jni PRIVATE LINKER:--version-script=${exports} LINKER:--build-id)

if(NOT ANDROID_NDK) # which has a jni.h of its own
  find_program(JAVAC javac HINTS ENV JAVA_HOME PATH_SUFFIXES bin)
  file(REAL_PATH "${JAVAC}" javac)
  cmake_path(SET jdk_headers NORMALIZE "${javac}/../../include")
  file(GLOB machine_header "${jdk_headers}/*/jni_md.h")
  if(NOT machine_header)
    message(FATAL_ERROR "JUNCO_BUILD_JNI needs jni.h: install a JDK, or name one in JAVA_HOME")
  endif()
  cmake_path(GET machine_header PARENT_PATH machine_headers)
  target_include_directories(junco_jni SYSTEM PRIVATE ${jdk_headers} ${machine_headers})
endif()

if(JUNCO_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING) # for the Kotlin tests, which ask for it
  add_library(fake_android SHARED EXCLUDE_FROM_ALL testing/fake_android.c)
  set_target_properties(fake_android PROPERTIES OUTPUT_NAME android LIBRARY_OUTPUT_DIRECTORY testing)
  target_include_directories(fake_android PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_include_directories(fake_android SYSTEM PRIVATE ${jdk_headers} ${machine_headers})
  target_link_libraries(fake_android PRIVATE fake_native_window)
endif()
