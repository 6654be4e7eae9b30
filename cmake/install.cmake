# What `cmake --install` gives: the built library, its headers, and a package for find_package.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tdq)

install(TARGETS tdq EXPORT tdqTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY src/cpp/include/tdq TYPE INCLUDE)
install(EXPORT tdqTargets NAMESPACE tdq:: DESTINATION ${package_dir})

configure_file(cmake/installed-config.cmake.in package/tdqConfig.cmake @ONLY)
write_basic_package_version_file(package/tdqConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
