/* The one way to the C heap, for the library's own records and scratch space, so that tests can
 * fail each allocation in turn. */
#ifndef PYTENSOR_MEMORY_HEAP_H
#define PYTENSOR_MEMORY_HEAP_H

#include <stdbool.h>
#include <stddef.h>

/* On failure it sets the error message and returns NULL: return PT_ERROR_OUT_OF_MEMORY. */
void *pt_heap_allocate(size_t size_bytes);
void *pt_heap_allocate_zeroed(size_t size_bytes);
void pt_heap_free(void *memory);

/* Every request to the system, for heap, pages or descriptors, first asks `refuse` if it is set. */
void pt_heap_inject_faults(bool (*refuse)(void));
bool pt_heap_fault_is_due(void);

#endif
