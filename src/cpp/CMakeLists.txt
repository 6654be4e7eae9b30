# The library alone. The wheel ships this folder, so that a rig builds it with its own compiler.
cmake_minimum_required(VERSION 3.19...4.0)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "tdq's kernels use the vector extensions of GCC and Clang: on Windows, use MinGW")
endif()

string(COMPARE EQUAL "${CMAKE_SYSTEM_NAME}" Generic has_no_system)
option(TDQ_BARE_METAL "Build the core alone, with no threads, files or heap" ${has_no_system})
option(TDQ_SMALL_STACK "Work in small tiles, which is slower but needs less stack" OFF)
option(TDQ_WARNINGS_AS_ERRORS "Stop at any compiler warning" OFF)
set(TDQ_OPTIMIZATION -O3 CACHE STRING "The library's optimization level, in every build type")

# These come after a parent project's flags, and undo those that would change bits.
function(tdq_configure target)
  target_compile_features(${target} PUBLIC cxx_std_17)
  target_include_directories(${target} BEFORE PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}
                                                      ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/include)
  target_compile_options(${target} PRIVATE ${TDQ_OPTIMIZATION} -fno-lto
    -fno-fast-math -ffp-contract=off -fno-trapping-math
    $<$<CXX_COMPILER_ID:GNU>:-fno-single-precision-constant -Wno-psabi>
    $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
  if(CMAKE_PROJECT_NAME STREQUAL "tdq")
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wno-sign-conversion
      $<$<BOOL:${TDQ_WARNINGS_AS_ERRORS}>:-Werror>)
  else()
    target_compile_options(${target} PRIVATE -w)
  endif()
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
  if(NOT TDQ_BARE_METAL)
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  endif()
endfunction()

file(GLOB core_sources CONFIGURE_DEPENDS core/*.cpp)
add_library(tdq STATIC ${core_sources})
add_library(tdq::tdq ALIAS tdq)
tdq_configure(tdq)
target_include_directories(tdq SYSTEM INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_options(tdq PRIVATE -fno-exceptions)

if(TDQ_SMALL_STACK)
  target_compile_definitions(tdq PUBLIC TDQ_SMALL_STACK)
endif()

if(TDQ_BARE_METAL)
  target_compile_definitions(tdq PUBLIC TDQ_BARE_METAL)
  target_compile_options(tdq PRIVATE -fno-rtti -ffunction-sections -fdata-sections)
else()
  file(GLOB host_sources CONFIGURE_DEPENDS host/*.cpp)
  target_sources(tdq PRIVATE ${host_sources})
  set_source_files_properties(${host_sources} PROPERTIES COMPILE_OPTIONS -fexceptions
                                                         COMPILE_DEFINITIONS _FILE_OFFSET_BITS=64)
  find_package(Threads REQUIRED)
  target_link_libraries(tdq PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endif()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TDQ_IS_X86_64)
check_cxx_symbol_exists(__arm__ "" TDQ_IS_ARM32)

# One source, built once for each instruction set. core/dispatch.cpp chooses at run time.
function(tdq_add_kernels isa)
  add_library(tdq_${isa} OBJECT core/kernels/table.cpp)
  tdq_configure(tdq_${isa})
  target_compile_definitions(tdq_${isa} PRIVATE TDQ_KERNELS=kernels_${isa})
  target_compile_options(tdq_${isa} PRIVATE -fno-exceptions -fno-rtti ${ARGN})
  target_sources(tdq PRIVATE $<TARGET_OBJECTS:tdq_${isa}>)
endfunction()

if(TDQ_IS_X86_64)
  if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # GCC spills wide vectors as if Windows aligned the stack for them.
    add_compile_options(-Wa,-muse-unaligned-vector-move)
  endif()
  target_compile_definitions(tdq PRIVATE TDQ_X86_TARGETS)
  # The -mno flags keep each build what it is under a parent's -march.
  tdq_add_kernels(baseline -mno-avx)
  tdq_add_kernels(avx2 -mavx2 -mfma -mf16c -mno-avx512f)
  tdq_add_kernels(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vbmi -mbmi2 -mf16c
                  -mprefer-vector-width=512)
elseif(TDQ_IS_ARM32 AND CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  # 32-bit NEON and Helium flush subnormals in every mode. GCC keeps floats off them by itself.
  tdq_add_kernels(baseline "SHELL:-Xclang -target-feature -Xclang -neon"
                           "SHELL:-Xclang -target-feature -Xclang -mve.fp")
else()
  tdq_add_kernels(baseline)
endif()
