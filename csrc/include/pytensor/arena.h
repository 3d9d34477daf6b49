/* Allocation within memory that you give, for a device with a fixed budget. */
#ifndef PYTENSOR_ARENA_H
#define PYTENSOR_ARENA_H

#include "pytensor/buffer.h"

PT_BEGIN_DECLS

typedef struct pt_arena_options {
  size_t struct_size;
  pt_release_fn release; /* runs after the arena and its last buffer have been released */
  void *release_context;
  pt_device device; /* the CPU or CUDA: the memory must have an address */
  const char *name; /* NULL is "arena" */
} pt_arena_options;

typedef struct pt_arena_stats {
  size_t struct_size;
  int64_t capacity_bytes; /* what is left of the memory once both ends are aligned */
  int64_t free_bytes;
  int64_t largest_free_bytes;
} pt_arena_stats;

/* A buffer takes its size plus PT_SPARE_BYTES, rounded up to PT_ALIGNMENT_BYTES. Freed space is
 * reused, and joins its free neighbours. The arena keeps its records on the heap, so all of the
 * memory is for buffers.
 *
 * The caller releases the arena. `data` is lent until `release` runs; on failure that is not called
 * and the memory is still the caller's. */
PT_API pt_status pt_arena_create(void *data, int64_t size_bytes, const pt_arena_options *options,
                                 pt_allocator **out_arena);

/* Set `struct_size` first. */
PT_API pt_status pt_arena_get_stats(const pt_allocator *arena, pt_arena_stats *out_stats);

PT_END_DECLS

#endif
