cmake_minimum_required(VERSION 3.21)
project(camera LANGUAGES C)

# Configure with -Dpytensor_DIR="$(pytensor config --cmake-dir)", to link the library that Python has.
find_package(pytensor 0.1 REQUIRED)
find_package(Threads REQUIRED)

add_library(camera MODULE camera.c)
target_link_libraries(camera PRIVATE pytensor::pytensor Threads::Threads)
