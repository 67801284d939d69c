# Defines junco::junco (shared) and junco::junco_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/junco-targets.cmake)
