/* What the caller's language does for a run. A C program has no host. */
#ifndef PYTENSOR_RUN_HOST_H
#define PYTENSOR_RUN_HOST_H

#include "run/internal.h"

typedef struct pt_host {
  /* Around each stretch of waiting. Python lets its other threads run, and then handles signals. */
  void (*before_sleep)(void *context);
  pt_status (*after_sleep)(void *context);
  /* As pt_tensor_copy with no options, but either side may be on a device. */
  pt_status (*copy)(void *context, pt_tensor *dst, pt_tensor *src);
  /* Returns once the work that a device has queued on this memory is done. */
  pt_status (*wait_for_device)(void *context, pt_tensor *memory);
  /* A new tensor of this shape, in the raw bytes that the output at `place` was given. */
  pt_status (*shape_bytes)(void *context, size_t place, int32_t rank, const int64_t *shape,
                           pt_tensor **out_memory);
} pt_host;

#endif
