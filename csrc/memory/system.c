#include "memory/system.h"

#include <inttypes.h>

#include "base/fail.h"
#include "memory/allocator.h"
#include "memory/checker.h"
#include "memory/heap.h"
#include "memory/machine.h"
#include "memory/pages.h"
#include "memory/size_class.h"

#define ON_ANY_MACHINE_BYTES (64 << 20)

/* A block's tag is the heap allocation that holds it, or 0 if it is mapped. */

/* Not aligned_alloc: it has no zeroing form that leaves fresh pages alone, and Windows lacks it. */
static void *allocate_from_heap(int64_t size_bytes, bool zeroed, intptr_t *out_tag) {
  const size_t padded = (size_t)size_bytes + PT_ALIGNMENT_BYTES;
  char *start = zeroed ? pt_heap_allocate_zeroed(padded) : pt_heap_allocate(padded);
  if (!start) return NULL;
  const int64_t before = pt_distance_to_multiple(start, PT_ALIGNMENT_BYTES);
  pt_checker_mark(start, before, PT_ACCESS_NONE);
  pt_checker_mark(start + before + size_bytes, PT_ALIGNMENT_BYTES - before, PT_ACCESS_NONE);
  *out_tag = (intptr_t)start;
  return start + before;
}

/* Checkers follow only the heap. */
static bool is_worth_mapping(int64_t size_bytes) {
  return size_bytes >= PT_MAPPED_BYTES && !pt_checker_is_active();
}

bool pt_system_could_hold(int64_t size_bytes) {
  if (size_bytes < ON_ANY_MACHINE_BYTES) return true;
  return size_bytes <= PTRDIFF_MAX - (4 << 20) && size_bytes <= pt_machine_ceiling_bytes();
}

pt_status pt_system_allocate(int64_t size_bytes, bool zeroed, pt_block *out_block) {
  if (!pt_system_could_hold(size_bytes)) {
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                   "out of memory: %" PRId64 " bytes are more than this machine or container has",
                   size_bytes);
  }
  pt_block block = {.size_bytes = size_bytes};
  if (is_worth_mapping(size_bytes)) block.data = pt_pages_map_block(size_bytes);
  if (!block.data) block.data = allocate_from_heap(size_bytes, zeroed, &block.tag);
  if (!block.data) {
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY, "out of memory: the system refused %" PRId64 " bytes",
                   size_bytes);
  }
  *out_block = block;
  return PT_OK;
}

void pt_system_deallocate(const pt_block *block) {
  if (block->tag) {
    pt_heap_free((void *)block->tag);
  } else {
    pt_pages_release(block->data, block->size_bytes);
  }
}

static pt_status allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                          pt_block *out_block) {
  (void)self;
  return pt_system_allocate(size_bytes, zeroed, out_block);
}

static void deallocate(pt_allocator *self, const pt_block *block) {
  (void)self;
  pt_system_deallocate(block);
}

pt_allocator *pt_allocator_system(void) {
  static pt_allocator allocator = {.name = "system",
                                   .device = {PT_DEVICE_CPU, 0},
                                   .allocate = allocate,
                                   .deallocate = deallocate};
  return &allocator;
}
