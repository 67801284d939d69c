cmake_minimum_required(VERSION 3.22)
project(junco VERSION 0.1.0 LANGUAGES C)

option(JUNCO_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wvla -Wstrict-prototypes
                    -Wmissing-prototypes -Wformat=2 -Werror -ffp-contract=off -fno-math-errno)
find_package(Threads REQUIRED)

file(GLOB_RECURSE junco_sources CONFIGURE_DEPENDS src/*.c)
include(cmake/kernels.cmake) # drops other architectures' files and sets per-file flags
file(GLOB platform_sources CONFIGURE_DEPENDS src/platform/*.c)
set_property(SOURCE ${platform_sources} APPEND PROPERTY COMPILE_DEFINITIONS _GNU_SOURCE)

add_library(junco_static STATIC ${junco_sources})
set_target_properties(junco_static PROPERTIES OUTPUT_NAME junco)
target_include_directories(junco_static PUBLIC include PRIVATE src)
target_compile_definitions(junco_static PRIVATE _FILE_OFFSET_BITS=64)
target_link_libraries(junco_static PUBLIC Threads::Threads m)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
if(cli_sources)
  add_subdirectory(cli)
endif()
if(JUNCO_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
