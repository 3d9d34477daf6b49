/* A log of what happens in the ledger, for traces and profiles. With no recorder it costs nothing.
 */
#ifndef PYTENSOR_RECORDER_H
#define PYTENSOR_RECORDER_H

#include "pytensor/memory.h"

PT_BEGIN_DECLS

typedef enum pt_event_kind {
  PT_EVENT_ALLOCATE = 0, /* a root is made, by wrapping too */
  PT_EVENT_FREE = 1,
  PT_EVENT_COPY = 2,   /* `pt_memory_count_copy` */
  PT_EVENT_RECOUNT = 3 /* a paged root has grown by `size_bytes`, which may be negative */
} pt_event_kind;

typedef struct pt_event {
  size_t struct_size;
  const struct pt_event *next; /* or NULL */
  pt_event_kind kind;
  bool is_borrowed;
  pt_device device;
  int64_t time_ns;       /* on the clock of `pt_recorder_now_ns` */
  int64_t allocation_id; /* 0 for a copy */
  int64_t size_bytes;
  int64_t bytes_in_use; /* the totals of all devices, just after */
  int64_t bytes_borrowed;
  const char *allocator_name; /* NULL for a copy */
  const char *name;           /* the buffer's, or the copy's reason; or NULL */
  const char *origin;         /* or NULL */
} pt_event;

/* It has one owner, and one thread reads it at a time. */
typedef struct pt_recorder pt_recorder;

/* Starts recording into `capacity_bytes` of memory. Events that come while it is full are dropped,
 * so that a slow reader never holds up an allocation. The caller destroys it. */
PT_API pt_status pt_recorder_create(int64_t capacity_bytes, pt_recorder **out_recorder);
/* Accepts NULL. */
PT_API void pt_recorder_destroy(pt_recorder *recorder);

/* The events since the last call, oldest first, or NULL. They live until the next call. */
PT_API const pt_event *pt_recorder_take(pt_recorder *recorder);
PT_API int64_t pt_recorder_dropped_count(const pt_recorder *recorder);

/* A monotonic clock. */
PT_API int64_t pt_recorder_now_ns(void);

PT_END_DECLS

#endif
