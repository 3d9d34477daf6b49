/* How much memory the pool should hold, lent and kept together. Hold PT_LOCK_POOL for every call.
 *
 * That is little more than the most that it has lately lent at once. A steady loop that this would
 * make fault at every turn is given what it needs, until the sizes that are asked for change. */
#ifndef PYTENSOR_MEMORY_DEMAND_H
#define PYTENSOR_MEMORY_DEMAND_H

#include <stdbool.h>
#include <stdint.h>

/* The most that the pool should keep beside a new block, if its pages could move into that block.
 */
int64_t pt_demand_room_beside(int64_t block_bytes);

/* Counts a block that is lent for a request, and returns the most that the pool may now keep.
 * `is_fresh` says that it is new memory, although `kept_bytes` were kept. */
int64_t pt_demand_lend(int64_t asked_bytes, int64_t block_bytes, bool is_fresh, int64_t kept_bytes);
void pt_demand_take_back(int64_t block_bytes);

/* "Lately" is this period and the one before it. */
void pt_demand_start_period(int64_t kept_bytes);
/* Forgets all but what is lent now. */
void pt_demand_forget(void);

#endif
