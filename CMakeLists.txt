cmake_minimum_required(VERSION 3.18...4.0)
project(tdq VERSION 0.1.0 LANGUAGES CXX)

option(TDQ_BARE_METAL "Build the core alone, with no threads or files" OFF)
option(TDQ_BUILD_TESTS "Build the C++ tests" OFF)
option(TDQ_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "tdq's kernels use the vector extensions of GCC and Clang")
endif()
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

function(tdq_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src/cpp/include
                                       PRIVATE ${PROJECT_SOURCE_DIR}/src/cpp)
  # Fusing a multiply with an add, or any fast-math from a parent project, would change bits.
  target_compile_options(${target} PRIVATE -fno-fast-math -ffp-contract=off -fno-trapping-math
    -Wall -Wextra -Wconversion -Wno-sign-conversion $<$<BOOL:${TDQ_WARNINGS_AS_ERRORS}>:-Werror>)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             CXX_VISIBILITY_PRESET hidden)
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS src/cpp/core/*.cpp)
add_library(tdq STATIC ${core_sources})
add_library(tdq::tdq ALIAS tdq)
tdq_configure(tdq)
target_compile_options(tdq PRIVATE -fno-exceptions)

if(TDQ_BARE_METAL)
  target_compile_definitions(tdq PUBLIC TDQ_BARE_METAL)
  target_compile_options(tdq PRIVATE -fno-rtti)
else()
  file(GLOB host_sources CONFIGURE_DEPENDS src/cpp/host/*.cpp)
  target_sources(tdq PRIVATE ${host_sources})
  set_source_files_properties(${host_sources} PROPERTIES COMPILE_OPTIONS -fexceptions)
  find_package(Threads REQUIRED)
  target_link_libraries(tdq PUBLIC Threads::Threads)
endif()

# One source, built once for each instruction set. core/dispatch.cpp chooses at run time.
function(tdq_add_kernels isa)
  add_library(tdq_${isa} OBJECT src/cpp/core/kernels/table.cpp)
  tdq_configure(tdq_${isa})
  target_compile_definitions(tdq_${isa} PRIVATE TDQ_KERNELS=kernels_${isa})
  target_compile_options(tdq_${isa} PRIVATE -O3 -fno-exceptions -fno-rtti -fno-lto ${ARGN})
  target_sources(tdq PRIVATE $<TARGET_OBJECTS:tdq_${isa}>)
endfunction()

tdq_add_kernels(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TDQ_IS_X86_64)
if(TDQ_IS_X86_64)
  target_compile_definitions(tdq PRIVATE TDQ_X86_TARGETS)
  tdq_add_kernels(avx2 -mavx2 -mf16c)
  tdq_add_kernels(avx512 -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mbmi2 -mf16c
                  -mprefer-vector-width=512)
endif()

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS src/cpp/python/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  tdq_configure(_core)
  # Parsing pybind11 once is most of what building the bindings costs.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(_core PRIVATE tdq)
  install(TARGETS _core LIBRARY DESTINATION tdq)
endif()

if(TDQ_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
