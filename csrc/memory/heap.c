#include "memory/heap.h"

#include <errno.h>
#include <stdlib.h>

#include "base/fail.h"

static bool (*refuse_request)(void);

void pt_heap_inject_faults(bool (*refuse)(void)) {
  refuse_request = refuse;
}

bool pt_heap_fault_is_due(void) {
  if (!refuse_request || !refuse_request()) return false;
  errno = ENOMEM;
  return true;
}

static void *checked(void *memory, size_t size_bytes) {
  if (!memory) pt_set_error("out of memory: the system refused %zu bytes", size_bytes);
  return memory;
}

void *pt_heap_allocate(size_t size_bytes) {
  return checked(pt_heap_fault_is_due() ? NULL : malloc(size_bytes), size_bytes);
}

void *pt_heap_allocate_zeroed(size_t size_bytes) {
  return checked(pt_heap_fault_is_due() ? NULL : calloc(1, size_bytes), size_bytes);
}

void pt_heap_free(void *memory) {
  free(memory);
}
