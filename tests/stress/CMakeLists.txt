# Suites that take the whole library through failures, long runs, small stacks and its limits.
add_library(trip OBJECT trip.c)
target_link_libraries(trip PUBLIC test_support ${CMOCKA_LIBRARY})

if(JUNCO_SANITIZE)
  target_compile_definitions(trip PUBLIC IS_SANITIZED)
endif()

add_library(wrapped_system OBJECT system.c)
target_link_libraries(wrapped_system PUBLIC test_support)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS system.c)
file(STRINGS system.c wrappers REGEX "^WRAP\\(")
list(TRANSFORM wrappers REPLACE "^[^,]+, ([a-z0-9_]+),.*" "LINKER:--wrap=\\1")
target_link_options(wrapped_system INTERFACE ${wrappers})

foreach(name test_failures test_soak test_stack test_limits)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE trip)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
target_sources(test_failures PRIVATE devices.c)
target_compile_definitions(test_failures PRIVATE FAKE_NNAPI_FOLDER="$<TARGET_FILE_DIR:fake_nnapi>")
add_dependencies(test_failures fake_nnapi)
target_link_libraries(test_failures PRIVATE wrapped_system)
target_link_libraries(test_soak PRIVATE wrapped_system)

if(CMAKE_CROSSCOMPILING_EMULATOR) # they have nothing of the architecture, and take minutes there
  set_tests_properties(test_failures test_soak PROPERTIES DISABLED ON)
endif()
if(JUNCO_SANITIZE) # its frames are not those that ship
  set_tests_properties(test_stack PROPERTIES DISABLED ON)
endif()
if(JUNCO_SANITIZE MATCHES thread) # it would take minutes, and most of its routes have one thread
  set_tests_properties(test_failures PROPERTIES DISABLED ON)
endif()
