target_sources(pytensor_objects PRIVATE
  account.c allocator.c arena.c buffer.c census.c checker.c demand.c device.c free_blocks.c heap.c
  huge_pages.c ledger.c locks.c machine.c memfd.c page_edits.c paged.c pages_${system}.c
  pool.c recorder.c report.c reservation.c shared.c sweeper.c system.c)
