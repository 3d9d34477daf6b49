/* The memory is a chain of spans in address order, so that a freed one finds its neighbours at
 * once. Free spans are also listed by size class, so that finding one does not depend on how many
 * there are, until the arena is so full that only the request's own class is left to search. */
#include "pytensor/arena.h"

#include <inttypes.h>
#include <string.h>

#include "base/fail.h"
#include "memory/allocator.h"
#include "memory/checker.h"
#include "memory/device.h"
#include "memory/heap.h"
#include "memory/locks.h"
#include "memory/size_class.h"

typedef struct span {
  char *start;
  int64_t size_bytes;
  bool is_free;
  struct span *below;
  struct span *above;
  struct span *next_free;
  struct span **free_link; /* what points to this span in its free list */
} span;

typedef struct arena_state {
  pt_allocator base;
  pt_release_fn release;
  void *release_context;
  span *lowest;
  int64_t capacity_bytes;
  int64_t free_bytes;
  span *free_lists[PT_CLASS_COUNT];
  char name[];
} arena_state;

static void mark(const arena_state *arena, const span *range, pt_access access) {
  if (arena->base.device.kind != PT_DEVICE_CPU) return;
  pt_checker_mark(range->start, range->size_bytes, access);
}

static void list_as_free(arena_state *arena, span *range) {
  span **head = &arena->free_lists[pt_size_class(range->size_bytes)];
  range->is_free = true;
  range->next_free = *head;
  range->free_link = head;
  if (*head) (*head)->free_link = &range->next_free;
  *head = range;
  arena->free_bytes += range->size_bytes;
}

static void unlist(arena_state *arena, span *range) {
  range->is_free = false;
  *range->free_link = range->next_free;
  if (range->next_free) range->next_free->free_link = range->free_link;
  arena->free_bytes -= range->size_bytes;
}

static span *find_free(const arena_state *arena, int64_t size_bytes) {
  const int own_class = pt_size_class(size_bytes);
  for (int i = own_class; i < PT_CLASS_COUNT; i++) {
    span *first = arena->free_lists[i];
    if (first && first->size_bytes >= size_bytes) return first;
  }
  span *candidate = arena->free_lists[own_class];
  while (candidate && candidate->size_bytes < size_bytes) candidate = candidate->next_free;
  return candidate;
}

static int64_t largest_free_bytes(const arena_state *arena) {
  int top = PT_CLASS_COUNT - 1;
  while (top > 0 && !arena->free_lists[top]) top--;
  int64_t largest = 0;
  for (const span *range = arena->free_lists[top]; range; range = range->next_free) {
    if (range->size_bytes > largest) largest = range->size_bytes;
  }
  return largest;
}

/* Cuts `lower` down to `size_bytes`; the rest becomes the free span `upper`. */
static void split(arena_state *arena, span *lower, int64_t size_bytes, span *upper) {
  *upper = (span){.start = lower->start + size_bytes,
                  .size_bytes = lower->size_bytes - size_bytes,
                  .below = lower,
                  .above = lower->above};
  if (lower->above) lower->above->below = upper;
  lower->above = upper;
  lower->size_bytes = size_bytes;
  list_as_free(arena, upper);
}

static void absorb_above(span *lower) {
  span *upper = lower->above;
  lower->size_bytes += upper->size_bytes;
  lower->above = upper->above;
  if (upper->above) upper->above->below = lower;
  pt_heap_free(upper);
}

static pt_status allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                          pt_block *out_block) {
  arena_state *arena = (arena_state *)self;
  const int64_t needed_bytes = pt_round_up(size_bytes, PT_ALIGNMENT_BYTES);
  span *rest = pt_heap_allocate(sizeof *rest);
  if (!rest) return PT_ERROR_OUT_OF_MEMORY;

  pt_lock(PT_LOCK_ARENAS);
  span *found = find_free(arena, needed_bytes);
  if (found) {
    unlist(arena, found);
    if (found->size_bytes > needed_bytes) {
      split(arena, found, needed_bytes, rest);
      rest = NULL;
    }
  } else {
    pt_set_error("out of memory: arena '%s' has no room for %" PRId64 " bytes, which take %" PRId64
                 ". Of its %" PRId64 " bytes %" PRId64 " are free, at most %" PRId64
                 " in one piece.",
                 self->name, size_bytes - PT_SPARE_BYTES, needed_bytes, arena->capacity_bytes,
                 arena->free_bytes, largest_free_bytes(arena));
  }
  pt_unlock(PT_LOCK_ARENAS);
  pt_heap_free(rest);
  if (!found) return PT_ERROR_OUT_OF_MEMORY;

  mark(arena, found, PT_ACCESS_UNINITIALISED);
  if (zeroed) memset(found->start, 0, (size_t)size_bytes);
  *out_block = (pt_block){found->start, needed_bytes, (intptr_t)found};
  return PT_OK;
}

