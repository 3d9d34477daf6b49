/* The system's side of large blocks and paged buffers. Each range is of whole pages, inside one
 * reservation.
 *
 * Pages are *plain*, and read as zeros until they are written, or *frozen*: a private mapping of a
 * file in memory that has no descriptor, and so can never change. A function that returns false
 * has changed no contents. */
#ifndef PYTENSOR_MEMORY_PAGES_H
#define PYTENSOR_MEMORY_PAGES_H

#include "base/platform.h"

/* Zeroed pages for a block that will be filled, which may be released in parts; or NULL. */
char *pt_pages_map_block(int64_t size_bytes);
/* Plain pages, or NULL. */
char *pt_pages_reserve(int64_t size_bytes);
void pt_pages_release(char *start, int64_t size_bytes);

/* Gives plain pages back, so that they read as zeros again. */
bool pt_pages_discard(char *start, int64_t size_bytes);
/* The same for pages of any kind, which become one plain mapping. */
bool pt_pages_renew(char *start, int64_t size_bytes);

#if PT_CAN_MOVE_PAGES
/* How many mappings a process may have; 0 if the next two cannot work here. */
int64_t pt_pages_most_mappings(void);
/* Moves the contents to a new file, and maps that in their place. */
bool pt_pages_freeze(char *start, int64_t size_bytes);
/* `from` lies in one mapping, which `to` then has too. What was written there goes to `to`, and
 * `from` is left with what lies beneath: zeros, or the file. `to` must be all zeros. */
bool pt_pages_remap(char *to, char *from, int64_t size_bytes);
#else
#define pt_pages_most_mappings() INT64_C(0)
#define pt_pages_freeze(start, size_bytes) ((void)(start), (void)(size_bytes), false)
#define pt_pages_remap(to, from, size_bytes) ((void)(to), pt_pages_freeze(from, size_bytes))
#endif

typedef enum pt_page_state {
  PT_PAGE_UNWRITTEN,
  PT_PAGE_WRITTEN,
  PT_PAGE_RESIDENT, /* perhaps only read */
  PT_PAGE_UNKNOWN   /* perhaps swapped out. Reading it may take memory */
} pt_page_state;

enum { PT_MOST_INSPECTED_PAGES = 2048 };
void pt_pages_inspect(const char *start, int64_t page_count, uint8_t *out_states);

#endif
