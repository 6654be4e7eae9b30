# Firmware for QEMU's MPS2 boards. Nothing supplies _sbrk or _write, and no section is dropped, so
# any use of the heap or of stdio fails to link.
enable_language(C)
set(CMAKE_C_STANDARD 99)
add_compile_options(-Wall -Wextra -Werror)
add_link_options(-nostartfiles -T ${CMAKE_CURRENT_SOURCE_DIR}/board.ld)

add_executable(digest board.c digest_main.cpp ../digest.cpp)
target_link_libraries(digest PRIVATE -Wl,--whole-archive tdq::tdq -Wl,--no-whole-archive)
tdq_add_digest_test(digest)

set(runtime ${PROJECT_SOURCE_DIR}/src/tdq/export/runtime)
add_executable(checker board.c checker_main.c ${runtime}/tdq_check.c)
target_include_directories(checker PRIVATE ${runtime})
add_test(NAME checker COMMAND checker)
