add_library(fake_native_window SHARED native_window.c)
set_target_properties(fake_native_window PROPERTIES
  OUTPUT_NAME nativewindow C_VISIBILITY_PRESET default)

add_library(fake_vulkan MODULE shim.c commands.c device.c memory.c)
set_target_properties(fake_vulkan PROPERTIES OUTPUT_NAME vulkan SUFFIX .so.1)
target_include_directories(fake_vulkan SYSTEM PRIVATE ${junco_vulkan_include})
target_compile_definitions(fake_vulkan PRIVATE REAL_LOADER="${JUNCO_VULKAN_LOADER}"
                           NATIVE_WINDOW="$<TARGET_FILE:fake_native_window>")
add_dependencies(fake_vulkan fake_native_window)

foreach(fake fake_native_window fake_vulkan)
  target_include_directories(${fake} PRIVATE ../.. ../../../src ../../../include)
  target_compile_definitions(${fake} PRIVATE _GNU_SOURCE)
  target_link_libraries(${fake} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
