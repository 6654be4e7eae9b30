set(CMAKE_CXX_FLAGS_INIT "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all")
string(APPEND CMAKE_CXX_FLAGS_INIT " -g1 -D_GLIBCXX_ASSERTIONS")
set(TDQ_OPTIMIZATION -Og CACHE STRING "")
