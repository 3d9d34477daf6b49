/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#define _FILE_OFFSET_BITS 64
#include "memory/pages.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/platform.h"
#include "memory/checker.h"
#include "memory/heap.h"
#include "memory/huge_pages.h"
#include "memory/machine.h"
#include "memory/memfd.h"
#include "memory/size_class.h"

#ifndef MAP_NORESERVE
#define MAP_NORESERVE 0
#endif

/* Plain pages if there is no descriptor. It replaces what is at `start`, unless that is NULL. */
static char *map(char *start, int64_t size_bytes, int descriptor) {
  const int flags =
      MAP_PRIVATE | MAP_NORESERVE | (start ? MAP_FIXED : 0) | (descriptor < 0 ? MAP_ANONYMOUS : 0);
  start = mmap(start, (size_t)size_bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  if (start == MAP_FAILED) return NULL;
#ifdef MADV_NOHUGEPAGE
  (void)madvise(start, (size_t)size_bytes, MADV_NOHUGEPAGE); /* or one byte would take 2 MB */
#endif
  return start;
}

char *pt_pages_reserve(int64_t size_bytes) {
  return pt_heap_fault_is_due() ? NULL : map(NULL, size_bytes, -1);
}

void pt_pages_release(char *start, int64_t size_bytes) {
  if (size_bytes > 0) (void)munmap(start, (size_t)size_bytes);
}

/* A block that can hold a huge page starts on one. Its tail keeps small pages, so none is wasted.
 */
char *pt_pages_map_block(int64_t size_bytes) {
  const int64_t length = pt_round_up(size_bytes, pt_system_page_bytes());
  const int64_t slack = size_bytes >= PT_HUGE_PAGE_BYTES ? PT_HUGE_PAGE_BYTES : 0;
  char *start = pt_heap_fault_is_due()
                    ? MAP_FAILED
                    : mmap(NULL, (size_t)(length + slack), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return NULL;
  if (slack == 0) return start;
  const int64_t before = pt_distance_to_multiple(start, PT_HUGE_PAGE_BYTES);
  pt_pages_release(start, before);
  pt_pages_release(start + before + length, slack - before);
#ifdef MADV_HUGEPAGE
  (void)madvise(start + before, (size_t)length, MADV_HUGEPAGE);
#endif
  return start + before;
}

bool pt_pages_renew(char *start, int64_t size_bytes) {
  return !pt_heap_fault_is_due() && map(start, size_bytes, -1);
}

static void inspect_residence(const char *start, int64_t page_count, uint8_t *out_states) {
  const size_t size_bytes = (size_t)(page_count * pt_system_page_bytes());
  memset(out_states, 0, (size_t)page_count);
  (void)mincore((void *)start, size_bytes, (void *)out_states);
  for (int64_t page = 0; page < page_count; page++) {
    out_states[page] = out_states[page] & 1 ? PT_PAGE_RESIDENT : PT_PAGE_UNKNOWN;
  }
}

#if PT_CAN_MOVE_PAGES

/* The kernel's values. The first is MREMAP_DONTUNMAP, and the others are bits of its page map. */
enum {
  KEEP_OLD_MAPPING = 4,
  EXCLUSIVE_BIT = 56,
  FILE_BIT = 61,
  SWAPPED_BIT = 62,
  PRESENT_BIT = 63
};
enum { USUAL_MOST_MAPPINGS = 65530 };

static struct {
  bool has_page_map;
  bool discards;
  int64_t most_mappings;
} kernel;

static pt_page_state state_of(uint64_t entry) {
  if (entry >> SWAPPED_BIT & 1) return PT_PAGE_WRITTEN;
  if (!(entry >> PRESENT_BIT & 1) || entry >> FILE_BIT & 1) return PT_PAGE_UNWRITTEN;
  /* A page that others map too is the kernel's page of zeros, or was written before a fork. */
  return entry >> EXCLUSIVE_BIT & 1 ? PT_PAGE_WRITTEN : PT_PAGE_RESIDENT;
}

/* The map is opened each time, since a descriptor that was kept would show a child its parent. */
static bool read_page_map(const char *start, int64_t page_count, uint8_t *out_states) {
  uint64_t entries[PT_MOST_INSPECTED_PAGES];
  const int descriptor = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  const size_t size_bytes = (size_t)page_count * sizeof *entries;
  const off_t first = (off_t)((uintptr_t)start / (uintptr_t)pt_system_page_bytes());
  const bool was_read =
      pread(descriptor, entries, size_bytes, first * (off_t)sizeof *entries) == (ssize_t)size_bytes;
  (void)close(descriptor);
  for (int64_t page = 0; was_read && page < page_count; page++) {
    out_states[page] = (uint8_t)state_of(entries[page]);
  }
  return was_read;
}

static bool remap(char *to, char *from, int64_t size_bytes) {
  const int flags = MREMAP_MAYMOVE | MREMAP_FIXED | KEEP_OLD_MAPPING;
  if (mremap(from, (size_t)size_bytes, (size_t)size_bytes, flags, to) != MAP_FAILED) return true;
  (void)map(to, size_bytes, -1); /* some kernels unmap it before they refuse */
  return false;
}

static bool discards(char *page) {
  *(volatile char *)page = 1;
  (void)madvise(page, (size_t)pt_system_page_bytes(), MADV_DONTNEED);
  return *(volatile char *)page == 0;
}

/* An emulator or a sandbox may have a page map that is not this process's, ignore advice, or lose
 * track of the old mapping in a remap. So each is tried on two pages. Checkers lose track too. */
static void try_kernel(void) {
  const int64_t page_bytes = pt_system_page_bytes();
  char *pages = map(NULL, 2 * page_bytes, -1);
  if (!pages) return;
  const uint8_t expected[2] = {PT_PAGE_WRITTEN, PT_PAGE_UNWRITTEN};
  uint8_t states[2] = {expected[0], expected[1]}; /* a map that cannot be read now may be later */
  *(volatile char *)pages = 1;
  (void)read_page_map(pages, 2, states);
  kernel.has_page_map = memcmp(states, expected, sizeof states) == 0;
  kernel.discards = discards(pages);
  if (!pt_checker_is_active() && remap(pages + page_bytes, pages, page_bytes) &&
      mincore(pages, (size_t)page_bytes, states) == 0 && discards(pages)) {
    const int64_t most = pt_machine_read_figure("/proc/sys/vm/max_map_count", "", 1);
    kernel.most_mappings = most == INT64_MAX ? USUAL_MOST_MAPPINGS : most;
  }
  pt_pages_release(pages, 2 * page_bytes);
}

static void try_kernel_once(void) {
  static pt_once once = PT_ONCE_INIT;
  pt_call_once(&once, try_kernel);
}

bool pt_pages_discard(char *start, int64_t size_bytes) {
  try_kernel_once();
  if (!kernel.discards) return pt_pages_renew(start, size_bytes);
  return !pt_heap_fault_is_due() && madvise(start, (size_t)size_bytes, MADV_DONTNEED) == 0;
}

int64_t pt_pages_most_mappings(void) {
  try_kernel_once();
  return kernel.most_mappings;
}

bool pt_pages_freeze(char *start, int64_t size_bytes) {
  const int descriptor = pt_memfd_create_filled(start, size_bytes);
  if (descriptor < 0) return false;
  const bool is_frozen = !pt_heap_fault_is_due() && map(start, size_bytes, descriptor);
  (void)close(descriptor);
  return is_frozen;
}

bool pt_pages_remap(char *to, char *from, int64_t size_bytes) {
  return !pt_heap_fault_is_due() && remap(to, from, size_bytes);
}

void pt_pages_inspect(const char *start, int64_t page_count, uint8_t *out_states) {
  try_kernel_once();
  if (!kernel.has_page_map || pt_heap_fault_is_due() ||
      !read_page_map(start, page_count, out_states))
    inspect_residence(start, page_count, out_states);
}

#else

/* Only Linux promises that advice leaves zeros. */
bool pt_pages_discard(char *start, int64_t size_bytes) {
  return pt_pages_renew(start, size_bytes);
}

void pt_pages_inspect(const char *start, int64_t page_count, uint8_t *out_states) {
  inspect_residence(start, page_count, out_states);
}

#endif
