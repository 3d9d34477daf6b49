/* What the ledger needs of `pt_allocator_pool`. */
#ifndef PYTENSOR_MEMORY_POOL_H
#define PYTENSOR_MEMORY_POOL_H

#include <stdbool.h>
#include <stdint.h>

int64_t pt_pool_cached_bytes(void);

/* Gives back what has not been used since the last sweep. True if there is enough left to be worth
 * another. */
bool pt_pool_sweep(void);

#endif
