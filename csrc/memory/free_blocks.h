/* The blocks that the pool keeps for reuse. Hold PT_LOCK_POOL for every call but the last two.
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

/* These three return a list for `pt_free_blocks_release` or `pt_free_blocks_move`. */

/* Removes whole huge pages until they come to `wanted_bytes`, or there are none. */
pt_free_block *pt_free_blocks_evict_huge_pages(int64_t wanted_bytes);
/* Removes the longest unused, until at most this much is left. */
pt_free_block *pt_free_blocks_evict(int64_t keep_bytes);
/* Removes what has not been taken since the last such call. */
pt_free_block *pt_free_blocks_evict_idle(void);

/* Call these two without the lock. The first gives the blocks back to the system. */
void pt_free_blocks_release(pt_free_block *evicted);
/* Makes evicted huge pages the first pages of a new block that is mapped and has room for them. On
 * failure, both are gone. */
bool pt_free_blocks_move(pt_free_block *evicted, const pt_block *block);

#endif
