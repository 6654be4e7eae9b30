# Runs two builds of the digest, NATIVE and OTHER, which must succeed and print the same.
execute_process(COMMAND ${NATIVE} OUTPUT_VARIABLE expected ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${OTHER} OUTPUT_VARIABLE found ECHO_OUTPUT_VARIABLE COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "\r|used [0-9]+ bytes of stack\n" "" found "${found}")
if(SMALL_STACK)
  # Other tiles add the errors up in another order.
  string(REGEX REPLACE "[0-9a-f]+ sums" "" expected "${expected}")
  string(REGEX REPLACE "[0-9a-f]+ sums" "" found "${found}")
endif()
if(NOT found STREQUAL expected OR NOT found MATCHES "quantize")
  message(FATAL_ERROR "These bytes differ from the native build's:\n${expected}")
endif()
