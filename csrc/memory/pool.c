/* The default allocator. `free_blocks` keeps what is freed, `demand` says how much of it may stay,
 * and `sweeper` has the rest go back to the system once it has not been used for a while. */
#include "memory/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/fail.h"
#include "memory/allocator.h"
#include "memory/checker.h"
#include "memory/demand.h"
#include "memory/free_blocks.h"
#include "memory/huge_pages.h"
#include "memory/locks.h"
#include "memory/machine.h"
#include "memory/size_class.h"
#include "memory/sweeper.h"
#include "memory/system.h"
#include "pytensor/memory.h"

#define MIB ((int64_t)1 << 20)
#define MAX_CAPACITY_BYTES (512 * MIB)
#define SHARE_OF_MACHINE 16
/* A smaller cache is not worth starting the sweeper for, and a smaller still not keeping it. */
#define SWEPT_FROM_BYTES (32 * MIB)
#define SWEPT_DOWN_TO_BYTES MIB
/* From here on, zeros are often left mostly untouched, and fresh pages then cost nothing. */
#define FRESH_ZEROS_BYTES (32 * MIB)

static int64_t capacity_bytes(void) {
  static atomic_int known;
  int capacity = atomic_load_explicit(&known, memory_order_relaxed);
  if (capacity == 0) {
    const int64_t share = pt_machine_memory_bytes() / SHARE_OF_MACHINE;
    capacity = (int)(share < MAX_CAPACITY_BYTES ? share : MAX_CAPACITY_BYTES);
    atomic_store_explicit(&known, capacity, memory_order_relaxed);
  }
  return capacity;
}

/* A checker must see each block freed, or it misses a use after release. */
static bool is_cacheable(int64_t size_bytes) {
  return size_bytes <= capacity_bytes() && !pt_checker_is_active();
}

/* The system is not called while others wait for the lock. */
static void unlock_and_release(pt_free_block *evicted) {
  pt_unlock(PT_LOCK_POOL);
  if (evicted) pt_free_blocks_release(evicted);
}

void pt_memory_trim_to(int64_t keep_bytes) {
  pt_lock(PT_LOCK_POOL);
  unlock_and_release(pt_free_blocks_evict(keep_bytes));
}

void pt_memory_trim(void) {
  pt_lock(PT_LOCK_POOL);
  pt_demand_forget();
  unlock_and_release(pt_free_blocks_evict(0));
}

bool pt_pool_sweep(void) {
  pt_lock(PT_LOCK_POOL);
  pt_free_block *evicted = pt_free_blocks_evict_idle();
  const int64_t cached_bytes = pt_free_blocks_bytes();
  pt_demand_start_period(cached_bytes);
  unlock_and_release(evicted);
  if (cached_bytes > SWEPT_DOWN_TO_BYTES) return true;
  pt_system_trim_heap(); /* the small blocks went to it */
  return false;
}

int64_t pt_pool_cached_bytes(void) {
  pt_lock(PT_LOCK_POOL);
  const int64_t cached_bytes = pt_free_blocks_bytes();
  pt_unlock(PT_LOCK_POOL);
  return cached_bytes;
}

static void lend_and_unlock(int64_t asked_bytes, const pt_block *block, bool is_fresh) {
  const int64_t cached_bytes = pt_free_blocks_bytes();
  const int64_t keep_bytes = pt_demand_lend(asked_bytes, block->size_bytes, is_fresh, cached_bytes);
  unlock_and_release(cached_bytes > keep_bytes ? pt_free_blocks_evict(keep_bytes) : NULL);
}

/* If the system refuses, the cache may be in the way, unless no cache could make the difference. */
static pt_status allocate_fresh(int64_t size_bytes, bool zeroed, pt_block *out_block) {
  const pt_status status = pt_system_allocate(size_bytes, zeroed, out_block);
  if (status == PT_OK || !pt_system_could_hold(size_bytes)) return status;
  pt_memory_trim_to(0);
  return pt_system_allocate(size_bytes, zeroed, out_block);
}

/* A new block that starts with these evicted pages. On failure they go back to the system. */
static bool build_on(pt_free_block *pages, int64_t size_bytes, pt_block *out_block) {
  const bool is_allocated = pt_system_allocate(size_bytes, false, out_block) == PT_OK;
  if (is_allocated && pt_system_is_mapped(out_block)) return pt_free_blocks_move(pages, out_block);
  if (is_allocated) pt_system_deallocate(out_block);
  pt_free_blocks_release(pages);
  return false;
}

