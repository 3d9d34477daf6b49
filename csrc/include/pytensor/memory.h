/* The ledger: every live root buffer of the process, and the totals. */
#ifndef PYTENSOR_MEMORY_H
#define PYTENSOR_MEMORY_H

#include "pytensor/buffer.h"

PT_BEGIN_DECLS

/* Sizes are as requested, of memory that pytensor allocated, unless a field says otherwise. A
 * paged buffer counts for its pages in use. */
typedef struct pt_memory_stats {
  size_t struct_size;
  int64_t num_allocs; /* allocations so far, freed ones included */
  int64_t bytes_in_use;
  int64_t peak_bytes_in_use;
  int64_t largest_alloc_size;
  int64_t bytes_limit;    /* -1 if there is none */
  int64_t bytes_cached;   /* freed, and kept by the pool */
  int64_t bytes_borrowed; /* wrapped foreign memory */
  int64_t bytes_copied;   /* implicit copies so far */
} pt_memory_stats;

/* The totals of one device, or of all if `device` is NULL. Set `struct_size` first. */
PT_API pt_status pt_memory_get_stats(const pt_device *device, pt_memory_stats *out_stats);

/* Restarts every peak from what is in use now. */
PT_API void pt_memory_reset_peak(void);

/* Makes an allocation that would take `bytes_in_use` past the limit fail. Negative is no limit. */
PT_API void pt_memory_set_limit(int64_t limit_bytes);

/* Gives the pool's cached blocks back to the system. */
PT_API void pt_memory_trim(void);
/* The same, the longest unused first, until at most this much is cached. */
PT_API void pt_memory_trim_to(int64_t keep_bytes);

/* Adds a copy that nobody asked for to the `bytes_copied` of its destination. `reason` is shown in
 * traces. */
PT_API void pt_memory_count_copy(pt_device device, int64_t size_bytes, const char *reason);

/* The last allocation id given out: every later buffer has a higher one. */
PT_API int64_t pt_memory_mark(void);

/* The descriptions of the buffers that were live at one moment. It holds none of them. */
typedef struct pt_census pt_census;

/* Lists the buffers made after `since_mark` (0 for all), oldest first. The caller destroys it. */
PT_API pt_status pt_census_take(int64_t since_mark, pt_census **out_census);
PT_API int64_t pt_census_count(const pt_census *census);
/* Borrowed from the census; NULL if `index` is out of range. */
PT_API const pt_allocation_description *pt_census_at(const pt_census *census, int64_t index);
/* A census has one owner. Accepts NULL. */
PT_API void pt_census_destroy(pt_census *census);

PT_END_DECLS

#endif
