/* `split` and `load_channel`, which take pixels apart, with shuffles that stay within 16-byte
 * lanes.
 *
 * Besides what image.h needs, the including file provides:
 *   pack_signed_lanes  as pack_lanes, to int8 */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_SPLIT_H
#define PYTENSOR_COPY_KERNELS_VECTOR_SPLIT_H

#include "copy/kernels/vector/numbers.h"

enum { GROUP = 4 * LANES }; /* the pixels that are split at a time */
_Static_assert(GROUP + 8 <= PT_MIN_IMAGE_WIDTH, "a row has room for loads that start early");

/* Each element's place in its lane. */
VECTOR_INLINE ints places(void) {
  static const int32_t numbers[] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
  return load_ints(numbers);
}

VECTOR_INLINE ints load_channel(const char *pixels, size_t channel, size_t channel_count,
                                size_t stride, row_part part) {
  const ints picks = (places() * (int)stride + (int)channel) | (int)0x80808000;
  const size_t spare = PT_LANE_BYTES - 4 * stride;
  if (part == ROW_MIDDLE && LANES == 8) {
    /* One load will do, if its lanes meet between the fourth pixel and the fifth. */
    int32_t shifts[LANES] = {0};
    UNROLLED(i, 4) shifts[i] = (int32_t)spare;
    return look_up(load_ints(pixels - spare), picks + load_ints(shifts));
  }
  const size_t early = part == ROW_END ? spare + stride - channel_count : 0;
  return look_up(spread_lanes(pixels - early, 4 * stride), picks + (int)early);
}

#define STORE(...) STORE_FOUR(__VA_ARGS__)
#define ROUNDED(x)                                                                                 \
  round_small((x)[0]), round_small((x)[1]), round_small((x)[2]), round_small((x)[3])

VECTOR_INLINE void store_plane(char *dst, size_t first, const floats *x, pt_dtype dtype) {
  if (dtype == PT_FLOAT16) STORE(dst, x[n], TO_FLOAT16);
  if (dtype == PT_BFLOAT16) STORE(dst, round_to_bfloat16(x[n]), TO_UINT16);
  if (dtype == PT_INT8) store_ints(dst + first, pack_signed_lanes(ROUNDED(x)));
  if (dtype == PT_UINT8) store_ints(dst + first, pack_lanes(ROUNDED(x)));
}

VECTOR_INLINE floats scale(ints pixels, __attribute__((unused)) size_t stride,
                           __attribute__((unused)) size_t early, ints picks, floats factor) {
#ifdef HAS_SCALE_RGB
  if (stride == 3) return scale_rgb(pixels, early, picks, factor);
#endif
  return to_floats(look_up(pixels, picks)) * factor;
}

typedef struct splitter {
  size_t channel_count;
  size_t stride;
  pt_dtype dtype;
  ptrdiff_t plane_stride;
  floats factors[PT_MAX_CHANNELS];
  floats offsets[PT_MAX_CHANNELS];
} splitter;

/* Four pixels are taken from each load of 16 bytes, which starts `early` bytes before them. */
VECTOR_INLINE void split_group(char *planes, const char *pixels, size_t first, size_t early,
                               const splitter *how) {
  /* Bytes are packed lane by lane, so for them a lane's four loads are neighbours. */
  const bool packs = how->dtype == PT_INT8 || how->dtype == PT_UINT8;
  const size_t stride = how->stride;
  ints loaded[4];
  UNROLLED(v, 4) {
    loaded[v] = spread_lanes(pixels + (first + v * (packs ? 4 : LANES)) * stride - early,
                             (packs ? 16 : 4) * stride);
  }
  UNROLLED(c, how->channel_count) {
    const ints picks = (places() * (int)stride + (int)(c + early)) | (int)0x80808000;
    floats x[4];
    UNROLLED(v, 4) x[v] = scale(loaded[v], stride, early, picks, how->factors[c]) + how->offsets[c];
    store_plane(planes + (ptrdiff_t)c * how->plane_stride, first, x, how->dtype);
  }
}

/* So that no load leaves the row, those of its first group start at their first pixel, and all the
 * others end at their last. */
VECTOR_INLINE void split(char *restrict dst, const char *restrict src, const pt_image *image,
                         size_t channel_count, size_t stride, pt_dtype dtype) {
  const size_t early = PT_LANE_BYTES - 3 * stride - channel_count;
  const size_t last = image->width - GROUP;
  splitter how = {.channel_count = channel_count,
                  .stride = stride,
                  .dtype = dtype,
                  .plane_stride = image->plane_stride};
  UNROLLED(c, channel_count) {
    how.factors[c] = image->factors[c] - (floats){0};
    how.offsets[c] = image->offsets[c] - (floats){0};
  }
  for (size_t y = 0; y < image->height; y++) {
    const char *pixels = src + (ptrdiff_t)y * image->pixel_row_stride;
    char *planes = dst + (ptrdiff_t)y * image->plane_row_stride;
    const char *next_row = row_to_prefetch(pixels, image, y);
    split_group(planes, pixels, 0, 0, &how);
    prefetch_bytes(next_row, GROUP * stride);
    for (size_t next = GROUP; next < last + GROUP; next += GROUP) {
      const size_t first = next < last ? next : last;
      prefetch_bytes(next_row + first * stride, GROUP * stride);
      split_group(planes, pixels, first, early, &how);
    }
  }
}

#endif
