cmake_minimum_required(VERSION 3.22)
project(junco VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Runs large language models from GGUF files on Android and Linux")

# A project that includes junco gets only the libraries.
option(JUNCO_BUILD_CLI "Build the junco command" ${PROJECT_IS_TOP_LEVEL})
option(JUNCO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(JUNCO_BUILD_JNI "Build the Kotlin SDK's native library (needs jni.h)" OFF)
option(JUNCO_INSTALL "Add junco to the install and package targets" ${PROJECT_IS_TOP_LEVEL})

include(cmake/flags.cmake)
find_package(Threads REQUIRED)

file(GLOB_RECURSE junco_sources CONFIGURE_DEPENDS src/*.c)
include(cmake/kernels.cmake) # drops other architectures' files and sets per-file flags
include(cmake/vulkan.cmake)  # adds the shaders, or drops the back end
foreach(source IN LISTS junco_sources)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/src ${source})
  if(name MATCHES "^platform/")
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS _GNU_SOURCE)
  endif()
  if(name MATCHES "^backends/")
    # Unoptimised intrinsics are too slow to use, even in an app's debug build.
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Debug>:-O2>)
  elseif(JUNCO_FUZZ)
    set_property(SOURCE ${source} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  endif()
endforeach()

add_library(junco_objects OBJECT ${junco_sources})
target_include_directories(junco_objects PRIVATE include src)
target_include_directories(junco_objects SYSTEM PRIVATE ${junco_vulkan_include})
target_compile_definitions(junco_objects PRIVATE _FILE_OFFSET_BITS=64 JN_VERSION="${PROJECT_VERSION}")

add_library(junco_shared SHARED $<TARGET_OBJECTS:junco_objects>)
add_library(junco_static STATIC $<TARGET_OBJECTS:junco_objects>)
add_library(junco::junco ALIAS junco_shared)
add_library(junco::junco_static ALIAS junco_static)
foreach(library junco_shared junco_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME junco)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
endforeach()
set_target_properties(junco_shared PROPERTIES
  EXPORT_NAME junco VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
if(NOT JUNCO_SANITIZE) # a sanitizer's runtime is left for the program to bring
  target_link_options(junco_shared PRIVATE LINKER:-z,defs)
endif()

if(JUNCO_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(JUNCO_BUILD_JNI)
  add_subdirectory(android/jni)
endif()
if(JUNCO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
elseif(ANDROID AND JUNCO_BUILD_CLI)
  add_subdirectory(tests/check_kernels) # these go to a phone with the command
  add_subdirectory(tests/vulkan/check)
  add_subdirectory(android/sysroot)
endif()
if(JUNCO_INSTALL)
  include(cmake/install.cmake)
endif()
