/* Memory that processes share. It goes when its last holder does, even one that is killed.
 *
 * Each root is a sealed memfd, and keeps one descriptor open. That needs Linux: elsewhere,
 * allocating and mapping fail with PT_ERROR_STATE. */
#ifndef PYTENSOR_SHARED_H
#define PYTENSOR_SHARED_H

#include "pytensor/buffer.h"

PT_BEGIN_DECLS

/* Borrowed, like the other built-in allocators. It sets every page aside at once, so a machine that
 * is full, or a process with no descriptor left, gives PT_ERROR_OUT_OF_MEMORY and never a SIGBUS
 * later. */
PT_API pt_allocator *pt_allocator_shared(void);

/* The descriptor to send to another process, borrowed from the buffer; -1 if it is not shared. */
PT_API int pt_shared_descriptor(const pt_buffer *buffer);

typedef struct pt_shared_options {
  size_t struct_size;
  const char *name;
  const char *origin;
} pt_shared_options;

/* The buffer behind a descriptor that was received, which stays the caller's to close. If this
 * process has that memory already, this is its root. A new root counts as borrowed. Either way the
 * caller releases the buffer. */
PT_API pt_status pt_shared_map(int descriptor, const pt_shared_options *options,
                               pt_buffer **out_buffer);

PT_END_DECLS

#endif
