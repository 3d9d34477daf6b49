/* What every allocator is made of. One with state has this as its first member. */
#ifndef PYTENSOR_MEMORY_ALLOCATOR_H
#define PYTENSOR_MEMORY_ALLOCATOR_H

#include <stdatomic.h>

#include "pytensor/buffer.h"

/* The largest request that any allocator sees: rounding it up cannot overflow. */
#define PT_MAX_BLOCK_BYTES ((int64_t)1 << 60)

struct pt_allocator {
  const char *name;
  pt_device device;
  bool counts_itself; /* its buffers count for nothing at first: see `pt_ledger_recount` */
  /* `size_bytes` is positive. A failure sets the error message. */
  pt_status (*allocate)(pt_allocator *self, int64_t size_bytes, bool zeroed, pt_block *out_block);
  void (*deallocate)(pt_allocator *self, const pt_block *block);
  /* Optional: hears which buffer a block has become. */
  void (*attach)(pt_buffer *buffer);
  /* NULL for the built-in allocators, which are not counted. */
  void (*destroy)(pt_allocator *self);
  atomic_intptr_t references;
};

#endif
