/* Memory that costs what is written to it, not its size: for state with a large capacity.
 *
 * A paged buffer starts as zeros. A page is *in use* from when it is written until it is cleared,
 * even if it is swapped out meanwhile. The ledger and the limits count only those pages, and a
 * shared one once. That count is a description's `allocated_bytes`. After a `fork`, each process
 * has its own contents. */
#ifndef PYTENSOR_PAGED_H
#define PYTENSOR_PAGED_H

#include "pytensor/buffer.h"

PT_BEGIN_DECLS

/* Borrowed, like the other built-in allocators. A buffer may be larger than the machine's memory,
 * and starts on a page. */
PT_API pt_allocator *pt_allocator_paged(void);

/* The ledger cannot see a write, so this brings it up to date for one buffer, or for all if
 * `buffer` is NULL. It may pass a limit, which then refuses the next allocation. It ignores a
 * buffer that is not paged, and other threads may be writing meanwhile. */
PT_API void pt_paged_count(pt_buffer *buffer);

/* The same for bytes that may just have been written, and cheap enough to follow every step: unless
 * a limit applies, it counts only once a second. Accepts NULL. */
PT_API void pt_paged_note_writes(pt_buffer *buffer, int64_t offset_bytes, int64_t size_bytes);

typedef enum pt_page_edit_kind {
  PT_PAGES_CLEAR = 0, /* `to` becomes zeros, and its whole pages go back */
  PT_PAGES_COPY = 1,  /* `to` becomes what `from` is. Only the pages in use are copied */
  PT_PAGES_SHARE = 2, /* the same, but each page is stored once until either side writes it */
  PT_PAGES_MOVE = 3   /* the same, but `from` gives up its pages and becomes zeros */
} pt_page_edit_kind;

/* Either buffer may be any on the host. Pages are shared or moved on Linux 5.13 and later, within
 * one paged buffer, between offsets that are a whole number of pages apart. Otherwise they are
 * copied, as they are when the process is short of mappings or descriptors. */
typedef struct pt_page_edit {
  pt_page_edit_kind kind;
  int64_t size_bytes;
  pt_buffer *to;
  int64_t to_offset_bytes;
  pt_buffer *from; /* not read for a clear */
  int64_t from_offset_bytes;
} pt_page_edit;

/* Makes all the edits in order, or none. Other threads may use the buffers' other bytes meanwhile.
 * PT_ERROR_OUT_OF_MEMORY if their copies would pass a limit, which clears and moves never do. */
PT_API pt_status pt_paged_edit(size_t count, const pt_page_edit *edits);

PT_END_DECLS

#endif
