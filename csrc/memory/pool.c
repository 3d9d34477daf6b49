/* How much the pool keeps. It follows demand, by three rules:
 *
 * - Whenever it needs new memory, it gives old memory back, so that what it lends and what it keeps
 *   come to little more than the most that it has lately lent at once.
 * - A loop that this would make fault at every turn is given the room that it needs.
 * - What stays unused from one sweep to the next goes back to the system. */
#include "memory/pool.h"

#include <string.h>

#include "base/fail.h"
#include "memory/allocator.h"
#include "memory/checker.h"
#include "memory/free_blocks.h"
#include "memory/locks.h"
#include "memory/machine.h"
#include "memory/sweeper.h"
#include "memory/system.h"
#include "pytensor/memory.h"

#define MIB ((int64_t)1 << 20)
#define MAX_CAPACITY_BYTES (512 * MIB)
#define SHARE_OF_MACHINE 16
/* A sixth over the peak. With the rounding of sizes, that is under a quarter over what was asked.
 */
#define SHARE_OVER_PEAK 6
#define ALWAYS_ALLOWED_BYTES (4 * MIB)
/* Less than this is not worth a thread. */
#define SWEPT_FROM_BYTES (16 * MIB)
/* From here on, zeros are often left mostly untouched, and fresh pages then cost nothing. */
#define FRESH_ZEROS_BYTES (32 * MIB)

enum { MISS_SLOT_BITS = 10 };

static struct {
  int64_t lent_bytes;
  int64_t peak_bytes;                   /* lent at once, since the last sweep */
  int64_t earlier_peak_bytes;           /* and in the period before it */
  int64_t loop_bytes;                   /* lent and kept, as much as a loop has been seen to need */
  uint32_t misses[1 << MISS_SLOT_BITS]; /* hashes of the requests that needed new memory */
} pool;

static int64_t larger(int64_t a, int64_t b) {
  return a > b ? a : b;
}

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

static void start_period(int64_t earlier_peak_bytes) {
  pool.earlier_peak_bytes = earlier_peak_bytes;
  pool.peak_bytes = pool.lent_bytes;
  const int64_t held_bytes = pool.lent_bytes + pt_free_blocks_bytes();
  if (pool.loop_bytes > held_bytes) pool.loop_bytes = held_bytes;
  memset(pool.misses, 0, sizeof pool.misses);
}

void pt_memory_trim(void) {
  pt_lock(PT_LOCK_POOL);
  pt_free_block *evicted = pt_free_blocks_evict(0);
  start_period(0);
  unlock_and_release(evicted);
}

bool pt_pool_sweep(void) {
  pt_lock(PT_LOCK_POOL);
  pt_free_block *evicted = pt_free_blocks_evict_idle();
  const bool has_more =
      pt_free_blocks_bytes() + pool.peak_bytes - pool.lent_bytes >= SWEPT_FROM_BYTES;
  start_period(pool.peak_bytes);
  unlock_and_release(evicted);
  return has_more;
}

int64_t pt_pool_cached_bytes(void) {
  pt_lock(PT_LOCK_POOL);
  const int64_t cached_bytes = pt_free_blocks_bytes();
  pt_unlock(PT_LOCK_POOL);
  return cached_bytes;
}

static void count_lent(int64_t size_bytes) {
  pool.lent_bytes += size_bytes;
  if (pool.lent_bytes > pool.peak_bytes) pool.peak_bytes = pool.lent_bytes;
}

static bool reuse(int64_t size_bytes, pt_block *out_block) {
  pt_lock(PT_LOCK_POOL);
  const bool found = pt_free_blocks_take(size_bytes, out_block);
  if (found) count_lent(out_block->size_bytes);
  pt_unlock(PT_LOCK_POOL);
  return found;
}

/* The very same size, with as much lent as then, marks the same point of a loop. */
static bool has_missed_before(int64_t size_bytes) {
  const uint64_t odd = UINT64_C(0x9E3779B97F4A7C15);
  const uint64_t hash =
      ((uint64_t)size_bytes * odd + (uint64_t)(pool.lent_bytes / size_bytes)) * odd;
  uint32_t *slot = &pool.misses[hash >> (64 - MISS_SLOT_BITS)];
  const uint32_t before = *slot;
  *slot = (uint32_t)(hash >> 16);
  return before == *slot;
}

static void make_room_for(int64_t size_bytes, const pt_block *block) {
  pt_lock(PT_LOCK_POOL);
  count_lent(block->size_bytes);
  if (has_missed_before(size_bytes)) {
    pool.loop_bytes = larger(pool.loop_bytes, pool.lent_bytes + pt_free_blocks_bytes());
  }
  const int64_t peak_bytes = larger(pool.peak_bytes, pool.earlier_peak_bytes);
  const int64_t allowed_bytes = larger(peak_bytes + peak_bytes / SHARE_OVER_PEAK,
                                       larger(pool.loop_bytes, ALWAYS_ALLOWED_BYTES));
  unlock_and_release(pt_free_blocks_evict(allowed_bytes - pool.lent_bytes));
}

/* If the system refuses, the cache may be in the way, unless no cache could make the difference. */
static pt_status allocate_fresh(int64_t size_bytes, bool zeroed, pt_block *out_block) {
  const pt_status status = pt_system_allocate(size_bytes, zeroed, out_block);
  if (status == PT_OK || !pt_system_could_hold(size_bytes)) return status;
  pt_memory_trim_to(0);
  return pt_system_allocate(size_bytes, zeroed, out_block);
}

static pt_status allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                          pt_block *out_block) {
  (void)self;
  if (!is_cacheable(size_bytes)) return allocate_fresh(size_bytes, zeroed, out_block);
  const int64_t rounded_bytes = pt_free_blocks_round_up(size_bytes);
  if (!is_cacheable(rounded_bytes)) return allocate_fresh(rounded_bytes, zeroed, out_block);
  if (!(zeroed && size_bytes >= FRESH_ZEROS_BYTES) && reuse(rounded_bytes, out_block)) {
    if (zeroed) memset(out_block->data, 0, (size_t)size_bytes);
    return PT_OK;
  }
  PT_TRY(allocate_fresh(rounded_bytes, zeroed, out_block));
  make_room_for(size_bytes, out_block);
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
  pool.lent_bytes -= block->size_bytes;
  const int64_t cached_bytes = pt_free_blocks_bytes();
  unlock_and_release(cached_bytes > capacity ? pt_free_blocks_evict(capacity) : NULL);
  if (cached_bytes >= SWEPT_FROM_BYTES) pt_sweeper_start(pt_pool_sweep);
}

pt_allocator *pt_allocator_pool(void) {
  static pt_allocator allocator = {
      .name = "pool", .device = {PT_DEVICE_CPU, 0}, .allocate = allocate, .deallocate = deallocate};
  return &allocator;
}
