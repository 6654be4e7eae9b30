set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_CXX_COMPILER arm-none-eabi-g++)
set(CMAKE_C_FLAGS_INIT "${processor_flags}")
set(CMAKE_CXX_FLAGS_INIT "${processor_flags} -fno-exceptions -fno-rtti")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-system-arm -machine ${qemu_board} -nodefaults -display none
  -chardev file,id=out,path=/dev/stdout -semihosting-config enable=on,chardev=out -kernel)
