/* An OrtAllocator whose blocks are pytensor buffers, each charged to its model and claimed by its
 * run (room.h). ONNX Runtime calls it many times in a run, from its own threads too. */
#ifndef PYTENSOR_RUN_ORT_ALLOCATOR_H
#define PYTENSOR_RUN_ORT_ALLOCATOR_H

#include "run/internal.h"

/* OrtAllocator, as of version 18 of the API. */
typedef struct pt_ort_allocator {
  uint32_t version;
  void *(*allocate)(struct pt_ort_allocator *self, size_t size_bytes);
  void (*free)(struct pt_ort_allocator *self, void *data);
  const void *(*info)(const struct pt_ort_allocator *self);
  void *(*reserve)(struct pt_ort_allocator *self, size_t size_bytes);
} pt_ort_allocator;

/* `fallback` is the runtime's own allocator, and `throw_bad_alloc` may be NULL. Blocks are charged
 * to `weights` at first. NULL, with the error set, if there is no memory. */
PT_RUN_INTERNAL pt_ort_allocator *pt_ort_allocator_create(const char *name, pt_account *weights,
                                                          pt_ort_allocator *fallback,
                                                          void (*throw_bad_alloc)(void));
/* Call it once the session is gone. Results may still hold blocks. Accepts NULL. */
PT_RUN_INTERNAL void pt_ort_allocator_release(pt_ort_allocator *allocator);

/* Later blocks are charged to `runs`. `is_single_threaded` says that a run uses no thread but its
 * caller's. */
PT_RUN_INTERNAL void pt_ort_allocator_finish_loading(pt_ort_allocator *allocator, pt_account *runs,
                                                     bool is_single_threaded);

/* What its runs claim their memory from. */
PT_RUN_INTERNAL struct pt_room *pt_ort_allocator_room(pt_ort_allocator *allocator);

/* The block that starts at `data`, borrowed from the runtime; or NULL if it is not one of ours. */
PT_RUN_INTERNAL pt_buffer *pt_ort_allocator_find(pt_ort_allocator *allocator, const void *data);

#endif
