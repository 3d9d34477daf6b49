/* The one way to the C heap, for the library's own records and scratch space, so that tests can
 * fail each allocation in turn. */
#ifndef PYTENSOR_MEMORY_HEAP_H
#define PYTENSOR_MEMORY_HEAP_H

#include <stddef.h>

/* On failure it sets the error message and returns NULL: return PT_ERROR_OUT_OF_MEMORY. */
void *pt_heap_allocate(size_t size_bytes);
void pt_heap_free(void *memory);

#endif
