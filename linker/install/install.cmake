# What `cmake --install` and CPack deliver. Installed files find each other by relative paths.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(here ${CMAKE_CURRENT_LIST_DIR})
set(made ${PROJECT_BINARY_DIR}/install)
set(shims_folder lib/stackcheck/shims)
set(package_folder ${CMAKE_INSTALL_DATADIR}/cmake/stackcheck)
cmake_path(ABSOLUTE_PATH shims_folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE shims)
file(RELATIVE_PATH shims_to_bin ${shims} ${CMAKE_INSTALL_FULL_BINDIR})
file(RELATIVE_PATH package_to_bin
  ${CMAKE_INSTALL_FULL_DATADIR}/cmake/stackcheck ${CMAKE_INSTALL_FULL_BINDIR})
file(RELATIVE_PATH pkgconfig_to_shims ${CMAKE_INSTALL_FULL_DATADIR}/pkgconfig ${shims})

foreach(file ld-shim stackcheck.1 stackcheck.pc stackcheckConfig.cmake)
  configure_file(${here}/${file}.in ${made}/${file} @ONLY)
endforeach()
# The program runs on the host, so it serves a target of any word size.
write_basic_package_version_file(${made}/stackcheckConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

install(TARGETS stackcheck)
install(PROGRAMS ${here}/stackcheck-cargo ${here}/stackcheck-go TYPE BIN)
foreach(name ld ld.bfd ld.gold ld.lld ld.mold)
  install(PROGRAMS ${made}/ld-shim DESTINATION ${shims_folder} RENAME ${name})
endforeach()
install(FILES checker/policy/include/stackcheck.h TYPE INCLUDE)
# A cross build must not get all of /usr/include for the sake of one header.
install(FILES checker/policy/include/stackcheck.h DESTINATION ${package_folder}/include)
install(FILES ${made}/stackcheckConfig.cmake ${made}/stackcheckConfigVersion.cmake
  DESTINATION ${package_folder})
install(FILES ${made}/stackcheck.pc DESTINATION ${CMAKE_INSTALL_DATADIR}/pkgconfig)
install(FILES ${made}/stackcheck.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The stackcheck project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Static verifier of stack use, for the link step")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Recovers frames and calls from machine code, and fails the link when a chain\nof calls can overrun its stack.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_STRIP_FILES ON)
include(CPack)
