/* What the allocators and the census need of a buffer, beyond the public functions. */
#ifndef PYTENSOR_MEMORY_BUFFER_H
#define PYTENSOR_MEMORY_BUFFER_H

#include "memory/record.h"

/* The buffer of a block that another process allocated. On failure the block is still the
 * caller's. The allocator's `attach` is not called. */
pt_status pt_buffer_borrow_block(pt_allocator *allocator, const pt_block *block, const char *name,
                                 const char *origin, pt_buffer **out_buffer);

/* For a table that holds no reference: fails if the last one has just gone. */
bool pt_buffer_try_retain(pt_buffer *buffer);

/* Hold PT_LOCK_LEDGER. */
pt_allocation_description pt_buffer_description(const pt_buffer *buffer);

#endif
