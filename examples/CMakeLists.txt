# Builds as part of junco, or by itself against an installed one.
cmake_minimum_required(VERSION 3.22)
project(ask C)
if(NOT TARGET junco::junco)
  find_package(junco REQUIRED)
endif()
add_executable(ask ask.c)
target_link_libraries(ask PRIVATE junco::junco)
