/* Aligned blocks straight from the system: small ones from the C heap, large ones as pages of their
 * own, which really go back when they are freed. */
#ifndef PYTENSOR_MEMORY_SYSTEM_H
#define PYTENSOR_MEMORY_SYSTEM_H

#include "pytensor/allocator.h"

/* The block has exactly this size. */
pt_status pt_system_allocate(int64_t size_bytes, bool zeroed, pt_block *out_block);
void pt_system_deallocate(const pt_block *block);

/* The machine's memory, or INT64_MAX if the system does not say. */
int64_t pt_system_memory_bytes(void);

#endif
