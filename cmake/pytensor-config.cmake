# Defines pytensor::pytensor and, outside a wheel, pytensor::static.
include(CMakeFindDependencyMacro)
if(NOT WIN32)
  find_dependency(Threads)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/pytensor-targets.cmake")
