/* The cache behind `pt_allocator_pool`. */
#ifndef PYTENSOR_MEMORY_POOL_H
#define PYTENSOR_MEMORY_POOL_H

#include <stdint.h>

int64_t pt_pool_cached_bytes(void);

/* Gives blocks back to the system, the longest unused first, until at most this much is cached. */
void pt_pool_shrink(int64_t keep_bytes);

#endif
