/* `split` and `load_channel`, which take pixels apart, with VBMI's byte shuffles across whole
 * vectors.
 *
 * A channel has only 256 values. For planes of one or two bytes, their results are worked out once
 * and then looked up, which takes a fraction of the instructions that the arithmetic does. */
#ifndef PYTENSOR_COPY_KERNELS_AVX512_SPLIT_H
#define PYTENSOR_COPY_KERNELS_AVX512_SPLIT_H

#include "copy/kernels/vector/numbers.h"

enum { GROUP = 4 * LANES }; /* the pixels that are split at a time */
_Static_assert(4 * LANES <= PT_MIN_IMAGE_WIDTH, "a row holds a group");

typedef uint8_t indices __attribute__((vector_size(VECTOR_BYTES)));

#define EIGHT_FROM(n) n, (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7
#define COUNTING_INTS ((ints){EIGHT_FROM(0), EIGHT_FROM(8)})
#define COUNTING_BYTES                                                                             \
  ((indices){EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24), EIGHT_FROM(32),         \
             EIGHT_FROM(40), EIGHT_FROM(48), EIGHT_FROM(56)})

VECTOR_INLINE bytes pick_from_two(const bytes *from, indices picks) {
  return (bytes)_mm512_permutex2var_epi8((__m512i)from[0], (__m512i)picks, (__m512i)from[1]);
}

/* Looks bytes up in three vectors or four. */
VECTOR_INLINE bytes pick(const bytes *from, size_t count, indices picks) {
  const uint64_t beyond_two = _mm512_movepi8_mask((__m512i)picks);
  const __m512i low = (__m512i)pick_from_two(from, picks);
  if (count == 3)
    return (bytes)_mm512_mask_permutexvar_epi8(low, beyond_two, (__m512i)picks, (__m512i)from[2]);
  return (bytes)_mm512_mask_blend_epi8(beyond_two, low, (__m512i)pick_from_two(from + 2, picks));
}

VECTOR_INLINE ints load_channel(const char *pixels, size_t channel, size_t channel_count,
                                size_t stride, row_part part) {
  const size_t early = part == ROW_END ? VECTOR_BYTES - (LANES - 1) * stride - channel_count : 0;
  const ints picks = COUNTING_INTS * (int)stride + (int)(channel + early);
  return (ints)_mm512_maskz_permutexvar_epi8(0x1111111111111111, (__m512i)picks,
                                             (__m512i)load_ints(pixels - early));
}

typedef struct plane_table {
  floats factor;
  floats offset;
  indices picks;       /* its bytes among the pixels */
  bytes results[2][4]; /* the low byte of each value's result, and the high one */
} plane_table;

/* It runs once for each plane of a call, so unrolling either loop would only add to the size. */
VECTOR_INLINE void tabulate(plane_table *self, pt_dtype dtype) {
#pragma GCC unroll 1
  for (size_t part = 0; part < 4; part++) {
    bytes stored[2];
    UNROLLED(v, 4) {
      const floats x =
          to_floats(COUNTING_INTS + (int)(part * GROUP + v * LANES)) * self->factor + self->offset;
      if (dtype == PT_FLOAT16) store_FLOAT16((char *)stored + v * LANES * 2, x);
      if (dtype == PT_BFLOAT16) store_UINT16((char *)stored + v * LANES * 2, round_to_bfloat16(x));
      if (dtype == PT_INT8) store_INT8((char *)stored + v * LANES, round_small(x));
      if (dtype == PT_UINT8) store_UINT8((char *)stored + v * LANES, round_small(x));
    }
    if (dtype == PT_INT8 || dtype == PT_UINT8) {
      self->results[0][part] = stored[0];
    } else {
      self->results[0][part] = pick_from_two(stored, COUNTING_BYTES * 2);
      self->results[1][part] = pick_from_two(stored, COUNTING_BYTES * 2 + 1);
    }
  }
}

VECTOR_INLINE void store_plane(char *dst, size_t first, const bytes *loaded, size_t stride,
                               const plane_table *how, pt_dtype dtype) {
  const indices values = (indices)pick(loaded, stride, how->picks);
  const bytes low = pick(how->results[0], 4, values);
  if (dtype == PT_INT8 || dtype == PT_UINT8) {
    store_bytes(dst + first, low);
    return;
  }
  const __m512i high = (__m512i)pick(how->results[1], 4, values);
  store_bytes(dst + first * 2, (bytes)_mm512_unpacklo_epi8((__m512i)low, high));
  store_bytes(dst + first * 2 + VECTOR_BYTES, (bytes)_mm512_unpackhi_epi8((__m512i)low, high));
}

VECTOR_INLINE void split(char *restrict dst, const char *restrict src, const pt_image *image,
                         size_t channel_count, size_t stride, pt_dtype dtype) {
  /* The last load of a group starts early, so that it ends with the last pixel's last channel. */
  const size_t early = stride - channel_count;
  indices places = COUNTING_BYTES;
  /* Unpacking works lane by lane, so each lane takes eight pixels from each half of the group. */
  if (dtype == PT_FLOAT16 || dtype == PT_BFLOAT16)
    places = places / 16 * 8 + (places & 7) + (places & 8) * 4;

  plane_table channels[PT_MAX_CHANNELS];
#pragma GCC unroll 1
  for (size_t c = 0; c < channel_count; c++) {
    plane_table *each = &channels[c];
    each->factor = image->factors[c] - (floats){0};
    each->offset = image->offsets[c] - (floats){0};
    each->picks = places * (uint8_t)stride + (uint8_t)c;
    each->picks +=
        (indices)(each->picks >= (uint8_t)((stride - 1) * VECTOR_BYTES)) & (uint8_t)early;
    tabulate(each, dtype);
  }

  const size_t last = image->width - GROUP;
  const ptrdiff_t plane_stride = image->plane_stride;
  for (size_t y = 0; y < image->height; y++) {
    const char *pixels = src + (ptrdiff_t)y * image->pixel_row_stride;
    char *planes = dst + (ptrdiff_t)y * image->plane_row_stride;
    const char *next_row = row_to_prefetch(pixels, image, y);
    for (size_t next = 0; next < last + GROUP; next += GROUP) {
      const size_t first = next < last ? next : last;
      prefetch_bytes(next_row + first * stride, GROUP * stride);
      bytes loaded[4];
      UNROLLED(v, stride)
      loaded[v] =
          load_bytes(pixels + first * stride + v * VECTOR_BYTES - (v == stride - 1) * early);
      UNROLLED(c, channel_count)
      store_plane(planes + (ptrdiff_t)c * plane_stride, first, loaded, stride, &channels[c], dtype);
    }
  }
}

#endif
