file(GLOB tests CONFIGURE_DEPENDS test_*.cpp)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  tdq_configure(${name})
  target_link_libraries(${name} PRIVATE tdq::tdq)
  # Tests are quick as they are, and their small counts fit a 32-bit size_t.
  target_compile_options(${name} PRIVATE -O1 $<$<EQUAL:${CMAKE_SIZEOF_VOID_P},4>:-Wno-conversion>)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
# It stands in for an OpenMP runtime, which the library finds by name.
set_target_properties(test_write_queue PROPERTIES ENABLE_EXPORTS ON)

# A function that two builds of the kernels both export could run on the wrong processor.
add_test(NAME kernels_export_only_their_table
  COMMAND ${CMAKE_NM} --defined-only --extern-only $<TARGET_OBJECTS:tdq_baseline>)
set_tests_properties(kernels_export_only_their_table PROPERTIES
  PASS_REGULAR_EXPRESSION "kernels_baseline" FAIL_REGULAR_EXPRESSION " [TW] _+Z")
