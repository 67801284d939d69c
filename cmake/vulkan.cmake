# Compiles the shaders and builds them in. Without glslc or Vulkan's headers, the back end is
# replaced by absent.c, which says what to install.
option(JUNCO_VULKAN "Build the Vulkan back end, where glslc and its headers are found" ON)

file(GLOB ndk_tools ${ANDROID_NDK}/shader-tools/*)
find_program(JUNCO_GLSLC glslc HINTS ${ndk_tools} $ENV{VULKAN_SDK}/bin NO_CMAKE_FIND_ROOT_PATH)
# The headers are the same for every target, so a cross build with none of its own takes the host's.
find_path(JUNCO_VULKAN_HEADERS vulkan/vulkan_android.h HINTS $ENV{VULKAN_SDK}/include
          PATHS /usr/local/include /usr/include CMAKE_FIND_ROOT_PATH_BOTH)

if(NOT JUNCO_VULKAN OR NOT JUNCO_GLSLC OR NOT JUNCO_VULKAN_HEADERS)
  message(STATUS "Building without Vulkan, which needs glslc and libvulkan-dev")
  set(JUNCO_HAS_VULKAN OFF)
  list(FILTER junco_sources EXCLUDE REGEX "/backends/vulkan/")
  list(APPEND junco_sources ${PROJECT_SOURCE_DIR}/src/backends/vulkan/absent.c)
  return()
endif()
set(JUNCO_HAS_VULKAN ON)
list(FILTER junco_sources EXCLUDE REGEX "/backends/vulkan/absent\\.c$")

# A folder of their own keeps the host's other headers out of a cross build.
set(junco_vulkan_include ${PROJECT_BINARY_DIR}/vulkan/headers)
file(GLOB header_folders ${JUNCO_VULKAN_HEADERS}/vulkan ${JUNCO_VULKAN_HEADERS}/vk_video)
file(COPY ${header_folders} DESTINATION ${junco_vulkan_include} NO_SOURCE_PERMISSIONS
     FILES_MATCHING PATTERN *.h)

file(GLOB shaders CONFIGURE_DEPENDS src/backends/vulkan/shaders/*.comp)
file(GLOB shader_parts CONFIGURE_DEPENDS src/backends/vulkan/shaders/*.glsl)
set(spirv_source "#include \"backends/vulkan/spirv.h\"\n")
foreach(shader IN LISTS shaders)
  get_filename_component(name ${shader} NAME_WE)
  set(words ${PROJECT_BINARY_DIR}/vulkan/${name}.inc)
  add_custom_command(OUTPUT ${words} DEPENDS ${shader} ${shader_parts} VERBATIM
    COMMAND ${JUNCO_GLSLC} -O --target-env=vulkan1.1 -mfmt=c $<$<BOOL:${JUNCO_WERROR}>:-Werror>
            ${shader} -o ${words} COMMAND_EXPAND_LISTS)
  list(APPEND junco_sources ${words})
  string(APPEND spirv_source "static const uint32_t ${name}[] =\n#include \"${name}.inc\"\n;\n"
                             "const jn_spirv jn_spirv_${name} = {${name}, sizeof ${name}};\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/vulkan/spirv.c CONTENT "${spirv_source}")
list(APPEND junco_sources ${PROJECT_BINARY_DIR}/vulkan/spirv.c)
