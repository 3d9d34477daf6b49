# pytensor-run. Each kind is compiled by itself, since on Windows they call libpytensor differently.
set(sources
  binding.c contract.c gate.c lock.c model.c obstacle.c room.c run.c slot.c stop.c words.c
  ort/allocator.c ort/block_table.c ort/describe.c ort/invoke.c ort/library.c ort/load.c
  ort/session.c)
list(APPEND sources ../base/dynamic_${system}.c)

# The shared libpytensor hides these helpers, so the shared pytensor-run has its own.
add_library(pytensor_run SHARED ${sources}
  ../base/cgroups.c ../base/fail.c ../base/platform_${system}.c ../copy/cpu_count.c ../memory/heap.c)
add_library(pytensor::run ALIAS pytensor_run)
target_link_libraries(pytensor_run PUBLIC pytensor)
target_compile_definitions(pytensor_run PRIVATE PT_RUN_BUILDING)
set_target_properties(pytensor_run PROPERTIES
  EXPORT_NAME run OUTPUT_NAME pytensor-run SOVERSION 0
  INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
# A run is many short functions in several files.
include(CheckIPOSupported)
check_ipo_supported(RESULT has_link_time_optimisation LANGUAGES C)
set_target_properties(pytensor_run PROPERTIES
  INTERPROCEDURAL_OPTIMIZATION_RELEASE ${has_link_time_optimisation})
if(building_wheel)
  target_compile_definitions(pytensor_run PRIVATE PT_RUN_FOR_PYTHON)
else()
  set_target_properties(pytensor_run PROPERTIES VERSION ${PROJECT_VERSION})
endif()
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # As for libpytensor. The runtime keeps pointers to its allocators.
  target_compile_options(pytensor_run PRIVATE -fno-semantic-interposition -fno-plt)
  target_link_options(pytensor_run PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
endif()

add_library(pytensor_run_static STATIC ${sources})
add_library(pytensor::run_static ALIAS pytensor_run_static)
target_link_libraries(pytensor_run_static PUBLIC pytensor_static)
set_target_properties(pytensor_run_static PROPERTIES EXPORT_NAME run_static)
if(NOT MSVC)
  set_target_properties(pytensor_run_static PROPERTIES OUTPUT_NAME pytensor-run)
endif()
if(building_wheel)
  set_target_properties(pytensor_run_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

foreach(library pytensor_run pytensor_run_static)
  target_include_directories(${library} PRIVATE ..)
  target_compile_definitions(${library} PRIVATE _GNU_SOURCE)
  target_link_libraries(${library} PRIVATE ${system_libraries} ${CMAKE_DL_LIBS})
  set_target_properties(${library} PROPERTIES
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  pytensor_set_warnings(${library})
  if(NOT MSVC)
    target_compile_options(${library} PRIVATE -Wpedantic -Wconversion -Wmissing-prototypes
      $<$<CONFIG:Release>:-O2>)
  endif()
endforeach()
