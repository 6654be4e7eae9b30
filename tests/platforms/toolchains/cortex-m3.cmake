# No floating-point unit, and built for size.
set(processor_flags -mcpu=cortex-m3)
set(qemu_board mps2-an385)
set(TDQ_OPTIMIZATION -Os CACHE STRING "")
set(TDQ_SMALL_STACK ON CACHE BOOL "")
include(${CMAKE_CURRENT_LIST_DIR}/../cortex_m/toolchain.cmake)
