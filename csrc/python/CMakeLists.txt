# The two extension modules. Both link the shared libraries that the wheel carries, so that native
# code in the same process shares their ledger.
#
# scikit-build-core names the Python that runs the build, and its own and NumPy's headers. To
# cross-compile, set Python_INCLUDE_DIR and Python_NumPy_INCLUDE_DIR to the other platform's, and for
# Windows Python_SABI_LIBRARY.
if(SKBUILD_SABI_COMPONENT)
  set(component Development.SABIModule)
  set(abi USE_SABI 3.11)
else() # free-threaded Python has no stable ABI
  set(component Development.Module)
  set(abi)
endif()
if(CMAKE_CROSSCOMPILING)
  find_package(Python 3.11 REQUIRED COMPONENTS ${component})
else()
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter ${component})
endif()

file(GLOB bound_headers CONFIGURE_DEPENDS ../include/pytensor/*.h ../services/*.h ../run/ort/*.h
  ../copy/cpu_count.h)
add_custom_command(
  OUTPUT _cffi.c
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/build_ffi.py ${CMAKE_CURRENT_BINARY_DIR}/_cffi.c
  DEPENDS ${PROJECT_SOURCE_DIR}/build_ffi.py ${bound_headers})

file(GLOB service_sources CONFIGURE_DEPENDS ../services/*.c)
# The command line counts CPUs as the library does, which keeps that function out of its ABI.
Python_add_library(_cffi MODULE ${abi} WITH_SOABI _cffi.c ${service_sources} ../copy/cpu_count.c
  ../base/cgroups.c ../base/platform_${system}.c)
target_compile_definitions(_cffi PRIVATE _GNU_SOURCE=1)
target_include_directories(_cffi PRIVATE ..)

file(GLOB fast_sources CONFIGURE_DEPENDS *.c)
Python_add_library(_fast MODULE ${abi} WITH_SOABI ${fast_sources})
target_include_directories(_fast PRIVATE ..)
target_include_directories(_fast SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIR})
pytensor_set_warnings(_fast)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_compile_options(_fast PRIVATE -fno-plt)
endif()

foreach(module _cffi _fast)
  target_link_libraries(${module} PRIVATE pytensor_run ${system_libraries})
  target_compile_definitions(${module} PRIVATE PT_RUN_FOR_PYTHON)
  set_target_properties(${module} PROPERTIES
    INSTALL_RPATH $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/../lib)
endforeach()

install(TARGETS _cffi _fast LIBRARY DESTINATION pytensor/_core)
