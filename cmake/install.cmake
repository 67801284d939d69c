# Installation, the CMake package, the pkg-config file and the .deb. An installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/junco)

install(TARGETS junco_shared junco_static EXPORT junco
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/junco.h TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

install(EXPORT junco NAMESPACE junco:: FILE junco-targets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(junco-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/junco-config.cmake ${PROJECT_BINARY_DIR}/junco-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH libdir_to_includedir
     ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/junco.pc.in junco.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/junco.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The junco project")
  set(CPACK_PACKAGE_DESCRIPTION "The junco command, and the C library with its header.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(opened "") # at run time, where dpkg-shlibdeps cannot see them
  if(LIBCURL_FOUND AND LIBCRYPTO_FOUND)
    list(APPEND opened libcurl4 libssl3 ca-certificates)
  endif()
  if(MICROHTTPD_FOUND AND JANSSON_FOUND)
    list(APPEND opened libmicrohttpd12 libjansson4)
  endif()
  if(opened)
    list(JOIN opened ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
  endif()
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS adb)
  include(CPack)
endif()
