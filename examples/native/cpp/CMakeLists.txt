cmake_minimum_required(VERSION 3.21)
project(infer LANGUAGES CXX)

find_package(pytensor 0.1 REQUIRED)
# Put ONNX Runtime's prefix in CMAKE_PREFIX_PATH too. Its packages differ in where the header is.
find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h REQUIRED
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ORT_LIBRARY onnxruntime REQUIRED)

add_executable(infer infer.cpp)
target_compile_features(infer PRIVATE cxx_std_17)
target_include_directories(infer SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
# conda-forge's runtime needs the newer libstdc++ that lies beside it.
cmake_path(GET ORT_LIBRARY PARENT_PATH ort_library_dir)
target_link_directories(infer PRIVATE ${ort_library_dir})
target_link_libraries(infer PRIVATE pytensor::pytensor ${ORT_LIBRARY})
