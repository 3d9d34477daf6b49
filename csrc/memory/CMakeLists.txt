target_sources(pytensor_objects PRIVATE heap.c)
