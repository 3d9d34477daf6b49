/* Aligned blocks straight from the system: small ones from the C heap, large ones as pages of their
 * own, which really go back when they are freed. */
#ifndef PYTENSOR_MEMORY_SYSTEM_H
#define PYTENSOR_MEMORY_SYSTEM_H

#include "base/platform.h"
#include "pytensor/allocator.h"

/* From this size on a block is mapped, where the system and the checkers allow. */
#define PT_MAPPED_BYTES ((int64_t)128 << 10)

/* A mapped block may be cut, or joined to another, at any multiple of the page size. */
static inline bool pt_system_is_mapped(const pt_block *block) {
  return block->tag == 0;
}

/* The block has exactly this size. */
pt_status pt_system_allocate(int64_t size_bytes, bool zeroed, pt_block *out_block);
void pt_system_deallocate(const pt_block *block);

/* False if the machine could never hold it. A system that overcommits would still grant the
 * addresses, and kill the process as it fills them. */
bool pt_system_could_hold(int64_t size_bytes);

#endif
