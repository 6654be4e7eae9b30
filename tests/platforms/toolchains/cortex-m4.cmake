set(processor_flags "-mcpu=cortex-m4 -mfloat-abi=hard")
set(qemu_board mps2-an386)
include(${CMAKE_CURRENT_LIST_DIR}/../cortex_m/toolchain.cmake)
