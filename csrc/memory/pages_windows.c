#include "memory/pages.h"

#define WIN32_LEAN_AND_MEAN
#include <string.h>
#include <windows.h>

#include "base/platform.h"
#include "memory/heap.h"

/* The Windows heap gives large blocks pages of their own by itself. */
char *pt_pages_map_block(int64_t size_bytes) {
  (void)size_bytes;
  return NULL;
}

/* Committing only promises the memory. A page becomes resident when it is touched. */
char *pt_pages_reserve(int64_t size_bytes) {
  if (pt_heap_fault_is_due()) return NULL;
  return VirtualAlloc(NULL, (SIZE_T)size_bytes, MEM_RESERVE | MEM_COMMIT | MEM_WRITE_WATCH,
                      PAGE_READWRITE);
}

void pt_pages_release(char *start, int64_t size_bytes) {
  (void)size_bytes;
  (void)VirtualFree(start, 0, MEM_RELEASE);
}

bool pt_pages_discard(char *start, int64_t size_bytes) {
  if (pt_heap_fault_is_due() || !VirtualFree(start, (SIZE_T)size_bytes, MEM_DECOMMIT)) return false;
  /* This fails only if another process has taken the promise that was just given up. The pages
   * cannot be left without one. */
  while (!VirtualAlloc(start, (SIZE_T)size_bytes, MEM_COMMIT, PAGE_READWRITE)) pt_sleep_briefly();
  (void)ResetWriteWatch(start, (SIZE_T)size_bytes);
  return true;
}

bool pt_pages_renew(char *start, int64_t size_bytes) {
  return pt_pages_discard(start, size_bytes);
}

void pt_pages_inspect(const char *start, int64_t page_count, uint8_t *out_states) {
  void *written[PT_MOST_INSPECTED_PAGES];
  ULONG_PTR written_count = PT_MOST_INSPECTED_PAGES;
  DWORD page_bytes = 0;
  const SIZE_T size_bytes = (SIZE_T)(page_count * pt_system_page_bytes());
  const bool is_known =
      !pt_heap_fault_is_due() &&
      GetWriteWatch(0, (void *)start, size_bytes, written, &written_count, &page_bytes) == 0;
  memset(out_states, is_known ? PT_PAGE_UNWRITTEN : PT_PAGE_UNKNOWN, (size_t)page_count);
  for (ULONG_PTR i = 0; is_known && i < written_count; i++) {
    out_states[((char *)written[i] - start) / (ptrdiff_t)page_bytes] = PT_PAGE_WRITTEN;
  }
}
