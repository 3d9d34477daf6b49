# The libraries, the headers, the CMake package and pkg-config's files. All of it can be moved after
# it is installed. A wheel has the same tree inside the Python package, with no static library: a
# second copy of the core in one process would keep a second ledger.
include(CMakePackageConfigHelpers)

if(building_wheel)
  set(bin_dir pytensor/_core) # Windows looks for a DLL beside the module that needs it
  set(lib_dir pytensor/lib)
  set(include_dir pytensor/include)
  set(libraries pytensor pytensor_run)
  set(link_name NAMELINK_SKIP)
  set(CMAKE_STRIP "") # so that a stack trace has the functions' names
else()
  include(GNUInstallDirs)
  set(bin_dir ${CMAKE_INSTALL_BINDIR})
  set(lib_dir ${CMAKE_INSTALL_LIBDIR})
  set(include_dir ${CMAKE_INSTALL_INCLUDEDIR})
  set(libraries pytensor pytensor_static pytensor_run pytensor_run_static)
  set(link_name)

  file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  if(NOT WIN32)
    set(private_libs "-pthread -lm")
  endif()
  list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE private_run_libs)
  foreach(name pytensor pytensor-run)
    configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${lib_dir}/pkgconfig)
  endforeach()
  install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

install(TARGETS ${libraries} EXPORT pytensor-targets
  RUNTIME DESTINATION ${bin_dir}
  LIBRARY DESTINATION ${lib_dir} ${link_name}
  ARCHIVE DESTINATION ${lib_dir}
  INCLUDES DESTINATION ${include_dir})
install(DIRECTORY csrc/include/pytensor DESTINATION ${include_dir})

set(package_dir ${lib_dir}/cmake/pytensor)
install(EXPORT pytensor-targets NAMESPACE pytensor:: DESTINATION ${package_dir})
write_basic_package_version_file(pytensor-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/pytensor-config.cmake ${PROJECT_BINARY_DIR}/pytensor-config-version.cmake
  pytensor/cli/valgrind.supp DESTINATION ${package_dir})
