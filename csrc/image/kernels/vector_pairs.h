/* OpenCV's linear filter, straight from a frame's pixels, for every vector instruction set.
 *
 * Besides what vector_rows.h needs, the including file provides:
 *   load_windows      16 bytes for each lane, at its own offset
 *   load_samples      8 bytes for each half of each lane; each lane's offsets are `gap` further on
 *   multiply_bytes    multiplies bytes by ones below 128, and adds each two neighbours into 16 bits
 *   transpose_lanes   transposes the 32-bit elements in each lane of four vectors */
#ifndef PYTENSOR_IMAGE_KERNELS_VECTOR_PAIRS_H
#define PYTENSOR_IMAGE_KERNELS_VECTOR_PAIRS_H

#include "image/kernels/vector_lookahead.h"
#include "image/kernels/vector_rows.h"

enum { SHORTS = 2 * LANES }; /* in a vector */

/* Element c of a lane gets plane c of its two samples, which are `apart` bytes from one another: a
 * byte and its neighbour from each. */
VECTOR_INLINE ints make_plane_picks(const pt_interleaving *pixels, int32_t apart) {
  uints picks = {0};
  UNROLLED(i, LANES) {
    const uint32_t left = (uint32_t)pixels->channel_offsets[i % 4 % 3];
    const uint32_t right = left + (uint32_t)pixels->pixel_stride;
    picks[i] = (left | right << 8) * 0x10001 + (uint32_t)apart * 0x01010000;
  }
  return (ints)picks;
}

/* For each of one row or two, a vector of outputs in each plane. */
VECTOR_INLINE void sum_pairs(const uint8_t *const *rows, size_t row_count,
                             const pt_pixel_pairs *pairs, size_t x, ints picks,
                             shorts out_sums[][3]) {
  ints planes[2][4];
  UNROLLED(i, 4) {
    UNROLLED(row, row_count)
    planes[row][i] = look_up(load_samples(rows[row], pairs->offsets + x + 2 * i, 8), picks);
  }
  const ints coarse = load_ints(pairs->coarse_weights + 2 * x);
  const ints fine = load_ints(pairs->fine_weights + 2 * x);
  UNROLLED(row, row_count) {
    transpose_lanes(planes[row]);
    UNROLLED(c, 3) {
      out_sums[row][c] =
          multiply_bytes(planes[row][c], coarse) + (multiply_bytes(planes[row][c], fine) >> 4);
    }
  }
}

static VECTOR_TARGET void pairs_to_sums(const pt_planes *dst, const uint8_t *row,
                                        const pt_pixel_pairs *pairs, const pt_lookahead *next) {
  const pt_planes to = *dst;
  const pt_pixel_pairs table = *pairs;
  const ints picks = make_plane_picks(&table.interleaving, PT_SAMPLE_BYTES);
  pt_lookahead ahead = *next;
  for (size_t x = 0; x < table.count; x += SHORTS) {
    look_ahead(&ahead, SHORTS, 3);
    shorts sums[1][3];
    sum_pairs(&row, 1, &table, x, picks, sums);
    UNROLLED(c, 3) store_ints((char *)to.data + c * to.pitch + 2 * x, (ints)sums[0][c]);
  }
}

VECTOR_INLINE void look_ahead_in_both(pt_lookahead *next, const pt_row_pair *rows) {
  const uintptr_t lower = next->src + (uintptr_t)(rows->rows[1] - rows->rows[0]);
  UNROLLED(i, SHORTS / 4) prefetch(lower + for_outputs(next->src_step, 4 * i));
  look_ahead(next, SHORTS, 3);
}

/* Each output is the mean of four pixels. Returns how many it made: whole vectors, which stop short
 * of the last output, as a window may reach into the next one's pixels. */
VECTOR_INLINE size_t halve(pt_planes dst, pt_row_pair rows, const pt_pixel_pairs *pairs,
                           pt_lookahead *next) {
  const int32_t step = 2 * pairs->interleaving.pixel_stride;
  const int32_t lanes[] = {0, 8 * step};
  const ints picks = make_plane_picks(&pairs->interleaving, step);
  const ints ones = (ints)(1 - (octets){0});
  size_t x = 0;
  for (; x + SHORTS < pairs->count; x += SHORTS) {
    look_ahead_in_both(next, &rows);
    ints planes[4];
    UNROLLED(i, 4) {
      shorts sums = 2 - (shorts){0};
      UNROLLED(row, 2) {
        const ints loaded = load_windows(rows.rows[row] + (x + 2 * i) * (size_t)step, lanes);
        sums += multiply_bytes(look_up(loaded, picks), ones);
      }
      planes[i] = (ints)(sums >> 2);
    }
    transpose_lanes(planes);
    UNROLLED(c, 3)
    store_ints((char *)dst.data + c * dst.pitch + x, narrow((shorts)planes[c], (shorts)planes[c]));
  }
  return x;
}

static VECTOR_TARGET void pairs_to_pixels(const pt_planes *dst, const pt_row_pair *rows,
                                          const pt_pixel_pairs *pairs, const pt_lookahead *next) {
  const pt_planes to = *dst;
  const pt_row_pair from = *rows;
  const pt_pixel_pairs table = *pairs;
  const ints picks = make_plane_picks(&table.interleaving, PT_SAMPLE_BYTES);
  const shorts weights[2] = {from.weights[0] - (shorts){0}, from.weights[1] - (shorts){0}};
  pt_lookahead ahead = *next;
  const bool halves = table.halves && from.weights[0] == from.weights[1];
  for (size_t x = halves ? halve(to, from, &table, &ahead) : 0; x < table.count; x += SHORTS) {
    look_ahead_in_both(&ahead, &from);
    shorts sums[2][3];
    sum_pairs(from.rows, 2, &table, x, picks, sums);
    UNROLLED(c, 3) {
      const shorts pixels = blend_sums(sums[0][c], sums[1][c], weights);
      store_ints((char *)to.data + c * to.pitch + x, narrow(pixels, pixels));
    }
  }
}

#endif
