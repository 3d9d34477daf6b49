/* The vector shuffle and gather, on registers of LANE_COUNT independent 16-byte lanes.
 *
 * The including file provides the type `lanes`, and:
 *   load_starts, store_starts the first 4, 8 or 16 bytes of the first lane and of the last
 *   pick_bytes                looks bytes up within each lane; 0x80 gives 0 */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_MOVE_H
#define PYTENSOR_COPY_KERNELS_VECTOR_MOVE_H

#include "copy/kernels/vector/types.h"

VECTOR_INLINE lanes pick_from(const char *first, const char *last, const ptrdiff_t *offsets,
                              const lanes *picks, size_t load_count) {
  lanes result = {0};
  UNROLLED(i, load_count) {
    result |=
        pick_bytes(load_starts(first + offsets[i], last + offsets[i], PT_LANE_BYTES), picks[i]);
  }
  return result;
}

/* Makes one lane of every period, LANE_COUNT periods at a time. */
VECTOR_INLINE void shuffle_lane(char *restrict dst, size_t dst_step, const char *src,
                                ptrdiff_t src_step, size_t count, const pt_shuffle_lane *lane,
                                size_t load_count) {
  lanes picks[PT_SHUFFLE_MAX_LOADS];
  ptrdiff_t offsets[PT_SHUFFLE_MAX_LOADS];
  UNROLLED(i, load_count) {
    picks[i] =
        load_starts((const char *)lane->picks[i], (const char *)lane->picks[i], PT_LANE_BYTES);
    offsets[i] = lane->offsets[i];
  }
  size_t period = 0;
  for (; period + LANE_COUNT <= count; period += LANE_COUNT) {
    const char *from = src + (ptrdiff_t)period * src_step;
    char *to = dst + period * dst_step;
    store_starts(to, to + (LANE_COUNT - 1) * dst_step,
                 pick_from(from, from + (LANE_COUNT - 1) * src_step, offsets, picks, load_count),
                 PT_LANE_BYTES);
  }
  if (period < count) {
    const char *from = src + (ptrdiff_t)period * src_step;
    char *to = dst + period * dst_step;
    store_starts(to, to, pick_from(from, from, offsets, picks, load_count), PT_LANE_BYTES);
  }
}

static VECTOR_TARGET void shuffle(char *dst, const char *src, size_t period_count,
                                  const pt_shuffle *how) {
  const size_t dst_step = how->lane_count * PT_LANE_BYTES;
  for (size_t i = 0; i < how->lane_count; i++) {
    const pt_shuffle_lane *lane = &how->lanes[i];
    UNROLLED(fewer, PT_SHUFFLE_MAX_LOADS) {
      if (lane->load_count == PT_SHUFFLE_MAX_LOADS - fewer)
        shuffle_lane(dst + i * PT_LANE_BYTES, dst_step, src, how->src_step, period_count, lane,
                     PT_SHUFFLE_MAX_LOADS - fewer);
    }
  }
}

/* Stores that only ascend let the CPU prefetch, which those of a short memcpy do not. */
static VECTOR_TARGET void gather_runs(char *dst, const char *src, const ptrdiff_t *src_offsets,
                                      size_t count, size_t run_bytes) {
  const size_t last = run_bytes - VECTOR_BYTES;
  for (size_t i = 0; i < count; i++, dst += run_bytes) {
    const char *run = src + src_offsets[i];
    for (size_t at = 0; at < last; at += VECTOR_BYTES) {
      store_ints(dst + at, load_ints(run + at));
      __asm__(""); /* or the compiler would make a memcpy of it */
    }
    store_ints(dst + last, load_ints(run + last));
  }
}

#endif
