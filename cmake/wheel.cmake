# What the Python package gets: the extension, and the library's source for tdq.get_cmake_dir().
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
file(GLOB binding_sources CONFIGURE_DEPENDS src/cpp/python/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
tdq_configure(_core)
# Parsing pybind11 once is most of what building the bindings costs.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_link_libraries(_core PRIVATE tdq)
install(TARGETS _core LIBRARY DESTINATION tdq)

include(CMakePackageConfigHelpers)
configure_file(cmake/wheel-config.cmake package/tdqConfig.cmake COPYONLY)
write_basic_package_version_file(package/tdqConfigVersion.cmake COMPATIBILITY SameMinorVersion
                                 ARCH_INDEPENDENT)
install(DIRECTORY src/cpp/core src/cpp/host src/cpp/include DESTINATION tdq/cpp)
install(FILES src/cpp/CMakeLists.txt DESTINATION tdq/cpp)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION tdq/cpp/cmake)