static void deallocate(pt_allocator *self, const pt_block *block) {
  arena_state *arena = (arena_state *)self;
  span *freed = (span *)block->tag;
  mark(arena, freed, PT_ACCESS_NONE);
  pt_lock(PT_LOCK_ARENAS);
  if (freed->above && freed->above->is_free) {
    unlist(arena, freed->above);
    absorb_above(freed);
  }
  if (freed->below && freed->below->is_free) {
    freed = freed->below;
    unlist(arena, freed);
    absorb_above(freed);
  }
  list_as_free(arena, freed);
  pt_unlock(PT_LOCK_ARENAS);
}

/* With no buffer left, the lowest span is the only one. */
static void destroy(pt_allocator *self) {
  arena_state *arena = (arena_state *)self;
  mark(arena, arena->lowest, PT_ACCESS_FULL);
  if (arena->release) arena->release(arena->release_context);
  pt_heap_free(arena->lowest);
  pt_heap_free(arena);
}

static pt_status find_aligned_part(char *data, int64_t size_bytes, span *out_span) {
  const int64_t skipped = pt_distance_to_multiple(data, PT_ALIGNMENT_BYTES);
  const int64_t least_bytes = skipped + PT_ALIGNMENT_BYTES + PT_SPARE_BYTES;
  if (size_bytes < least_bytes) {
    return PT_FAIL(PT_ERROR_CAPACITY,
                   "an arena needs at least %" PRId64 " bytes to hold anything, got %" PRId64,
                   least_bytes, size_bytes);
  }
  if (size_bytes > PT_MAX_BLOCK_BYTES || (uint64_t)size_bytes > UINTPTR_MAX - (uintptr_t)data) {
    return PT_FAIL(PT_ERROR_CAPACITY, "no machine has an arena of %" PRId64 " bytes at %p",
                   size_bytes, (void *)data);
  }
  PT_REQUIRE(data);
  *out_span =
      (span){.start = data + skipped, .size_bytes = (size_bytes - skipped) & -PT_ALIGNMENT_BYTES};
  return PT_OK;
}

pt_status pt_arena_create(void *data, int64_t size_bytes, const pt_arena_options *options,
                          pt_allocator **out_arena) {
  PT_REQUIRE(out_arena);
  *out_arena = NULL;
  pt_arena_options given;
  PT_TRY(pt_read_sized(options, "pt_arena_options", sizeof given, &given));
  PT_TRY(pt_device_resolve(&given.device));
  if (given.device.kind == PT_DEVICE_OPENCL) {
    return PT_FAIL(PT_ERROR_TARGET, "an arena needs an address, and OpenCL memory has none");
  }
  span usable;
  PT_TRY(find_aligned_part(data, size_bytes, &usable));

  const char *name = given.name ? given.name : "arena";
  const size_t name_size = strlen(name) + 1;
  arena_state *arena = pt_heap_allocate_zeroed(sizeof *arena + name_size);
  span *whole = arena ? pt_heap_allocate(sizeof *whole) : NULL;
  if (!whole) {
    pt_heap_free(arena);
    return PT_ERROR_OUT_OF_MEMORY;
  }
  memcpy(arena->name, name, name_size);
  arena->base = (pt_allocator){.name = arena->name,
                               .device = given.device,
                               .allocate = allocate,
                               .deallocate = deallocate,
                               .destroy = destroy,
                               .references = 1};
  arena->release = given.release;
  arena->release_context = given.release_context;
  arena->capacity_bytes = usable.size_bytes;
  arena->lowest = whole;
  *whole = usable;
  list_as_free(arena, whole);
  mark(arena, whole, PT_ACCESS_NONE);
  *out_arena = &arena->base;
  return PT_OK;
}

pt_status pt_arena_get_stats(const pt_allocator *arena, pt_arena_stats *out_stats) {
  PT_REQUIRE(arena);
  PT_REQUIRE(out_stats);
  if (arena->allocate != allocate) {
    return PT_FAIL(PT_ERROR_ARGUMENT, "allocator '%s' is not an arena", arena->name);
  }
  const arena_state *state = (const arena_state *)arena;
  pt_lock(PT_LOCK_ARENAS);
  const pt_arena_stats stats = {sizeof stats, state->capacity_bytes, state->free_bytes,
                                largest_free_bytes(state)};
  pt_unlock(PT_LOCK_ARENAS);
  return pt_write_sized(&stats, sizeof stats, "pt_arena_stats", out_stats);
}
