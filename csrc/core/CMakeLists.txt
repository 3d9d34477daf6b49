target_sources(pytensor_objects PRIVATE
  create.c dlpack.c draft.c dtype.c format.c index.c quantization.c relabel.c reshape.c shape.c
  tensor.c)
