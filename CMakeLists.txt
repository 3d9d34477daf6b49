cmake_minimum_required(VERSION 3.20)

file(STRINGS csrc/include/pytensor/base.h version_lines REGEX "^#define PT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(pytensor VERSION ${version} LANGUAGES C)

option(PYTENSOR_BUILD_TESTS "Build the C tests" OFF)
option(PYTENSOR_WERROR "Treat warnings as errors" OFF)

if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

# For every target that is compiled from our own source.
function(pytensor_set_warnings target)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wshadow -Wstrict-prototypes $<$<BOOL:${PYTENSOR_WERROR}>:-Werror>)
  endif()
endfunction()

add_library(pytensor_objects OBJECT)
target_include_directories(pytensor_objects PRIVATE csrc csrc/include)
target_compile_definitions(pytensor_objects PRIVATE PT_BUILDING _GNU_SOURCE)
if(NOT MSVC)
  # A fused multiply-add would make the bits depend on the CPU.
  target_compile_options(pytensor_objects PRIVATE -Wpedantic -Wconversion -ffp-contract=off)
endif()
pytensor_set_warnings(pytensor_objects)
add_subdirectory(csrc/core)
add_subdirectory(csrc/memory)
add_subdirectory(csrc/copy)

add_library(pytensor SHARED $<TARGET_OBJECTS:pytensor_objects>)
add_library(pytensor_static STATIC $<TARGET_OBJECTS:pytensor_objects>)
set_target_properties(pytensor PROPERTIES SOVERSION 0)
foreach(library pytensor pytensor_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads m)
endforeach()

if(SKBUILD)
  add_subdirectory(csrc/python)
endif()

if(PYTENSOR_BUILD_TESTS)
  include(CTest)
  add_subdirectory(tests/c)
endif()
