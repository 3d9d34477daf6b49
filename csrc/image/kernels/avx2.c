/* The image kernels with AVX2. */
#include "image/kernels/kernels.h"

#ifdef PT_HAS_X86_KERNELS
#include "copy/kernels/avx2/target.h"
#include "image/kernels/vector_types.h"

#define BINARY(type, name, instruction)                                                            \
  VECTOR_INLINE type name(type a, type b) {                                                        \
    return (type)instruction((__m256i)a, (__m256i)b);                                              \
  }
BINARY(ints, look_up, _mm256_shuffle_epi8)
BINARY(ints, lower_by, _mm256_subs_epu8)
BINARY(ints, multiply_pairs, _mm256_madd_epi16)
BINARY(ints, zip_low, _mm256_unpacklo_epi8)
BINARY(ints, zip_high, _mm256_unpackhi_epi8)
BINARY(uints, add_neighbours, _mm256_hadd_epi32)
BINARY(shorts, multiply_high, _mm256_mulhi_epi16)

#define LANE_PLACES 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define PLACES ((octets){LANE_PLACES, LANE_PLACES})

/* Each lane takes 16 pixels, and each plane picks what it has in each of their loads. */
VECTOR_INLINE void load_pixels(const uint8_t *src, size_t pixel_bytes, ints *out_planes) {
  UNROLLED(c, pixel_bytes) out_planes[c] = (ints){0};
  UNROLLED(i, pixel_bytes) {
    const char *first = (const char *)src + i * PT_LANE_BYTES;
    const ints loaded = (ints)load_lanes(first, first + pixel_bytes * PT_LANE_BYTES);
    UNROLLED(c, pixel_bytes) {
      const octets picks = PLACES * (uint8_t)pixel_bytes + (uint8_t)(c - i * PT_LANE_BYTES);
      out_planes[c] |= look_up(loaded, (ints)(picks | (octets)(picks >= PT_LANE_BYTES)));
    }
  }
}

VECTOR_INLINE void store_pixels(uint8_t *dst, const ints *planes) {
  UNROLLED(i, 3) {
    const octets places = PLACES + (uint8_t)(i * PT_LANE_BYTES);
    ints pixels = {0};
    UNROLLED(c, 3)
    pixels |= look_up(planes[c], (ints)(places / 3 | (octets)(places % 3 != (uint8_t)c)));
    char *first = (char *)dst + i * PT_LANE_BYTES;
    store_lanes(first, first + (size_t)3 * PT_LANE_BYTES, (__m256i)pixels);
  }
}

VECTOR_INLINE shorts widen(const uint8_t *src) {
  return (shorts)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)src));
}

VECTOR_INLINE ints narrow(shorts a, shorts b) {
  return (ints)_mm256_permute4x64_epi64(_mm256_packus_epi16((__m256i)a, (__m256i)b), 0xD8);
}

VECTOR_INLINE ints reverse_lanes(ints x) {
  return (ints)_mm256_permute4x64_epi64((__m256i)x, 0x4E);
}

VECTOR_INLINE ints pack_lanes(const ints *x) {
  return (ints)_mm256_packus_epi16(_mm256_packs_epi32((__m256i)x[0], (__m256i)x[1]),
                                   _mm256_packs_epi32((__m256i)x[2], (__m256i)x[3]));
}

VECTOR_INLINE ints load_windows(const uint8_t *row, const int32_t *offsets) {
  return (ints)load_lanes((const char *)row + offsets[0], (const char *)row + offsets[1]);
}

VECTOR_INLINE __m256i repeat_sample(const uint8_t *src) {
  return _mm256_broadcastq_epi64(_mm_loadl_epi64((const void *)src));
}

VECTOR_INLINE ints load_samples(const uint8_t *pixels, const int32_t *offsets, size_t gap) {
  return (ints)_mm256_blend_epi32(_mm256_blend_epi32(repeat_sample(pixels + offsets[0]),
                                                     repeat_sample(pixels + offsets[1]), 0xCC),
                                  _mm256_blend_epi32(repeat_sample(pixels + offsets[gap]),
                                                     repeat_sample(pixels + offsets[gap + 1]),
                                                     0xCC),
                                  0xF0);
}

VECTOR_INLINE shorts multiply_bytes(ints a, ints b) {
  return (shorts)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
}

VECTOR_INLINE void transpose_lanes(ints *x) {
  __m256i halves[4];
  UNROLLED(i, 2) {
    halves[i] = _mm256_unpacklo_epi32((__m256i)x[2 * i], (__m256i)x[2 * i + 1]);
    halves[2 + i] = _mm256_unpackhi_epi32((__m256i)x[2 * i], (__m256i)x[2 * i + 1]);
  }
  UNROLLED(i, 2) {
    x[2 * i] = (ints)_mm256_unpacklo_epi64(halves[2 * i], halves[2 * i + 1]);
    x[2 * i + 1] = (ints)_mm256_unpackhi_epi64(halves[2 * i], halves[2 * i + 1]);
  }
}

VECTOR_INLINE void store_as_shorts(uint8_t *dst, ints a, ints b) {
  const __m256i packed = _mm256_packs_epi32((__m256i)a, (__m256i)b);
  _mm256_storeu_si256((void *)dst, _mm256_permute4x64_epi64(packed, 0xD8));
}

VECTOR_INLINE void store_as_bytes(uint8_t *dst, ints a, ints b) {
  const __m256i halves = _mm256_packs_epi32((__m256i)a, (__m256i)b);
  const __m256i packed =
      _mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves, halves), (__m256i)(ints){0, 4, 1, 5});
  _mm_storeu_si128((void *)dst, _mm256_castsi256_si128(packed));
}

VECTOR_INLINE ints clamp_to_ints(const doubles *x, double low, double high) {
  __m128i halves[2];
  UNROLLED(i, 2) {
    halves[i] = _mm256_cvttpd_epi32(
        _mm256_min_pd(_mm256_max_pd((__m256d)x[i], _mm256_set1_pd(low)), _mm256_set1_pd(high)));
  }
  return (ints)_mm256_set_m128i(halves[1], halves[0]);
}

#include "image/kernels/vector_gathers.h"
#include "image/kernels/vector_rows.h"

const pt_gather_kernels pt_avx2_gathers = GATHER_KERNELS;
const pt_row_kernels pt_avx2_rows = {ROW_KERNELS, &pt_avx2_gathers, NULL, NULL};
#endif
