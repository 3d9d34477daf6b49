target_sources(pytensor_objects PRIVATE
  allocator.c buffer.c census.c checker.c device.c heap.c ledger.c locks.c pool.c recorder.c
  system.c)
