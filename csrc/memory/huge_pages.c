#include "memory/huge_pages.h"

#if PT_CAN_MOVE_PAGES

#include <errno.h>
#include <sys/mman.h>

#include "memory/heap.h"

/* Before Linux 6.17 a move fails if it spans two mappings, and by then its destination is unmapped.
 * Growing in place is refused for the same reason, with no harm done. */
static bool is_in_one_mapping(char *start) {
  const size_t size_bytes = PT_HUGE_PAGE_BYTES;
  if (mremap(start, size_bytes, 2 * size_bytes, 0) == MAP_FAILED) return errno == ENOMEM;
  (void)munmap(start + size_bytes, size_bytes);
  return true;
}

pt_move_outcome pt_huge_page_move(void *from, void *to) {
  if (!is_in_one_mapping(from)) return PT_NOT_MOVED;
  const size_t size_bytes = PT_HUGE_PAGE_BYTES;
  const bool is_moved = !pt_heap_fault_is_due() && mremap(from, size_bytes, size_bytes,
                                                          MREMAP_MAYMOVE | MREMAP_FIXED, to) == to;
  return is_moved ? PT_MOVED : PT_MOVE_LOST;
}

#else

pt_move_outcome pt_huge_page_move(void *from, void *to) {
  (void)from;
  (void)to;
  return PT_NOT_MOVED;
}

#endif
