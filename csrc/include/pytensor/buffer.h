/* Root buffers: reference-counted memory that the ledger knows about.
 *
 * A reference on a buffer keeps its memory alive and gives no view of it, so work that outlives a
 * tensor (a device queue, a callback) holds one of these. */
#ifndef PYTENSOR_BUFFER_H
#define PYTENSOR_BUFFER_H

#include "pytensor/allocator.h"

PT_BEGIN_DECLS

typedef struct pt_buffer pt_buffer;
typedef struct pt_account pt_account;

/* Runs once, on the thread that drops the last reference, with no pytensor lock held. */
typedef void (*pt_release_fn)(void *context);

typedef struct pt_buffer_options {
  size_t struct_size;
  pt_allocator *allocator; /* NULL is the pool */
  const char *name;        /* what the memory is for */
  const char *origin;      /* where it was asked for, as "path:line" */
  bool zeroed;             /* host memory only */
  pt_account *account;     /* who is charged for it, or NULL */
  bool ignores_limits;     /* it is granted past the process's limit and the account's */
} pt_buffer_options;

typedef struct pt_wrap_options {
  size_t struct_size;
  pt_release_fn release;
  void *release_context;
  pt_device device;
  const char *name;
  const char *origin;
  const char *allocator_name; /* who really allocated it; NULL is "borrowed" */
  /* The memory was allocated on pytensor's behalf, so it counts as in use and against the limit,
   * where other wrapped memory counts as borrowed. */
  bool owned;
} pt_wrap_options;

typedef struct pt_allocation_description {
  size_t struct_size;
  int64_t requested_bytes;
  int64_t allocated_bytes; /* of a paged buffer, the pages in use */
  int64_t allocation_id;   /* from 1, never reused */
  const char *allocator_name;
  const char *name;   /* or NULL */
  const char *origin; /* or NULL */
  void *ptr;
  pt_device device;
  int64_t reference_count; /* tensors, exports and direct references, in this process */
  bool has_single_reference;
  bool is_borrowed;
  int64_t account_id; /* 0 if it is charged to none */
} pt_allocation_description;

/* New memory, aligned to PT_ALIGNMENT_BYTES and followed by PT_SPARE_BYTES. The caller releases the
 * buffer, which holds a reference of its own on the allocator. */
PT_API pt_status pt_buffer_allocate(int64_t size_bytes, const pt_buffer_options *options,
                                    pt_buffer **out_buffer);

/* Foreign memory, which must stay where it is until `release` runs. On failure `release` is not
 * called and the memory is still the caller's. The caller releases the buffer. */
PT_API pt_status pt_buffer_wrap(void *data, int64_t size_bytes, const pt_wrap_options *options,
                                pt_buffer **out_buffer);

PT_API void pt_buffer_retain(pt_buffer *buffer);
/* A chain of buffers whose callbacks release one another unwinds without recursion. */
PT_API void pt_buffer_release(pt_buffer *buffer);

/* The first byte's address, or the device's handle. It is valid while the buffer is held. */
PT_API void *pt_buffer_data(const pt_buffer *buffer);
PT_API int64_t pt_buffer_size_bytes(const pt_buffer *buffer);
PT_API pt_device pt_buffer_device(const pt_buffer *buffer);

/* The `release_context` of a buffer that was wrapped with this `release`, else NULL: how a lender
 * recognises its own memory. Accepts NULL. */
PT_API void *pt_buffer_release_context(const pt_buffer *buffer, pt_release_fn release);

/* Set `struct_size` first. The strings are borrowed from the buffer. */
PT_API pt_status pt_buffer_describe(const pt_buffer *buffer,
                                    pt_allocation_description *out_description);

/* How far past its end the buffer may be read: PT_SPARE_BYTES, or 0 for wrapped memory or NULL. */
PT_API int64_t pt_buffer_spare_bytes(const pt_buffer *buffer);

/* Under valgrind and ASan the spare bytes are poisoned, so that an overrun shows. Put these around
 * a call that is known to read them. They nest, and do nothing without a checker or a buffer. */
PT_API void pt_buffer_open_spare(pt_buffer *buffer);
PT_API void pt_buffer_close_spare(pt_buffer *buffer);

PT_END_DECLS

#endif