/* For when no free block is large enough. Where new memory would take the pool past its peak, the
 * pages of the smaller blocks move into the new one, so the gaps between tensors cost nothing. */
static bool lend_gathered_and_unlock(int64_t asked_bytes, int64_t size_bytes, pt_block *out_block) {
  const int64_t kept_bytes = pt_free_blocks_bytes();
  int64_t wanted_bytes = kept_bytes - pt_demand_room_beside(size_bytes);
  if (wanted_bytes > size_bytes) wanted_bytes = size_bytes;
  const bool may_move = PT_CAN_MOVE_PAGES && size_bytes >= PT_HUGE_PAGE_BYTES && wanted_bytes > 0;
  pt_free_block *pages = may_move ? pt_free_blocks_evict_huge_pages(wanted_bytes) : NULL;
  const bool are_too_few = kept_bytes - pt_free_blocks_bytes() < wanted_bytes;
  pt_unlock(PT_LOCK_POOL);
  pt_block whole;
  if (!pages || !build_on(pages, pt_round_up(size_bytes, PT_HUGE_PAGE_BYTES), &whole)) return false;
  *out_block = (pt_block){.data = whole.data, .size_bytes = size_bytes};
  const pt_block rest = {.data = (char *)whole.data + size_bytes,
                         .size_bytes = whole.size_bytes - size_bytes};
  pt_lock(PT_LOCK_POOL);
  if (rest.size_bytes > 0) pt_free_blocks_put(&rest);
  lend_and_unlock(asked_bytes, out_block, are_too_few);
  return true;
}

static bool lend_used(int64_t asked_bytes, int64_t size_bytes, pt_block *out_block) {
  pt_lock(PT_LOCK_POOL);
  if (!pt_free_blocks_take(size_bytes, out_block))
    return lend_gathered_and_unlock(asked_bytes, size_bytes, out_block);
  lend_and_unlock(asked_bytes, out_block, false);
  return true;
}

static pt_status allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                          pt_block *out_block) {
  (void)self;
  if (!is_cacheable(size_bytes)) return allocate_fresh(size_bytes, zeroed, out_block);
  const int64_t rounded_bytes = pt_free_blocks_round_up(size_bytes);
  if (!is_cacheable(rounded_bytes)) return allocate_fresh(rounded_bytes, zeroed, out_block);
  if (!(zeroed && size_bytes >= FRESH_ZEROS_BYTES) &&
      lend_used(size_bytes, rounded_bytes, out_block)) {
    if (zeroed) memset(out_block->data, 0, (size_t)size_bytes);
    return PT_OK;
  }
  PT_TRY(allocate_fresh(rounded_bytes, zeroed, out_block));
  pt_lock(PT_LOCK_POOL);
  lend_and_unlock(size_bytes, out_block, true);
  return PT_OK;
}

static void deallocate(pt_allocator *self, const pt_block *block) {
  (void)self;
  if (!is_cacheable(block->size_bytes)) {
    pt_system_deallocate(block);
    return;
  }
  const int64_t capacity = capacity_bytes();
  pt_lock(PT_LOCK_POOL);
  pt_free_blocks_put(block);
  pt_demand_take_back(block->size_bytes);
  const int64_t cached_bytes = pt_free_blocks_bytes();
  unlock_and_release(cached_bytes > capacity ? pt_free_blocks_evict(capacity) : NULL);
  if (cached_bytes >= SWEPT_FROM_BYTES) pt_sweeper_start(pt_pool_sweep);
}

/* A heap profiler blames a reused block on the line that first asked the system for it. */
static bool is_switched_off(void) {
  static atomic_int known = -1;
  int is_off = atomic_load_explicit(&known, memory_order_relaxed);
  if (is_off < 0) {
    const char *choice = getenv("PYTENSOR_ALLOCATOR");
    is_off = choice && strcmp(choice, "system") == 0;
    atomic_store_explicit(&known, is_off, memory_order_relaxed);
  }
  return is_off;
}

pt_allocator *pt_allocator_pool(void) {
  static pt_allocator allocator = {
      .name = "pool", .device = {PT_DEVICE_CPU, 0}, .allocate = allocate, .deallocate = deallocate};
  return is_switched_off() ? pt_allocator_system() : &allocator;
}
