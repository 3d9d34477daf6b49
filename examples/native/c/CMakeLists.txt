cmake_minimum_required(VERSION 3.21)
project(normalise LANGUAGES C)

find_package(pytensor 0.1 REQUIRED)

add_executable(normalise normalise.c)
target_link_libraries(normalise PRIVATE pytensor::pytensor)
