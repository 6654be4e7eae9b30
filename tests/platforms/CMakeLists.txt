if(TDQ_BARE_METAL)
  add_subdirectory(cortex_m)
  return()
endif()

add_executable(digest hosted.cpp digest.cpp)
tdq_configure(digest)
target_link_libraries(digest PRIVATE tdq::tdq)
target_compile_options(digest PRIVATE -O1)
# This makes the process flush subnormals from its start, which the library has to undo.
target_link_options(digest PRIVATE -ffast-math)
add_test(NAME digest COMMAND digest)
