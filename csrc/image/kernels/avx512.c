/* The image kernels at 512 bits. Those that load from here and there gain nothing, and are AVX2's.
 */
#include "image/kernels/kernels.h"

#ifdef PT_HAS_X86_KERNELS
/* The tests include this file with an emulation of the intrinsics in their place. */
#ifndef VECTOR_TARGET
#include "copy/kernels/x86.h"
#define VECTOR_TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx512vbmi,avx512vnni")))
#endif
#define VECTOR_BYTES 64
#include "image/kernels/vector_lookahead.h"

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

VECTOR_INLINE ints reverse_lanes(ints x) {
  const ints both[2] = {x, x};
  return pick(both, 2, PLACES ^ (VECTOR_BYTES - PT_LANE_BYTES));
}

VECTOR_INLINE ints pack_lanes(const ints *x) {
  return (ints)_mm512_packus_epi16(_mm512_packs_epi32((__m512i)x[0], (__m512i)x[1]),
                                   _mm512_packs_epi32((__m512i)x[2], (__m512i)x[3]));
}

/* Sums one part in each plane. Returns the next part's vectors. */
VECTOR_INLINE const uint32_t *sum_wide_window(const uint8_t *window, size_t pitch,
                                              const uint32_t *vectors, size_t step_count,
                                              size_t plane_count, size_t weight_bytes,
                                              uints *out_sums) {
  ints pixels[3][2];
  __m512i sums[3][3];
  UNROLLED(c, plane_count) {
    UNROLLED(i, 2) pixels[c][i] = load_ints(window + c * pitch + i * VECTOR_BYTES);
    UNROLLED(i, weight_bytes) sums[c][i] = _mm512_setzero_si512();
  }
  octets picks = (octets)load_ints(vectors);
  vectors += LANES;
  const uint32_t *end = vectors + step_count * weight_bytes * LANES;
  do {
    UNROLLED(c, plane_count) {
      const __m512i fours = (__m512i)pick(pixels[c], 2, picks);
      UNROLLED(i, weight_bytes)
      sums[c][i] = _mm512_dpbusd_epi32(sums[c][i], fours, (__m512i)load_ints(vectors + i * LANES));
    }
    picks += 4;
    vectors += weight_bytes * LANES;
  } while (vectors != end);
  UNROLLED(c, plane_count) {
    out_sums[c] = (uints){0};
    UNROLLED(i, weight_bytes) out_sums[c] -= (uints)sums[c][i] << 8 * i;
  }
  return end;
}

VECTOR_INLINE void across_planes(pt_planes dst, pt_planes src, const pt_taps *taps,
                                 pt_windows windows, pt_lookahead next, size_t plane_count,
                                 size_t weight_bytes, bool to_sums) {
  const size_t width = taps->count;
  const int bits = taps->bits;
  const uint32_t *vectors = windows.vectors;
  for (size_t x = 0; x < width; x += LANES) {
    look_ahead(&next, LANES, plane_count);
    uints sums[3];
    vectors = sum_wide_window(src.data + windows.offsets[x / LANES], src.pitch, vectors,
                              to_sums ? 1 : windows.step_count, plane_count, weight_bytes, sums);
    UNROLLED(c, plane_count) {
      char *row = (char *)dst.data + c * dst.pitch;
      if (to_sums) {
        store_half_ints(row + 2 * x, (half_ints)_mm512_cvtsepi32_epi16((__m512i)(sums[c] >> 4)));
      } else {
        const ints values = round_sums(sums[c], (uints){0}, bits);
        const __m128i narrowed =
            _mm512_cvtusepi32_epi8(_mm512_max_epi32((__m512i)values, _mm512_setzero_si512()));
        memcpy(row + x, &narrowed, sizeof narrowed);
      }
    }
  }
}

VECTOR_INLINE void across_any(const pt_planes *dst, const pt_planes *src, const pt_taps *taps,
                              const pt_windows *windows, const pt_lookahead *next,
                              size_t weight_bytes, bool to_sums) {
  if (dst->count == 3) {
    across_planes(*dst, *src, taps, *windows, *next, 3, weight_bytes, to_sums);
  } else {
    across_planes(*dst, *src, taps, *windows, *next, 1, weight_bytes, to_sums);
  }
}

static VECTOR_TARGET void across_wide(const pt_planes *dst, const pt_planes *src,
                                      const pt_taps *taps, const pt_windows *windows,
                                      const pt_lookahead *next) {
  if (pt_taps_weight_bytes(taps) == 3) {
    across_any(dst, src, taps, windows, next, 3, false);
  } else {
    across_any(dst, src, taps, windows, next, 2, false);
  }
}

static VECTOR_TARGET void across_wide_to_sums(const pt_planes *dst, const pt_planes *src,
                                              const pt_taps *taps, const pt_windows *windows,
                                              const pt_lookahead *next) {
  across_any(dst, src, taps, windows, next, 2, true);
}

#include "image/kernels/vector_rows.h"

const pt_row_kernels pt_avx512_rows = {ROW_KERNELS, &pt_avx2_gathers, across_wide,
                                       across_wide_to_sums};
#endif
