target_sources(pytensor_objects PRIVATE
  create.c dlpack.c draft.c dtype.c fail.c format.c index.c quantization.c relabel.c reshape.c
  shape.c tensor.c version.c)
if(WIN32)
  target_sources(pytensor_objects PRIVATE platform_windows.c)
else()
  target_sources(pytensor_objects PRIVATE platform_posix.c)
endif()
