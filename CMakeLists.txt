cmake_minimum_required(VERSION 3.19...4.0)
project(tdq VERSION 0.1.0 LANGUAGES CXX)

if(NOT CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  # A parent that only has C still needs the C++ linker.
  cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL enable_language CXX)
  add_subdirectory(src/cpp)
  return()
endif()

option(TDQ_BUILD_TESTS "Build the C++ tests" OFF)
option(TDQ_BUILD_BENCHMARK "Build the C++ side of bench/cpp.py" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

add_subdirectory(src/cpp)

if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
endif()

if(TDQ_BUILD_TESTS)
  enable_testing()
  if(NOT TDQ_BARE_METAL)
    add_subdirectory(tests/cpp)
  endif()
  add_subdirectory(tests/platforms)
endif()

if(TDQ_BUILD_BENCHMARK)
  add_library(calls MODULE bench/calls.cpp)
  tdq_configure(calls)
  target_link_libraries(calls PRIVATE tdq::tdq)
endif()
