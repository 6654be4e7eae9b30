include(${CMAKE_CURRENT_LIST_DIR}/armv7.cmake)
set(CMAKE_CXX_COMPILER clang++)
set(CMAKE_CXX_COMPILER_TARGET arm-linux-gnueabihf)
# So that small tiles, too, meet all the tests.
set(TDQ_SMALL_STACK ON CACHE BOOL "")
