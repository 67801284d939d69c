# toolchain.cmake compiles the start-up code before any target exists. This is for the linter.
add_library(crtbegin OBJECT EXCLUDE_FROM_ALL crtbegin.c)
target_compile_definitions(crtbegin PRIVATE PROGRAM)
