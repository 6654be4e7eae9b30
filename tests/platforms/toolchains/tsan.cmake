set(CMAKE_CXX_FLAGS_INIT "-fsanitize=thread -g1")
set(TDQ_OPTIMIZATION -Og CACHE STRING "")
