# The command is linked statically against junco, so that it is one file to copy to a device. All
# but main() is a library, through which the tests reach the decoders.
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS *.c)
list(FILTER cli_sources EXCLUDE REGEX "/main\\.c$|/cli/serve/[^/]*$")
if(ANDROID AND CMAKE_CROSSCOMPILING)
  list(FILTER cli_sources EXCLUDE REGEX "/cli/store/[^/]*$")
  list(APPEND cli_sources store/absent.c store/usage.c)
else()
  list(FILTER cli_sources EXCLUDE REGEX "/cli/store/absent\\.c$")
endif()
add_library(cli_parts STATIC ${cli_sources})
target_include_directories(cli_parts PUBLIC .)
target_compile_definitions(cli_parts PUBLIC _GNU_SOURCE)
target_link_libraries(cli_parts PUBLIC junco_static m)
if(JUNCO_FUZZ)
  target_compile_options(cli_parts PRIVATE -fsanitize=fuzzer-no-link)
endif()

add_executable(junco_cli main.c)
set_target_properties(junco_cli PROPERTIES
  OUTPUT_NAME junco RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(junco_cli PRIVATE cli_parts)

# Links an optional library, and defines HAVE_<name>, if pkg-config knows `module`. With
# HEADERS_ONLY it is not linked.
function(use_if_found name module)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  if(${name}_FOUND)
    target_compile_definitions(cli_parts PRIVATE HAVE_${name})
    if(HEADERS_ONLY IN_LIST ARGN)
      target_include_directories(cli_parts SYSTEM PRIVATE ${${name}_INCLUDE_DIRS})
    else()
      target_link_libraries(cli_parts PRIVATE PkgConfig::${name})
    endif()
    return()
  endif()
  message(STATUS "The command is built without ${module}, which was not found")
  # Watching for the module makes the first build after it is installed find it.
  pkg_get_variable(search_path pkg-config pc_path)
  string(REPLACE ":" ";" patterns "${search_path}")
  list(TRANSFORM patterns APPEND /${module}.pc)
  file(GLOB unused CONFIGURE_DEPENDS ${patterns})
endfunction()

if(NOT (ANDROID AND CMAKE_CROSSCOMPILING)) # pkg-config would answer with the host's libraries
  find_package(PkgConfig QUIET)
endif()
if(PKG_CONFIG_FOUND)
  use_if_found(LIBEDIT libedit) # line editing and history in a chat
  use_if_found(TURBOJPEG libturbojpeg)
  use_if_found(SPNG spng)
  use_if_found(SNDFILE sndfile)
  use_if_found(MPG123 libmpg123)
endif()
include(store/store.cmake)
include(serve/serve.cmake)

foreach(name LIBEDIT TURBOJPEG SPNG SNDFILE MPG123)
  set_property(SOURCE doctor.c APPEND PROPERTY COMPILE_DEFINITIONS HAS_${name}=$<BOOL:${${name}_FOUND}>)
endforeach()

if(JUNCO_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS junco_cli)
endif()
