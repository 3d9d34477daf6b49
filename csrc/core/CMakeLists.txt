target_sources(pytensor_objects PRIVATE dtype.c fail.c platform.c version.c)
