#include "memory/system.h"

#include <inttypes.h>

#ifndef _WIN32
#include <sys/mman.h>
#include <unistd.h>
#endif

#include "base/fail.h"
#include "memory/allocator.h"
#include "memory/checker.h"
#include "memory/heap.h"
#include "memory/huge_pages.h"
#include "memory/machine.h"
#include "memory/size_class.h"

#define ON_ANY_MACHINE_BYTES (64 << 20)

/* A block's tag is the heap allocation that holds it, or 0 if it is mapped. */

static size_t distance_to_multiple(const void *address, size_t multiple) {
  return (0 - (uintptr_t)address) % multiple;
}

/* Not aligned_alloc: it has no zeroing form that leaves fresh pages alone, and Windows lacks it. */
static void *allocate_from_heap(int64_t size_bytes, bool zeroed, intptr_t *out_tag) {
  const size_t padded = (size_t)size_bytes + PT_ALIGNMENT_BYTES;
  char *start = zeroed ? pt_heap_allocate_zeroed(padded) : pt_heap_allocate(padded);
  if (!start) return NULL;
  const int64_t before = (int64_t)distance_to_multiple(start, PT_ALIGNMENT_BYTES);
  pt_checker_mark(start, before, PT_ACCESS_NONE);
  pt_checker_mark(start + before + size_bytes, PT_ALIGNMENT_BYTES - before, PT_ACCESS_NONE);
  *out_tag = (intptr_t)start;
  return start + before;
}

#ifdef _WIN32

int64_t pt_system_page_bytes(void) {
  return 4096;
}

/* The Windows heap gives large blocks pages of their own by itself. */
static void *map_pages(int64_t size_bytes) {
  (void)size_bytes;
  return NULL;
}

static void unmap_pages(void *start, int64_t size_bytes) {
  (void)start;
  (void)size_bytes;
}

#else

int64_t pt_system_page_bytes(void) {
  return sysconf(_SC_PAGESIZE);
}

static void unmap_pages(void *start, int64_t size_bytes) {
  if (size_bytes > 0) (void)munmap(start, (size_t)size_bytes);
}

/* A block that can hold a huge page starts on one. Its tail keeps small pages, so none is wasted.
 */
static void *map_pages(int64_t size_bytes) {
  const int64_t length = pt_round_up(size_bytes, pt_system_page_bytes());
  const int64_t slack = size_bytes >= PT_HUGE_PAGE_BYTES ? PT_HUGE_PAGE_BYTES : 0;
  char *start = pt_heap_fault_is_due()
                    ? MAP_FAILED
                    : mmap(NULL, (size_t)(length + slack), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  if (slack == 0) return start;
  const int64_t before = (int64_t)distance_to_multiple(start, PT_HUGE_PAGE_BYTES);
  unmap_pages(start, before);
  unmap_pages(start + before + length, slack - before);
#ifdef MADV_HUGEPAGE
  (void)madvise(start + before, (size_t)length, MADV_HUGEPAGE);
#endif
  return start + before;
}

#endif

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
  if (is_worth_mapping(size_bytes)) block.data = map_pages(size_bytes);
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
    unmap_pages(block->data, block->size_bytes);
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
