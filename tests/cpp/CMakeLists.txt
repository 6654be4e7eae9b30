foreach(name kernels layouts files)
  add_executable(test_${name} test_${name}.cpp)
  tdq_configure(test_${name})
  target_link_libraries(test_${name} PRIVATE tdq::tdq)
  add_test(NAME ${name} COMMAND test_${name})
endforeach()

# A function that two builds of the kernels both export could run on the wrong processor.
add_test(NAME kernels_export_only_their_table
  COMMAND ${CMAKE_NM} --defined-only --extern-only $<TARGET_OBJECTS:tdq_baseline>)
set_tests_properties(kernels_export_only_their_table PROPERTIES
  PASS_REGULAR_EXPRESSION "kernels_baseline" FAIL_REGULAR_EXPRESSION " [TW] _+Z")
