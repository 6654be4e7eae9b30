set(TDQ_NATIVE_DIGEST "" CACHE FILEPATH "The digest program of a build that this one must agree with")

function(tdq_add_digest_test target)
  if(TDQ_NATIVE_DIGEST)
    set(other ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${target}>)
    add_test(NAME same_digest COMMAND ${CMAKE_COMMAND}
      -DNATIVE=${TDQ_NATIVE_DIGEST} "-DOTHER=${other}" -DSMALL_STACK=${TDQ_SMALL_STACK}
      -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/same_digest.cmake)
  else()
    add_test(NAME digest COMMAND ${target})
  endif()
endfunction()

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
tdq_add_digest_test(digest)
