#include "memory/heap.h"

#include <stdlib.h>

#include "core/fail.h"

void *pt_heap_allocate(size_t size_bytes) {
  void *memory = malloc(size_bytes);
  if (!memory) pt_set_error("out of memory: the system refused %zu bytes", size_bytes);
  return memory;
}

void pt_heap_free(void *memory) {
  free(memory);
}
