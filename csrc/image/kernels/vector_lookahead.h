/* How the vector kernels follow a pt_lookahead. */
#ifndef PYTENSOR_IMAGE_KERNELS_VECTOR_LOOKAHEAD_H
#define PYTENSOR_IMAGE_KERNELS_VECTOR_LOOKAHEAD_H

#include "image/kernels/vector_types.h"

VECTOR_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

VECTOR_INLINE uintptr_t for_outputs(intptr_t step, size_t count) {
  return (uintptr_t)(step * (intptr_t)count / PT_LOOKAHEAD_OUTPUTS);
}

VECTOR_INLINE void prefetch_destination(pt_lookahead *next, size_t count, size_t plane_count) {
  UNROLLED(c, plane_count) prefetch(next->dst + c * (uintptr_t)next->dst_channel_stride);
  next->dst += for_outputs(next->dst_step, count);
}

/* Prefetches what goes with `count` outputs, and moves on. Four seldom span a cache line. */
VECTOR_INLINE void look_ahead(pt_lookahead *next, size_t count, size_t plane_count) {
  UNROLLED(i, count / 4) prefetch(next->src + for_outputs(next->src_step, 4 * i));
  next->src += for_outputs(next->src_step, count);
  prefetch_destination(next, count, plane_count);
}

#endif
