# A rig is often built for another machine than Python's, so this package builds tdq from source.
enable_language(CXX)
if(NOT TARGET tdq::tdq)
  add_subdirectory("${CMAKE_CURRENT_LIST_DIR}/.." "${CMAKE_BINARY_DIR}/tdq-library" EXCLUDE_FROM_ALL)
endif()
