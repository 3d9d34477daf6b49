/* The image kernels at 512 bits. Those that gather are bound by their loads, and are left to AVX2.
 */
#include "image/kernels/kernels.h"

#ifdef PT_HAS_X86_KERNELS
/* The tests include this file with an emulation of the intrinsics in their place. */
#ifndef VECTOR_TARGET
#include <immintrin.h>
#define VECTOR_TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx512vbmi")))
#endif
#define VECTOR_BYTES 64
#include "image/kernels/vector_types.h"

#define BINARY(type, name, instruction)                                                            \
  VECTOR_INLINE type name(type a, type b) {                                                        \
    return (type)instruction((__m512i)a, (__m512i)b);                                              \
  }
BINARY(ints, look_up, _mm512_shuffle_epi8)
BINARY(ints, lower_by, _mm512_subs_epu8)
BINARY(ints, multiply_pairs, _mm512_madd_epi16)
BINARY(ints, zip_low, _mm512_unpacklo_epi8)
BINARY(ints, zip_high, _mm512_unpackhi_epi8)
BINARY(shorts, multiply_high, _mm512_mulhi_epi16)

#define EIGHT_FROM(n) n, (n) + 1, (n) + 2, (n) + 3, (n) + 4, (n) + 5, (n) + 6, (n) + 7
#define PLACES                                                                                     \
  ((octets){EIGHT_FROM(0), EIGHT_FROM(8), EIGHT_FROM(16), EIGHT_FROM(24), EIGHT_FROM(32),          \
            EIGHT_FROM(40), EIGHT_FROM(48), EIGHT_FROM(56)})

/* Looks bytes up in two, three or four vectors. */
VECTOR_INLINE ints pick(const ints *from, size_t count, octets picks) {
  const __m512i indices = (__m512i)picks;
  const __m512i low = _mm512_permutex2var_epi8((__m512i)from[0], indices, (__m512i)from[1]);
  if (count == 2) return (ints)low;
  const uint64_t beyond_two = _mm512_movepi8_mask(indices);
  if (count == 3)
    return (ints)_mm512_mask_permutexvar_epi8(low, beyond_two, indices, (__m512i)from[2]);
  return (ints)_mm512_mask_blend_epi8(
      beyond_two, low, _mm512_permutex2var_epi8((__m512i)from[2], indices, (__m512i)from[3]));
}

VECTOR_INLINE void load_pixels(const uint8_t *src, size_t pixel_bytes, ints *out_planes) {
  ints loaded[4] = {{0}};
  UNROLLED(i, pixel_bytes) loaded[i] = load_ints(src + i * VECTOR_BYTES);
  UNROLLED(c, pixel_bytes)
  out_planes[c] = pick(loaded, pixel_bytes, PLACES * (uint8_t)pixel_bytes + (uint8_t)c);
}

VECTOR_INLINE void store_pixels(uint8_t *dst, const ints *planes) {
  UNROLLED(i, 3) {
    const octets places = PLACES + (uint8_t)(i * VECTOR_BYTES);
    store_ints((char *)dst + i * VECTOR_BYTES,
               pick(planes, 3, places % 3 * VECTOR_BYTES + places / 3));
  }
}

VECTOR_INLINE shorts widen(const uint8_t *src) {
  return (shorts)_mm512_cvtepu8_epi16((__m256i)load_half_ints(src));
}

VECTOR_INLINE ints narrow(shorts a, shorts b) {
  const ints both[2] = {(ints)a, (ints)b};
  return pick(both, 2, PLACES * 2);
}

VECTOR_INLINE ints pack_lanes(const ints *x) {
  return (ints)_mm512_packus_epi16(_mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]),
                                   _mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]));
}

#include "image/kernels/vector_rows.h"

const pt_row_kernels pt_avx512_rows = ROW_KERNELS(&pt_avx2_gathers);
#endif
