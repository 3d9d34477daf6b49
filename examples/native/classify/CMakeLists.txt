cmake_minimum_required(VERSION 3.21)
project(classify LANGUAGES C CXX)

find_package(pytensor 0.3 REQUIRED)

add_executable(classify_c classify.c)
target_link_libraries(classify_c PRIVATE pytensor::run)

add_executable(classify_cpp classify.cpp)
target_compile_features(classify_cpp PRIVATE cxx_std_17)
target_link_libraries(classify_cpp PRIVATE pytensor::run)
