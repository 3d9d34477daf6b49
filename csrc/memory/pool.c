/* Freed blocks wait in a list per size class, the most recent first, since that one is still in the
 * CPU's cache. Two bounds keep resident memory flat: the cache has a fixed capacity, and the pool
 * does not grow past twice the most that it has had to lend at once. */
#include "memory/pool.h"

#include <string.h>

#include "base/fail.h"
#include "memory/allocator.h"
#include "memory/checker.h"
#include "memory/locks.h"
#include "memory/machine.h"
#include "memory/size_class.h"
#include "memory/system.h"
#include "pytensor/memory.h"

#define MIB ((int64_t)1 << 20)
#define MAX_CAPACITY_BYTES (512 * MIB)
#define SHARE_OF_MACHINE 16
#define GROWTH_ALLOWANCE_BYTES (16 * MIB)
/* From here on, a warm block of up to twice the size is better than faulting in new pages. */
#define LARGE_BYTES (MIB / 8)
/* From here on, zeros are often left mostly untouched, and fresh pages then cost nothing. */
#define FRESH_ZEROS_BYTES (32 * MIB)

enum { BY_CLASS, BY_AGE, LIST_KINDS };

/* Lives in the first bytes of the block that it describes. */
typedef struct cached_block {
  struct {
    struct cached_block *newer;
    struct cached_block *older;
  } links[LIST_KINDS];
  pt_block block;
} cached_block;

_Static_assert(sizeof(cached_block) <= PT_ALIGNMENT_BYTES, "it must fit the smallest class");

typedef struct block_list {
  cached_block *newest;
  cached_block *oldest;
} block_list;

static struct {
  block_list classes[PT_CLASS_COUNT];
  block_list all;
  int64_t cached_bytes;
  int64_t lent_bytes;
  int64_t peak_lent_bytes;
} pool;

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

static void push(block_list *list, int kind, cached_block *entry) {
  entry->links[kind].newer = NULL;
  entry->links[kind].older = list->newest;
  *(list->newest ? &list->newest->links[kind].newer : &list->oldest) = entry;
  list->newest = entry;
}

static void unlink_from(block_list *list, int kind, const cached_block *entry) {
  cached_block *newer = entry->links[kind].newer;
  cached_block *older = entry->links[kind].older;
  *(newer ? &newer->links[kind].older : &list->newest) = older;
  *(older ? &older->links[kind].newer : &list->oldest) = newer;
}

static pt_block take(const cached_block *entry) {
  unlink_from(&pool.classes[pt_size_class(entry->block.size_bytes)], BY_CLASS, entry);
  unlink_from(&pool.all, BY_AGE, entry);
  pool.cached_bytes -= entry->block.size_bytes;
  return entry->block;
}

/* Called with the lock, which it gives up: the system is not called while others wait. */
static void shrink_and_unlock(int64_t keep_bytes) {
  cached_block *evicted = NULL;
  while (pool.all.oldest && pool.cached_bytes > keep_bytes) {
    cached_block *entry = pool.all.oldest;
    (void)take(entry);
    entry->links[BY_AGE].older = evicted;
    evicted = entry;
  }
  pt_unlock(PT_LOCK_POOL);
  while (evicted) {
    const pt_block block = evicted->block;
    evicted = evicted->links[BY_AGE].older;
    pt_system_deallocate(&block);
  }
}

void pt_pool_shrink(int64_t keep_bytes) {
  pt_lock(PT_LOCK_POOL);
  shrink_and_unlock(keep_bytes);
}

void pt_memory_trim(void) {
  pt_lock(PT_LOCK_POOL);
  pool.peak_lent_bytes = pool.lent_bytes;
  shrink_and_unlock(0);
}

int64_t pt_pool_cached_bytes(void) {
  pt_lock(PT_LOCK_POOL);
  const int64_t cached_bytes = pool.cached_bytes;
  pt_unlock(PT_LOCK_POOL);
  return cached_bytes;
}

static void count_lent(int64_t size_bytes) {
  pool.lent_bytes += size_bytes;
  if (pool.lent_bytes > pool.peak_lent_bytes) pool.peak_lent_bytes = pool.lent_bytes;
}

static bool reuse(int64_t size_bytes, pt_block *out_block) {
  const int first = pt_size_class(size_bytes);
  const int last = first + (size_bytes >= LARGE_BYTES ? PT_CLASSES_PER_DOUBLING : 0);
  const cached_block *entry = NULL;
  pt_lock(PT_LOCK_POOL);
  for (int i = first; i <= last && !entry; i++) entry = pool.classes[i].newest;
  if (entry) {
    *out_block = take(entry);
    count_lent(out_block->size_bytes);
  }
  pt_unlock(PT_LOCK_POOL);
  return entry != NULL;
}

/* If the system refuses, the cache may be in the way, unless no cache could make the difference. */
static pt_status allocate_fresh(int64_t size_bytes, bool zeroed, pt_block *out_block) {
  const pt_status status = pt_system_allocate(size_bytes, zeroed, out_block);
  if (status == PT_OK || !pt_system_could_hold(size_bytes)) return status;
  pt_pool_shrink(0);
  return pt_system_allocate(size_bytes, zeroed, out_block);
}

static pt_status allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                          pt_block *out_block) {
  (void)self;
  if (!is_cacheable(size_bytes)) return allocate_fresh(size_bytes, zeroed, out_block);
  if (!(zeroed && size_bytes >= FRESH_ZEROS_BYTES) && reuse(size_bytes, out_block)) {
    if (zeroed) memset(out_block->data, 0, (size_t)size_bytes);
    return PT_OK;
  }
  const int64_t class_bytes = pt_class_size_bytes(pt_size_class(size_bytes));
  PT_TRY(allocate_fresh(class_bytes, zeroed, out_block));
  if (is_cacheable(class_bytes)) {
    pt_lock(PT_LOCK_POOL);
    count_lent(class_bytes);
    shrink_and_unlock(2 * pool.peak_lent_bytes + GROWTH_ALLOWANCE_BYTES - pool.lent_bytes);
  }
  return PT_OK;
}

static void deallocate(pt_allocator *self, const pt_block *block) {
  (void)self;
  if (!is_cacheable(block->size_bytes)) {
    pt_system_deallocate(block);
    return;
  }
  cached_block *entry = block->data;
  entry->block = *block;
  const int64_t capacity = capacity_bytes();
  pt_lock(PT_LOCK_POOL);
  push(&pool.classes[pt_size_class(block->size_bytes)], BY_CLASS, entry);
  push(&pool.all, BY_AGE, entry);
  pool.cached_bytes += block->size_bytes;
  pool.lent_bytes -= block->size_bytes;
  shrink_and_unlock(capacity);
}

pt_allocator *pt_allocator_pool(void) {
  static pt_allocator allocator = {
      .name = "pool", .device = {PT_DEVICE_CPU, 0}, .allocate = allocate, .deallocate = deallocate};
  return &allocator;
}
