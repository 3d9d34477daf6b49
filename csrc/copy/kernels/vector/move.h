/* The vector transposes and the shuffle, on registers of LANE_COUNT independent 16-byte lanes.
 *
 * The including file provides the type `lanes`, and:
 *   load_lanes, store_lanes   the first lane at one address and the last at another
 *   store_adjacent_lanes
 *   zip_low, zip_high         interleave the elements of half of each lane of two registers
 *   pick_bytes                looks bytes up within each lane; 0x80 gives 0 */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_MOVE_H
#define PYTENSOR_COPY_KERNELS_VECTOR_MOVE_H

#include "copy/kernels/vector/types.h"

#define UNROLLED _Pragma("GCC unroll 16")

/* Transposes a square in each lane, then does the same all the way down the columns. The last
 * lane's square is `apart` columns to the right of the first's. */
VECTOR_INLINE void transpose_strip(char *dst, const ptrdiff_t *dst_rows, const char *src,
                                   const ptrdiff_t *src_columns, size_t height, size_t apart,
                                   size_t size) {
  const size_t side = PT_LANE_BYTES / size;
  for (size_t y = 0; y < height; y += side) {
    if (y + side > height) y = height - side;
    const char *top = src + y * size;
    lanes square[PT_LANE_BYTES];
    UNROLLED for (size_t i = 0; i < side; i++) {
      square[i] = load_lanes(top + src_columns[i], top + src_columns[i + apart]);
    }
    UNROLLED for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
      lanes zipped[PT_LANE_BYTES];
      UNROLLED for (size_t i = 0; i < side / 2; i++) {
        zipped[2 * i] = zip_low(square[i], square[i + side / 2], size);
        zipped[2 * i + 1] = zip_high(square[i], square[i + side / 2], size);
      }
      UNROLLED for (size_t i = 0; i < side; i++) {
        square[i] = zipped[i];
      }
    }
    UNROLLED for (size_t i = 0; i < side; i++) {
      char *row = dst + dst_rows[y + i];
      if (apart == (LANE_COUNT - 1) * side) {
        store_adjacent_lanes(row, square[i]);
      } else {
        store_lanes(row, row + apart * size, square[i]);
      }
    }
  }
}

#define DEFINE_TRANSPOSE(size)                                                                     \
  static VECTOR_TARGET void transpose_##size(                                                      \
      char *restrict dst, const ptrdiff_t *restrict dst_rows, const char *restrict src,            \
      const ptrdiff_t *restrict src_columns, size_t width, size_t height) {                        \
    const size_t side = PT_LANE_BYTES / (size);                                                    \
    const size_t strip = LANE_COUNT * side;                                                        \
    if (LANE_COUNT > 1 && width < strip) {                                                         \
      transpose_strip(dst, dst_rows, src, src_columns, height, width - side, size);                \
      return;                                                                                      \
    }                                                                                              \
    for (size_t x = 0; x < width; x += strip) {                                                    \
      if (x + strip > width) x = width - strip;                                                    \
      transpose_strip(dst + x * (size), dst_rows, src, src_columns + x, height, strip - side,      \
                      size);                                                                       \
    }                                                                                              \
  }
DEFINE_TRANSPOSE(1)
DEFINE_TRANSPOSE(2)
DEFINE_TRANSPOSE(4)
DEFINE_TRANSPOSE(8)

/* Makes one lane of every period, LANE_COUNT periods at a time. */
VECTOR_INLINE void shuffle_lane(char *restrict dst, size_t dst_step, const char *src,
                                ptrdiff_t src_step, size_t count, const pt_shuffle_lane *lane,
                                size_t load_count) {
  lanes picks[PT_SHUFFLE_MAX_LOADS];
  ptrdiff_t offsets[PT_SHUFFLE_MAX_LOADS];
  UNROLLED for (size_t i = 0; i < load_count; i++) {
    picks[i] = load_lanes((const char *)lane->picks[i], (const char *)lane->picks[i]);
    offsets[i] = lane->offsets[i];
  }
  const size_t apart = count < LANE_COUNT ? 0 : LANE_COUNT - 1;
  for (size_t period = 0; period < count; period += LANE_COUNT) {
    if (period + apart >= count) period = count - 1 - apart;
    const char *first = src + (ptrdiff_t)period * src_step;
    const char *last = first + (ptrdiff_t)apart * src_step;
    lanes result = {0};
    UNROLLED for (size_t i = 0; i < load_count; i++) {
      result |= pick_bytes(load_lanes(first + offsets[i], last + offsets[i]), picks[i]);
    }
    char *to = dst + period * dst_step;
    if (apart && dst_step == PT_LANE_BYTES) {
      store_adjacent_lanes(to, result);
    } else {
      store_lanes(to, to + apart * dst_step, result);
    }
  }
}

static VECTOR_TARGET void shuffle(char *dst, const char *src, size_t period_count,
                                  const pt_shuffle *how) {
  const size_t dst_step = how->lane_count * PT_LANE_BYTES;
  for (size_t i = 0; i < how->lane_count; i++) {
    const pt_shuffle_lane *lane = &how->lanes[i];
    UNROLLED for (size_t loads = 1; loads <= PT_SHUFFLE_MAX_LOADS; loads++) {
      if (lane->load_count == loads)
        shuffle_lane(dst + i * PT_LANE_BYTES, dst_step, src, how->src_step, period_count, lane,
                     loads);
    }
  }
}

#endif
