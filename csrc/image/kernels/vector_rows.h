/* The kernels that go straight along rows, for every vector instruction set.
 *
 * The including file provides these. Those marked * work within each 16-byte lane.
 *   load_pixels       VECTOR_BYTES pixels, as a vector for each of their bytes
 *   store_pixels      the reverse, for pixels of three bytes
 *   widen             loads half a vector of bytes as 16-bit numbers
 *   narrow            turns two vectors of those, from 0 to 255, into bytes
 *   reverse_lanes     puts a vector's 16-byte lanes in the opposite order
 *   lower_by          subtracts bytes, and stops at 0
 *   multiply_pairs    multiplies 16-bit numbers, and adds each two neighbours into 32 bits
 *   multiply_high     the high halves of 16-bit products
 *   zip_low, zip_high * alternate the bytes of two vectors
 *   look_up           * picks bytes; 0x80 gives 0
 *   pack_lanes        * saturates four vectors of 32-bit numbers to bytes */
#ifndef PYTENSOR_IMAGE_KERNELS_VECTOR_ROWS_H
#define PYTENSOR_IMAGE_KERNELS_VECTOR_ROWS_H

#include "image/kernels/vector_types.h"

VECTOR_INLINE size_t vector_start(size_t wanted, size_t width) {
  return wanted + VECTOR_BYTES > width ? width - VECTOR_BYTES : wanted;
}

/* Visits a row by whole vectors, the last of which overlaps the one before. */
#define EXACTLY_OVER(x, width)                                                                     \
  for (size_t next = 0, x = 0; next < (width); next += VECTOR_BYTES, x = vector_start(next, width))

VECTOR_INLINE void unpack_sized(uint8_t *const *dst, const uint8_t *src, size_t width,
                                size_t pixel_bytes) {
  char *planes[4];
  UNROLLED(i, pixel_bytes) planes[i] = (char *)dst[i];
  EXACTLY_OVER(x, width) {
    ints loaded[4];
    load_pixels(src + x * pixel_bytes, pixel_bytes, loaded);
    UNROLLED(i, pixel_bytes) {
      if (planes[i]) store_ints(planes[i] + x, loaded[i]);
    }
  }
}

static VECTOR_TARGET void unpack(uint8_t *const *dst, const uint8_t *src, size_t width,
                                 size_t pixel_bytes) {
  if (pixel_bytes == 2) unpack_sized(dst, src, width, 2);
  if (pixel_bytes == 3) unpack_sized(dst, src, width, 3);
  if (pixel_bytes == 4) unpack_sized(dst, src, width, 4);
}

static VECTOR_TARGET void pack(uint8_t *restrict dst, const uint8_t *const *src, size_t width) {
  EXACTLY_OVER(x, width) {
    const ints planes[3] = {load_ints(src[0] + x), load_ints(src[1] + x), load_ints(src[2] + x)};
    store_pixels(dst + 3 * x, planes);
  }
}

static VECTOR_TARGET void reverse(const pt_planes *dst, const pt_planes *src, size_t width) {
  octets order;
  for (size_t i = 0; i < VECTOR_BYTES; i++) order[i] = (uint8_t)(~i % PT_LANE_BYTES);
  for (size_t plane = 0; plane < dst->count; plane++) {
    char *row = (char *)dst->data + plane * dst->pitch;
    const uint8_t *end = src->data + plane * src->pitch + width;
    for (size_t x = 0; x < width; x += VECTOR_BYTES)
      store_ints(row + x, look_up(reverse_lanes(load_ints(end - x - VECTOR_BYTES)), (ints)order));
  }
}

/* Each 32-bit element holds four pixels of luma, and two of chroma. They are taken out by shifts,
 * and one shuffle at the end puts the results back in order. */
