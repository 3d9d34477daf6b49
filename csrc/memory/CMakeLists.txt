target_sources(pytensor_objects PRIVATE
  allocator.c arena.c buffer.c census.c checker.c device.c heap.c ledger.c locks.c machine.c memfd.c
  pool.c recorder.c shared.c system.c)
