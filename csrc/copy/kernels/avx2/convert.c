#include "copy/kernels/kernels.h"

#ifdef PT_HAS_X86_KERNELS
#include "copy/kernels/avx2/target.h"

VECTOR_INLINE ints load_INT8(const char *src) {
  return (ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)src));
}

VECTOR_INLINE ints load_UINT8(const char *src) {
  return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)src));
}

VECTOR_INLINE ints load_INT16(const char *src) {
  return (ints)_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)src));
}

VECTOR_INLINE ints load_UINT16(const char *src) {
  return (ints)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)src));
}

VECTOR_INLINE floats load_FLOAT16(const char *src) {
  return _mm256_cvtph_ps(_mm_loadu_si128((const void *)src));
}

#define HALVES(x) _mm256_castsi256_si128((__m256i)(x)), _mm256_extracti128_si256((__m256i)(x), 1)

VECTOR_INLINE void store_INT8(char *dst, ints x) {
  const __m128i shorts = _mm_packs_epi32(HALVES(x));
  _mm_storel_epi64((void *)dst, _mm_packs_epi16(shorts, shorts));
}

VECTOR_INLINE void store_UINT8(char *dst, ints x) {
  const __m128i shorts = _mm_packs_epi32(HALVES(x));
  _mm_storel_epi64((void *)dst, _mm_packus_epi16(shorts, shorts));
}

VECTOR_INLINE void store_INT16(char *dst, ints x) {
  _mm_storeu_si128((void *)dst, _mm_packs_epi32(HALVES(x)));
}

VECTOR_INLINE void store_UINT16(char *dst, ints x) {
  _mm_storeu_si128((void *)dst, _mm_packus_epi32(HALVES(x)));
}

VECTOR_INLINE void store_FLOAT16(char *dst, floats x) {
  _mm_storeu_si128((void *)dst, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

VECTOR_INLINE __m256i pack_shorts(ints a, ints b) {
  return _mm256_packs_epi32((__m256i)a, (__m256i)b);
}

/* Packing works within 16-byte lanes, which leaves groups of four bytes out of order. */
VECTOR_INLINE void store_packed(char *dst, __m256i packed) {
  store_ints(dst,
             (ints)_mm256_permutevar8x32_epi32(packed, (__m256i)(ints){0, 4, 1, 5, 2, 6, 3, 7}));
}

VECTOR_INLINE ints pack_signed_lanes(ints a, ints b, ints c, ints d) {
  return (ints)_mm256_packs_epi16(pack_shorts(a, b), pack_shorts(c, d));
}

VECTOR_INLINE void store_INT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_packed(dst, (__m256i)pack_signed_lanes(a, b, c, d));
}

VECTOR_INLINE ints pack_lanes(ints a, ints b, ints c, ints d) {
  return (ints)_mm256_packus_epi16(pack_shorts(a, b), pack_shorts(c, d));
}

VECTOR_INLINE void store_UINT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_packed(dst, (__m256i)pack_lanes(a, b, c, d));
}

VECTOR_INLINE ints spread_lanes(const char *src, size_t step) {
  return (ints)load_lanes(src, src + step);
}

VECTOR_INLINE void scatter_lanes(char *dst, size_t step, ints x) {
  store_lanes(dst, dst + step, (__m256i)x);
}

VECTOR_INLINE ints look_up(ints x, ints picks) {
  return (ints)_mm256_shuffle_epi8((__m256i)x, (__m256i)picks);
}

/* A byte under the exponent of 2^23 is that much too large, and one fused step takes the excess off
 * the product exactly. Four pixels of three bytes leave room for the exponent at one end of a lane.
 */
#define HAS_SCALE_RGB
VECTOR_INLINE floats scale_rgb(ints pixels, bool at_end, ints picks, floats factor) {
  const __m256i exponent = _mm256_set1_epi8(0x4B);
  const __m256i planted = at_end ? _mm256_blend_epi32((__m256i)pixels, exponent, 0x11)
                                 : _mm256_blend_epi32((__m256i)pixels, exponent, 0x88);
  const ints large = look_up((ints)planted, (picks & 0xFFFFFF) | (at_end ? 0 : 15 << 24));
  return _mm256_fmadd_ps((floats)large, factor, factor * -0x1p23F);
}

VECTOR_INLINE ints round_small(floats x) {
  return (ints)_mm256_cvtps_epi32(x);
}

/* The instruction gives INT32_MIN for all that is out of range. */
VECTOR_INLINE ints round_to_ints(floats x) {
  return (round_small(x) ^ (x >= 0x1p31F)) & (x == x);
}

/* The second operand is the result if either is NaN. */
VECTOR_INLINE floats at_most(floats x, float limit) {
  return _mm256_min_ps(_mm256_set1_ps(limit), x);
}

VECTOR_INLINE floats at_least(floats x, float limit) {
  return _mm256_max_ps(_mm256_set1_ps(limit), x);
}

/* Undoes the mixing of a shuffle of two vectors, which works lane by lane. */
VECTOR_INLINE ints in_order(__m256 x) {
  return (ints)_mm256_permute4x64_epi64((__m256i)x, 0xD8);
}

VECTOR_INLINE ints low_halves(longs low, longs high) {
  return in_order(_mm256_shuffle_ps((__m256)low, (__m256)high, 0x88));
}

VECTOR_INLINE ints high_halves(longs low, longs high) {
  return (ints)_mm256_shuffle_ps((__m256)low, (__m256)high, 0xDD);
}

/* A number fits if its upper half only repeats the sign of its lower. */
VECTOR_INLINE ints saturate_longs(longs low, longs high) {
  const ints lower = (ints)_mm256_shuffle_ps((__m256)low, (__m256)high, 0x88);
  const ints upper = high_halves(low, high);
  const __m256 held = _mm256_blendv_ps((__m256)((upper >> 31) ^ INT32_MAX), (__m256)lower,
                                       (__m256)(upper == lower >> 31));
  return in_order(held);
}

/* Each half is saturated to 16 bits. Together they are the number, or else are far on its side. */
#define HAS_LONGS_FOR_BYTES
VECTOR_INLINE ints longs_for_bytes(longs low, longs high) {
  return in_order((__m256)pack_shorts((ints)low, (ints)high));
}

VECTOR_INLINE doubles widen_floats(half_floats x) {
  return _mm256_cvtps_pd(x);
}

VECTOR_INLINE longs widen_ints(half_ints x) {
  return (longs)_mm256_cvtepi32_epi64((__m128i)x);
}

VECTOR_INLINE doubles ints_to_doubles(half_ints x) {
  return _mm256_cvtepi32_pd((__m128i)x);
}

VECTOR_INLINE floats join_floats(half_floats low, half_floats high) {
  return _mm256_set_m128(high, low);
}

VECTOR_INLINE bool all_set(longs mask) {
  return _mm256_movemask_pd((__m256d)mask) == 0xF;
}

#include "copy/kernels/vector/split.h"

#include "copy/kernels/vector/convert.h"
#include "copy/kernels/vector/image.h"

const pt_kernels pt_avx2_kernels = {"avx2", &conversions, LANES, &pt_avx2_moves, &images, {NULL}};
#endif
