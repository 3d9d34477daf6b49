target_sources(pytensor_objects PRIVATE
  create.c dlpack.c draft.c dtype.c fail.c format.c index.c platform.c quantization.c relabel.c
  reshape.c shape.c tensor.c version.c)
