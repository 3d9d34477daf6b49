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

#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (size_t i = 0; i < (count); i++)

/* Transposes a square in each lane. The last lane's is `apart` columns to the right of the first's.
 */
VECTOR_INLINE void transpose_squares(char *dst, const ptrdiff_t *dst_rows, const char *src,
                                     const ptrdiff_t *src_columns, size_t apart, size_t size) {
  const size_t side = PT_LANE_BYTES / size;
  lanes square[PT_LANE_BYTES];
  UNROLLED(i, side) square[i] = load_lanes(src + src_columns[i], src + src_columns[i + apart]);
  UNROLLED(round, (size_t)__builtin_ctz((unsigned)side)) {
    lanes zipped[PT_LANE_BYTES];
    UNROLLED(i, side / 2) {
      zipped[2 * i] = zip_low(square[i], square[i + side / 2], size);
      zipped[2 * i + 1] = zip_high(square[i], square[i + side / 2], size);
    }
    UNROLLED(i, side) square[i] = zipped[i];
  }
  UNROLLED(i, side) {
    char *row = dst + dst_rows[i];
    if (apart == (LANE_COUNT - 1) * side) {
      store_adjacent_lanes(row, square[i]);
    } else {
      store_lanes(row, row + apart * size, square[i]);
    }
  }
}

/* Works down `strip_count` strips side by side. The last squares overlap those above them. */
VECTOR_INLINE void transpose_strips(char *dst, const ptrdiff_t *dst_rows, const char *src,
                                    const ptrdiff_t *src_columns, size_t height, size_t strip_count,
                                    size_t apart, size_t size) {
  const size_t side = PT_LANE_BYTES / size;
  for (size_t next = 0; next < height; next += side) {
    const size_t y = next + side > height ? height - side : next;
    for (size_t x = 0; x < strip_count * LANE_COUNT * side; x += LANE_COUNT * side)
      transpose_squares(dst + x * size, dst_rows + y, src + y * size, src_columns + x, apart, size);
  }
}

VECTOR_INLINE void transpose(char *restrict dst, const ptrdiff_t *restrict dst_rows,
                             const char *restrict src, const ptrdiff_t *restrict src_columns,
                             size_t width, size_t height, size_t band, size_t size) {
  const size_t side = PT_LANE_BYTES / size;
  const size_t strip = LANE_COUNT * side;
  if (LANE_COUNT > 1 && width < strip) {
    transpose_strips(dst, dst_rows, src, src_columns, height, 1, width - side, size);
    return;
  }
  size_t x = 0;
  for (; band > strip && x + band <= width; x += band)
    transpose_strips(dst + x * size, dst_rows, src, src_columns + x, height, band / strip,
                     strip - side, size);
  for (; x < width; x += strip) {
    if (x + strip > width) x = width - strip;
    transpose_strips(dst + x * size, dst_rows, src, src_columns + x, height, 1, strip - side, size);
  }
}

#define DEFINE_TRANSPOSE(size)                                                                     \
  static VECTOR_TARGET void transpose_##size(char *dst, const ptrdiff_t *dst_rows,                 \
                                             const char *src, const ptrdiff_t *src_columns,        \
                                             size_t width, size_t height, bool whole_lines) {      \
    if (whole_lines) {                                                                             \
      transpose(dst, dst_rows, src, src_columns, width, height, PT_LINE_BYTES / (size), size);     \
    } else {                                                                                       \
      transpose(dst, dst_rows, src, src_columns, width, height, 0, size);                          \
    }                                                                                              \
  }
DEFINE_TRANSPOSE(1)
DEFINE_TRANSPOSE(2)
DEFINE_TRANSPOSE(4)
DEFINE_TRANSPOSE(8)

VECTOR_INLINE lanes pick_from(const char *first, const char *last, const ptrdiff_t *offsets,
                              const lanes *picks, size_t load_count) {
  lanes result = {0};
  UNROLLED(i, load_count) {
    result |= pick_bytes(load_lanes(first + offsets[i], last + offsets[i]), picks[i]);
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
    picks[i] = load_lanes((const char *)lane->picks[i], (const char *)lane->picks[i]);
    offsets[i] = lane->offsets[i];
  }
  size_t period = 0;
  for (; period + LANE_COUNT <= count; period += LANE_COUNT) {
    const char *from = src + (ptrdiff_t)period * src_step;
    char *to = dst + period * dst_step;
    store_lanes(to, to + (LANE_COUNT - 1) * dst_step,
                pick_from(from, from + (LANE_COUNT - 1) * src_step, offsets, picks, load_count));
  }
  if (period < count) {
    const char *from = src + (ptrdiff_t)period * src_step;
    char *to = dst + period * dst_step;
    store_lanes(to, to, pick_from(from, from, offsets, picks, load_count));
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

#endif
