/* The blocks that the pool keeps for reuse. Hold PT_LOCK_POOL for every call but the last.
 *
 * A mapped block is cut to fit a request, and joins its free neighbours when it comes back, so the
 * same pages serve requests of any size. A block from the C heap is reused whole. */
#ifndef PYTENSOR_MEMORY_FREE_BLOCKS_H
#define PYTENSOR_MEMORY_FREE_BLOCKS_H

#include "pytensor/allocator.h"

typedef struct pt_free_block pt_free_block;

int64_t pt_free_blocks_bytes(void);

/* The size to ask for, so that the block suits requests of about the same size later. */
int64_t pt_free_blocks_round_up(int64_t size_bytes);

void pt_free_blocks_put(const pt_block *block);
/* `size_bytes` has been rounded up. */
bool pt_free_blocks_take(int64_t size_bytes, pt_block *out_block);

/* These two return a list for `pt_free_blocks_release`. */

/* Removes the longest unused, until at most this much is left. */
pt_free_block *pt_free_blocks_evict(int64_t keep_bytes);
/* Removes what has not been taken since the last such call. */
pt_free_block *pt_free_blocks_evict_idle(void);

/* Gives them back to the system. Call it without the lock. */
void pt_free_blocks_release(pt_free_block *evicted);

#endif