static VECTOR_TARGET void yuv_to_rgb(uint8_t *const *dst, const pt_planes *src, size_t width,
                                     const pt_yuv_factors *factors) {
  static const uint8_t lane_order[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  octets order;
  for (size_t i = 0; i < VECTOR_BYTES; i += PT_LANE_BYTES)
    memcpy((char *)&order + i, lane_order, PT_LANE_BYTES);
  const pt_yuv_factors by = *factors;
  const pt_planes yuv = *src;
  char *const planes[3] = {(char *)dst[0], (char *)dst[1], (char *)dst[2]};
  for (size_t x = 0; x < width; x += VECTOR_BYTES) {
    const uints levels =
        (uints)lower_by(load_ints(yuv.data + x), (ints)((uint8_t)by.luma_floor - (octets){0}));
    const uints us = (uints)widen(yuv.data + yuv.pitch + x / 2);
    const uints vs = (uints)widen(yuv.data + 2 * yuv.pitch + x / 2);
    ints lumas[4];
    UNROLLED(i, 4) lumas[i] = (ints)(levels >> 8 * i & 0xFF) * by.luma + (1 << (PT_YUV_BITS - 1));
    ints chromas[3][2];
    UNROLLED(i, 2) {
      const ints u = (ints)(us >> 16 * i & 0xFFFF) - 128;
      const ints v = (ints)(vs >> 16 * i & 0xFFFF) - 128;
      chromas[0][i] = v * by.red_v;
      chromas[1][i] = u * by.green_u + v * by.green_v;
      chromas[2][i] = u * by.blue_u;
    }
    UNROLLED(c, 3) {
      ints values[4];
      UNROLLED(i, 4) values[i] = (lumas[i] + chromas[c][i / 2]) >> PT_YUV_BITS;
      store_ints(planes[c] + x, look_up(pack_lanes(values), (ints)order));
    }
  }
}

/* The even bytes and then the odd ones are worked on in 16 bits, which needs no shuffle. */
static VECTOR_TARGET void lay_over(uint8_t *plane, const uint8_t *alpha, size_t width,
                                   uint8_t background) {
  for (size_t x = 0; x < width; x += VECTOR_BYTES) {
    ushorts results[2];
    UNROLLED(i, 2) {
      const ushorts level = (ushorts)load_ints(plane + x) >> 8 * i & 0xFF;
      const ushorts cover = (ushorts)load_ints(alpha + x) >> 8 * i & 0xFF;
      const ushorts sum = (level - background) * cover + (uint16_t)(255 * background + 128);
      results[i] = (sum + (sum >> 8)) >> 8;
    }
    store_ints((char *)plane + x, (ints)(results[0] | results[1] << 8));
  }
}

VECTOR_INLINE ints sum_down(const uint8_t *const *rows, size_t at, const pt_taps *taps,
                            size_t output, bool has_long_weights) {
  const size_t length = (size_t)taps->lengths[output];
  const ints zero = {0};
  uints low[4] = {{0}};
  uints high[4] = {{0}};
  for (size_t row = 0; row < length; row += 2) {
    const ints upper = load_ints(rows[row] + at);
    const ints lower = load_ints(rows[row + 1] + at);
    const ints left = zip_low(upper, lower);
    const ints right = zip_high(upper, lower);
    const ints pairs[4] = {zip_low(left, zero), zip_high(left, zero), zip_low(right, zero),
                           zip_high(right, zero)};
    const size_t tap = output * taps->pitch + row;
    UNROLLED(i, 4) {
      low[i] += (uints)multiply_pairs(pairs[i], repeat_pair(taps->low + tap));
      if (has_long_weights)
        high[i] += (uints)multiply_pairs(pairs[i], repeat_pair(taps->high + tap));
    }
  }
  ints values[4];
  UNROLLED(i, 4) values[i] = round_sums(low[i], high[i], taps->bits);
  return pack_lanes(values);
}

static VECTOR_TARGET void down(const pt_planes *dst, const uint8_t *const *rows, size_t width,
                               const pt_taps *taps, size_t output) {
  const pt_planes to = *dst;
  const pt_taps table = *taps;
  for (size_t plane = 0; plane < to.count; plane++) {
    for (size_t at = plane * to.pitch; at < plane * to.pitch + width; at += VECTOR_BYTES)
      store_ints((char *)to.data + at, table.has_long_weights
                                           ? sum_down(rows, at, &table, output, true)
                                           : sum_down(rows, at, &table, output, false));
  }
}

/* OpenCV's vertical pass, which truncates each product by itself. */
VECTOR_INLINE shorts blend_sums(shorts upper, shorts lower, const shorts *weights) {
  return (multiply_high(upper, weights[0]) + multiply_high(lower, weights[1]) + 2) >> 2;
}

static VECTOR_TARGET void down_from_sums(const pt_planes *dst, const uint8_t *const *rows,
                                         size_t width, const pt_taps *taps, size_t output) {
  const pt_planes to = *dst;
  const uint8_t *upper = rows[0];
  const uint8_t *lower = rows[1];
  const int16_t *given = &taps->low[output * taps->pitch];
  const shorts weights[2] = {given[0] - (shorts){0}, given[1] - (shorts){0}};
  for (size_t plane = 0; plane < to.count; plane++) {
    for (size_t at = plane * to.pitch; at < plane * to.pitch + width; at += VECTOR_BYTES) {
      shorts halves[2];
      UNROLLED(i, 2) {
        const size_t from = 2 * at + i * VECTOR_BYTES;
        halves[i] =
            blend_sums((shorts)load_ints(upper + from), (shorts)load_ints(lower + from), weights);
      }
      store_ints((char *)to.data + at, narrow(halves[0], halves[1]));
    }
  }
}

VECTOR_INLINE floats blend_at(const pt_blend *blend, size_t at) {
  return (floats)load_ints(blend->lines[0] + at) * blend->weights[0] +
         (floats)load_ints(blend->lines[1] + at) * blend->weights[1];
}

static VECTOR_TARGET void blend_lines(float *dst, const pt_blend *blend, size_t width) {
  const pt_blend own = *blend;
  for (size_t x = 0; x < width; x += LANES) store_ints((char *)(dst + x), (ints)blend_at(&own, x));
}

/* Several vectors go together, since each waits for its own comparison before. */
static VECTOR_TARGET void find_winners(int32_t *dst, const pt_blend *blend, size_t width,
                                       size_t pitch, int32_t channel_count) {
  enum { COUNT = LANES > 4 ? PT_BLEND_BLOCK / LANES : 4 };
  const pt_blend own = *blend;
  for (size_t x = 0; x < width; x += (size_t)COUNT * LANES) {
    ints best[COUNT];
    ints winners[COUNT] = {{0}};
    UNROLLED(i, COUNT) best[i] = (ints)(-__builtin_inff() - (floats){0});
    for (int32_t c = 0; c < channel_count; c++) {
      UNROLLED(i, COUNT) {
        const floats values = blend_at(&own, (size_t)c * pitch + x + i * LANES);
        const ints wins = values > (floats)best[i];
        best[i] = (wins & (ints)values) | (~wins & best[i]);
        winners[i] = (wins & c) | (~wins & winners[i]);
      }
    }
    UNROLLED(i, COUNT) store_ints((char *)(dst + x + i * LANES), winners[i]);
  }
}

#define ROW_KERNELS                                                                                \
  VECTOR_BYTES, unpack, pack, reverse, yuv_to_rgb, lay_over, down, down_from_sums, blend_lines,    \
      find_winners

#endif
