/* What edits need of the paged allocator. */
#ifndef PYTENSOR_MEMORY_PAGED_H
#define PYTENSOR_MEMORY_PAGED_H

#include "memory/reservation.h"
#include "pytensor/paged.h"

/* The bytes must be inside the buffer. */
pt_stretch pt_stretch_of(const pt_buffer *buffer, int64_t offset_bytes, int64_t size_bytes);
bool pt_buffer_has_bytes(const pt_buffer *buffer, int64_t offset_bytes, int64_t size_bytes);

/* Counts the stretch's pages, if it is paged, and tells the ledger. Hold the reservations' lock. */
void pt_paged_count_stretch(pt_stretch stretch);

#endif
