cmake_minimum_required(VERSION 3.19...4.0)
project(rig LANGUAGES C CXX)

set(TABLE "" CACHE PATH "The folder that tdq export --table-only wrote")
find_package(tdq REQUIRED)

add_executable(rig rig.cpp ${TABLE}/golden.c ${TABLE}/tdq_check.c)
target_include_directories(rig PRIVATE ${TABLE})
target_link_libraries(rig PRIVATE tdq::tdq)
