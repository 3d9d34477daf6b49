/* The kernels at 512 bits. Most moves are bound by memory, so they are left to AVX2. */
#include "copy/kernels/kernels.h"

#ifdef PT_HAS_X86_KERNELS
/* The tests include this file with an emulation of the intrinsics in their place. */
#ifndef VECTOR_TARGET
#include "copy/kernels/x86.h"
#define VECTOR_TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx512vbmi")))
#endif
#define VECTOR_BYTES 64
#include "copy/kernels/vector/types.h"

VECTOR_INLINE ints load_INT8(const char *src) {
  return (ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)src));
}

VECTOR_INLINE ints load_UINT8(const char *src) {
  return (ints)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)src));
}

VECTOR_INLINE ints load_INT16(const char *src) {
  return (ints)_mm512_cvtepi16_epi32((__m256i)load_half_ints(src));
}

VECTOR_INLINE ints load_UINT16(const char *src) {
  return (ints)_mm512_cvtepu16_epi32((__m256i)load_half_ints(src));
}

VECTOR_INLINE floats load_FLOAT16(const char *src) {
  return (floats)_mm512_cvtph_ps((__m256i)load_half_ints(src));
}

/* The unsigned narrowings take their input as unsigned too. */
VECTOR_INLINE __m512i at_least_zero(ints x) {
  return _mm512_max_epi32((__m512i)x, _mm512_setzero_si512());
}

VECTOR_INLINE void store_INT8(char *dst, ints x) {
  _mm_storeu_si128((void *)dst, _mm512_cvtsepi32_epi8((__m512i)x));
}

VECTOR_INLINE void store_UINT8(char *dst, ints x) {
  _mm_storeu_si128((void *)dst, _mm512_cvtusepi32_epi8(at_least_zero(x)));
}

VECTOR_INLINE void store_INT16(char *dst, ints x) {
  store_half_ints(dst, (half_ints)_mm512_cvtsepi32_epi16((__m512i)x));
}

VECTOR_INLINE void store_UINT16(char *dst, ints x) {
  store_half_ints(dst, (half_ints)_mm512_cvtusepi32_epi16(at_least_zero(x)));
}

VECTOR_INLINE void store_FLOAT16(char *dst, floats x) {
  store_half_ints(dst,
                  (half_ints)_mm512_maskz_cvtps_ph(0xFFFF, (__m512)x, _MM_FROUND_TO_NEAREST_INT));
}

VECTOR_INLINE __m512i pack_shorts(ints a, ints b) {
  return _mm512_packs_epi32((__m512i)a, (__m512i)b);
}

/* Packing works within 16-byte lanes, which leaves groups of four bytes out of order. */
VECTOR_INLINE void store_packed(char *dst, __m512i packed) {
  const ints order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  store_ints(dst, (ints)_mm512_permutexvar_epi32((__m512i)order, packed));
}

VECTOR_INLINE void store_INT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_packed(dst, _mm512_packs_epi16(pack_shorts(a, b), pack_shorts(c, d)));
}

VECTOR_INLINE ints pack_lanes(ints a, ints b, ints c, ints d) {
  return (ints)_mm512_packus_epi16(pack_shorts(a, b), pack_shorts(c, d));
}

VECTOR_INLINE void store_UINT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_packed(dst, (__m512i)pack_lanes(a, b, c, d));
}

VECTOR_INLINE ints spread_lanes(const char *src, size_t step) {
  __m512i all = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)src));
  all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(src + step)), 1);
  all = _mm512_inserti32x4(all, _mm_loadu_si128((const void *)(src + 2 * step)), 2);
  return (ints)_mm512_inserti32x4(all, _mm_loadu_si128((const void *)(src + 3 * step)), 3);
}

VECTOR_INLINE void scatter_lanes(char *dst, size_t step, ints x) {
  _mm_storeu_si128((void *)dst, _mm512_castsi512_si128((__m512i)x));
  _mm_storeu_si128((void *)(dst + step), _mm512_extracti32x4_epi32((__m512i)x, 1));
  _mm_storeu_si128((void *)(dst + 2 * step), _mm512_extracti32x4_epi32((__m512i)x, 2));
  _mm_storeu_si128((void *)(dst + 3 * step), _mm512_extracti32x4_epi32((__m512i)x, 3));
}

VECTOR_INLINE ints look_up(ints x, ints picks) {
  return (ints)_mm512_shuffle_epi8((__m512i)x, (__m512i)picks);
}

VECTOR_INLINE ints round_small(floats x) {
  return (ints)_mm512_cvtps_epi32((__m512)x);
}

/* The instruction gives INT32_MIN for all that is out of range. */
VECTOR_INLINE ints round_to_ints(floats x) {
  return (round_small(x) ^ (x >= 0x1p31F)) & (x == x);
}

/* The second operand is the result if either is NaN. */
VECTOR_INLINE floats at_most(floats x, float limit) {
  return (floats)_mm512_min_ps(_mm512_set1_ps(limit), (__m512)x);
}

VECTOR_INLINE floats at_least(floats x, float limit) {
  return (floats)_mm512_max_ps(_mm512_set1_ps(limit), (__m512)x);
}

VECTOR_INLINE ints join(__m256i low, __m256i high) {
  return (ints)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

VECTOR_INLINE ints low_halves(longs low, longs high) {
  const ints evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  return (ints)_mm512_permutex2var_epi32((__m512i)low, (__m512i)evens, (__m512i)high);
}

VECTOR_INLINE ints high_halves(longs low, longs high) {
  const ints odds = {1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
  return (ints)_mm512_permutex2var_epi32((__m512i)low, (__m512i)odds, (__m512i)high);
}

VECTOR_INLINE ints saturate_longs(longs low, longs high) {
  return join(_mm512_cvtsepi64_epi32((__m512i)low), _mm512_cvtsepi64_epi32((__m512i)high));
}

VECTOR_INLINE doubles widen_floats(half_floats x) {
  return (doubles)_mm512_cvtps_pd((__m256)x);
}

VECTOR_INLINE longs widen_ints(half_ints x) {
  return (longs)_mm512_cvtepi32_epi64((__m256i)x);
}

VECTOR_INLINE doubles ints_to_doubles(half_ints x) {
  return (doubles)_mm512_cvtepi32_pd((__m256i)x);
}

VECTOR_INLINE floats join_floats(half_floats low, half_floats high) {
  return (floats)join((__m256i)low, (__m256i)high);
}

VECTOR_INLINE bool all_set(longs mask) {
  return _mm512_movepi64_mask((__m512i)mask) == 0xFF;
}

#include "copy/kernels/avx512/split.h"
#include "copy/kernels/avx512/transpose.h"

#include "copy/kernels/vector/convert.h"
#include "copy/kernels/vector/image.h"

const pt_kernels pt_avx512_kernels = {
    "avx512",       &conversions, LANES,
    &pt_avx2_moves, &images,      {NULL, NULL, transpose_strips_4, transpose_strips_8}};
#endif
