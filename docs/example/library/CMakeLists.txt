cmake_minimum_required(VERSION 3.20)
project(hottest CXX)

find_package(mpiprof REQUIRED)
add_executable(hottest hottest.cpp)
target_link_libraries(hottest PRIVATE mpiprof::resolver)
