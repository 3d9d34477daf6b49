option(PYTENSOR_VALGRIND "Also run each test under valgrind, with the label 'valgrind'" OFF)
if(PYTENSOR_VALGRIND)
  find_program(VALGRIND valgrind REQUIRED)
endif()

# Each test_*.c is one program. They link the static libraries, so they can reach their insides.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE pytensor_run_static ${system_libraries})
  pytensor_set_warnings(${name})
  if(NOT CMAKE_C_COMPILER_ID STREQUAL MSVC)
    # Leaving a struct's later fields zero is how the API asks for their defaults.
    target_compile_options(${name} PRIVATE -Wno-missing-field-initializers)
    # The emulation of AVX-512 passes its vectors between static functions.
    target_compile_options(${name} PRIVATE -Wno-psabi)
  endif()

  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS plain TIMEOUT 300)
  if(PYTENSOR_VALGRIND)
    add_test(NAME ${name}_valgrind COMMAND ${VALGRIND} --quiet --error-exitcode=1 --leak-check=full
      --errors-for-leak-kinds=definite,indirect,possible --fair-sched=try $<TARGET_FILE:${name}>)
    set_tests_properties(${name}_valgrind PROPERTIES LABELS valgrind TIMEOUT 600)
  endif()
endforeach()
