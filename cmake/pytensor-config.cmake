# Defines pytensor::pytensor and pytensor::run and, outside a wheel, pytensor::static and
# pytensor::run_static.
include(CMakeFindDependencyMacro)
if(NOT WIN32)
  find_dependency(Threads)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/pytensor-targets.cmake")
set(pytensor_VALGRIND_SUPPRESSIONS "${CMAKE_CURRENT_LIST_DIR}/valgrind.supp")
