# The model store. libcurl and libcrypto are opened by the commands that need them, so that no other
# pays for loading them: only their headers are used here.
if(PKG_CONFIG_FOUND)
  use_if_found(LIBCURL libcurl HEADERS_ONLY)
  use_if_found(LIBCRYPTO libcrypto HEADERS_ONLY)
endif()
target_link_libraries(cli_parts PRIVATE ${CMAKE_DL_LIBS})

# Each line of the list of aliases becomes the initializer of a struct.
set(alias_list ${PROJECT_SOURCE_DIR}/data/aliases.tsv)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${alias_list})
file(STRINGS ${alias_list} aliases REGEX "^[^#]")
list(TRANSFORM aliases REPLACE "\t" "\", \"")
list(TRANSFORM aliases REPLACE "^(.+)$" "{\"\\1\"},")
list(JOIN aliases "\n" aliases)
file(CONFIGURE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/aliases.inc CONTENT "@aliases@\n" @ONLY)
target_include_directories(cli_parts PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
