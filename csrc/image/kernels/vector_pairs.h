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

/* For each of one row or two, and in each plane, the two bytes of each of a vector of outputs. */
VECTOR_INLINE void load_pairs(const uint8_t *const *rows, size_t row_count, const int32_t *offsets,
                              ints picks, ints out_planes[][4]) {
  UNROLLED(i, 4) {
    UNROLLED(row, row_count)
    out_planes[row][i] = look_up(load_samples(rows[row], offsets + 2 * i, 8), picks);
  }
  UNROLLED(row, row_count) transpose_lanes(out_planes[row]);
}

/* A weight for each byte, in two parts. */
typedef struct byte_weights {
  ints coarse;
  ints fine;
} byte_weights;

VECTOR_INLINE byte_weights load_weights(const pt_pixel_pairs *pairs, size_t x) {
  return (byte_weights){load_ints(pairs->coarse_weights + 2 * x),
                        load_ints(pairs->fine_weights + 2 * x)};
}

/* For bytes of the upper row and of the lower in turn. */
VECTOR_INLINE byte_weights repeat_weights(const pt_row_pair *rows) {
  const int coarse = pt_coarse_weight(rows->weights[0]) | pt_coarse_weight(rows->weights[1]) << 8;
  const int fine = rows->weights[0] + (rows->weights[1] << 8) - 16 * coarse;
  return (byte_weights){(ints)((int16_t)coarse - (shorts){0}), (ints)((int16_t)fine - (shorts){0})};
}

/* OpenCV's first pass, of each two bytes. */
VECTOR_INLINE shorts sum_bytes(ints pairs, byte_weights weights) {
  return multiply_bytes(pairs, weights.coarse) + (multiply_bytes(pairs, weights.fine) >> 4);
}

static VECTOR_TARGET void pairs_to_sums(const pt_planes *dst, const uint8_t *row,
                                        const pt_pixel_pairs *pairs, const pt_lookahead *next) {
  const pt_planes to = *dst;
  const pt_pixel_pairs table = *pairs;
  const ints picks = make_plane_picks(&table.interleaving, PT_SAMPLE_BYTES);
  pt_lookahead ahead = *next;
  for (size_t x = 0; x < table.count; x += SHORTS) {
    look_ahead(&ahead, SHORTS, 3);
    ints planes[1][4];
    load_pairs(&row, 1, table.offsets + x, picks, planes);
    const byte_weights weights = load_weights(&table, x);
    UNROLLED(c, 3)
    store_ints((char *)to.data + c * to.pitch + 2 * x, (ints)sum_bytes(planes[0][c], weights));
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

/* Both passes, from each row's pairs. `across` is for those, and `down` for the rows. */
VECTOR_INLINE shorts blend_across_first(ints upper, ints lower, byte_weights across,
                                        const pt_row_pair *down) {
  const shorts weights[2] = {down->weights[0] - (shorts){0}, down->weights[1] - (shorts){0}};
  return blend_sums(sum_bytes(upper, across), sum_bytes(lower, across), weights);
}

VECTOR_INLINE shorts blend_down_first(ints upper, ints lower, byte_weights across,
                                      const pt_row_pair *down) {
  shorts sums[2];
  shorts weights[2];
  UNROLLED(i, 2) {
    const ushorts column = i ? (ushorts)upper >> 8 | ((ushorts)lower & 0xFF00)
                             : ((ushorts)upper & 0xFF) | (ushorts)lower << 8;
    sums[i] = sum_bytes((ints)column, repeat_weights(down));
    weights[i] =
        ((shorts)across.coarse >> 8 * i & 0xFF) * 16 + ((shorts)across.fine >> 8 * i & 0xFF);
  }
  return blend_sums(sums[0], sums[1], weights);
}

VECTOR_INLINE void blend_row_pair(pt_planes to, pt_row_pair from, pt_pixel_pairs table,
                                  pt_lookahead ahead, bool is_down_first) {
  const ints picks = make_plane_picks(&table.interleaving, PT_SAMPLE_BYTES);
  const bool halves = table.halves && from.weights[0] == from.weights[1];
  for (size_t x = halves ? halve(to, from, &table, &ahead) : 0; x < table.count; x += SHORTS) {
    look_ahead_in_both(&ahead, &from);
    ints planes[2][4];
    load_pairs(from.rows, 2, table.offsets + x, picks, planes);
    const byte_weights weights = load_weights(&table, x);
    UNROLLED(c, 3) {
      const shorts pixels = is_down_first
                                ? blend_down_first(planes[0][c], planes[1][c], weights, &from)
                                : blend_across_first(planes[0][c], planes[1][c], weights, &from);
      store_ints((char *)to.data + c * to.pitch + x, narrow(pixels, pixels));
    }
  }
}

static VECTOR_TARGET void pairs_to_pixels(const pt_planes *dst, const pt_row_pair *rows,
                                          const pt_pixel_pairs *pairs, const pt_lookahead *next) {
  blend_row_pair(*dst, *rows, *pairs, *next, false);
}

static VECTOR_TARGET void pairs_down_first(const pt_planes *dst, const pt_row_pair *rows,
                                           const pt_pixel_pairs *pairs, const pt_lookahead *next) {
  blend_row_pair(*dst, *rows, *pairs, *next, true);
}

#endif
