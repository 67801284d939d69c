# The command is linked statically against junco, so that it is one file to copy to a device.
file(GLOB cli_sources CONFIGURE_DEPENDS *.c)
add_executable(junco_cli ${cli_sources})
set_target_properties(junco_cli PROPERTIES
  OUTPUT_NAME junco RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(junco_cli PRIVATE _GNU_SOURCE)
target_link_libraries(junco_cli PRIVATE junco_static m)

# Optional: line editing and history in a chat.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(LIBEDIT QUIET IMPORTED_TARGET libedit)
endif()
if(LIBEDIT_FOUND)
  target_compile_definitions(junco_cli PRIVATE HAVE_LIBEDIT)
  target_link_libraries(junco_cli PRIVATE PkgConfig::LIBEDIT)
endif()

if(JUNCO_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS junco_cli)
endif()
