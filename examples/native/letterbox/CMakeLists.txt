cmake_minimum_required(VERSION 3.21)
project(letterbox LANGUAGES C CXX)

find_package(pytensor 0.3 REQUIRED)

add_executable(letterbox letterbox.c)
target_link_libraries(letterbox PRIVATE pytensor::pytensor)

add_executable(text_lines text_lines.cpp)
target_compile_features(text_lines PRIVATE cxx_std_17)
target_link_libraries(text_lines PRIVATE pytensor::pytensor)
