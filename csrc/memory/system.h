/* Aligned blocks straight from the system: small ones from the C heap, large ones as pages of their
 * own, which really go back when they are freed. */
#ifndef PYTENSOR_MEMORY_SYSTEM_H
#define PYTENSOR_MEMORY_SYSTEM_H

#include "pytensor/allocator.h"

/* The block has exactly this size. */
pt_status pt_system_allocate(int64_t size_bytes, bool zeroed, pt_block *out_block);
void pt_system_deallocate(const pt_block *block);

/* False if the machine could never hold it. A system that overcommits would still grant the
 * addresses, and kill the process as it fills them. */
bool pt_system_could_hold(int64_t size_bytes);

#endif
