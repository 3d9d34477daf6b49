cmake_minimum_required(VERSION 3.21)

file(STRINGS csrc/include/pytensor/base.h version_lines REGEX "^#define PT_VERSION_")
string(REGEX MATCHALL "[0-9]+" version_parts "${version_lines}")
list(JOIN version_parts . version)
project(pytensor VERSION ${version} LANGUAGES C
  DESCRIPTION "The memory layer between a program's data and any inference runtime")

option(PYTENSOR_BUILD_TESTS "Build the C tests" OFF)
option(PYTENSOR_WERROR "Treat warnings as errors" OFF)
option(PYTENSOR_INSTALL "Install the libraries, headers and packages" ${PROJECT_IS_TOP_LEVEL})
# A project that includes this one may be building a wheel of its own.
if(SKBUILD AND PROJECT_IS_TOP_LEVEL)
  set(building_wheel ON)
else()
  set(building_wheel OFF)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# A source file that ends in _posix or _windows is built only there.
if(WIN32)
  set(system windows)
  set(system_libraries)
else()
  set(system posix)
  find_package(Threads REQUIRED)
  set(system_libraries Threads::Threads m)
endif()

# For every target that is compiled from our own source.
function(pytensor_set_warnings target)
  if(NOT MSVC)
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla $<$<BOOL:${PYTENSOR_WERROR}>:-Werror>)
  elseif(CMAKE_C_COMPILER_ID STREQUAL Clang)
    target_compile_options(${target} PRIVATE /W4 $<$<BOOL:${PYTENSOR_WERROR}>:/WX>)
  endif()
endfunction()

include(CheckSymbolExists)
check_symbol_exists(__i386__ "" PYTENSOR_IS_I386)
if(MSVC)
  # clang-cl is MSVC to CMake, and needs no option for atomics. It would fuse a multiply and an add.
  add_compile_options(/utf-8
    $<IF:$<C_COMPILER_ID:Clang>,/clang:-ffp-contract=off,/experimental:c11atomics>)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
elseif(MINGW)
  add_link_options(-static-libgcc)
elseif(PYTENSOR_IS_I386)
  # The x87 unit computes in 80 bits, which would round differently from every other CPU.
  add_compile_options(-msse2 -mfpmath=sse)
endif()

add_library(pytensor_objects OBJECT)
target_include_directories(pytensor_objects PRIVATE csrc csrc/include)
target_compile_definitions(pytensor_objects PRIVATE PT_BUILDING _GNU_SOURCE)
if(NOT MSVC)
  # A fused multiply-add would make the bits depend on the CPU.
  target_compile_options(pytensor_objects PRIVATE -ffp-contract=off)
  target_compile_options(pytensor_objects PRIVATE -Wpedantic -Wconversion -Wmissing-prototypes)
endif()
pytensor_set_warnings(pytensor_objects)
if(MINGW)
  # Its isnan and isfinite macros convert a double to float, in a branch that is never taken.
  target_compile_options(pytensor_objects PRIVATE -Wno-float-conversion)
endif()
add_subdirectory(csrc/base)
add_subdirectory(csrc/memory)
add_subdirectory(csrc/core)
add_subdirectory(csrc/copy)
add_subdirectory(csrc/image)
if(NOT MSVC)
  # Only the kernels gain from -O3. Elsewhere it makes the code a third larger.
  get_target_property(outside_kernels pytensor_objects SOURCES)
  list(FILTER outside_kernels EXCLUDE REGEX "/csrc/[a-z]+/kernels/")
  set_source_files_properties(${outside_kernels} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
  # These plan a picture before any pixel is touched, make text, or wait on the system's calls.
  set(unhurried image/frame image/geometry image/recipe image/size_rules image/source image/workspace
    image/write base/cgroups core/format memory/machine memory/memfd memory/page_edits memory/report
    memory/shared)
  list(TRANSFORM unhurried REPLACE ".+" "csrc/\\0.c")
  set_source_files_properties(${unhurried} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endif()
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  # Loops are still aligned, and the plain C kernels vectorised. What goes is the padding elsewhere,
  # and a copy of a loop's body for each of its last few elements.
  target_compile_options(pytensor_objects PRIVATE -fno-align-functions -fno-align-jumps)
  set_source_files_properties(csrc/copy/kernels/scalar/convert.c csrc/image/kernels/scalar.c
    PROPERTIES COMPILE_OPTIONS "--param=max-completely-peel-times=4;--param=vect-epilogues-nomask=0")
endif()

add_library(pytensor SHARED $<TARGET_OBJECTS:pytensor_objects>)
add_library(pytensor::pytensor ALIAS pytensor)
set_target_properties(pytensor PROPERTIES SOVERSION 0)
# A wheel cannot hold links, so there the soname is the file's only name.
if(NOT building_wheel)
  set_target_properties(pytensor PROPERTIES VERSION ${PROJECT_VERSION})
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # The library's calls to itself skip the PLT. It is never unloaded, since its idle threads and the
  # deleters of its exports point into it.
  target_compile_options(pytensor_objects PRIVATE -fno-semantic-interposition)
  target_link_options(pytensor PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
endif()

add_library(pytensor_static STATIC $<TARGET_OBJECTS:pytensor_objects>)
add_library(pytensor::static ALIAS pytensor_static)
set_target_properties(pytensor_static PROPERTIES EXPORT_NAME static)
target_compile_definitions(pytensor_static INTERFACE PT_STATIC)
# With MSVC, pytensor.lib is the DLL's import library.
if(NOT MSVC)
  set_target_properties(pytensor_static PROPERTIES OUTPUT_NAME pytensor)
endif()

foreach(library pytensor pytensor_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/csrc/include>)
  target_link_libraries(${library} PRIVATE ${system_libraries})
endforeach()

add_subdirectory(csrc/run)

if(PYTENSOR_INSTALL)
  include(cmake/Install.cmake)
endif()

if(building_wheel)
  add_subdirectory(csrc/python)
endif()

if(PYTENSOR_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
