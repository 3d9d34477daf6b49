/* Exact conversions of one vector's worth of numbers.
 *
 * The including file provides:
 *   load_T, store_T      for the 8- and 16-bit integers, as ints; stores saturate
 *   store_T_4            four vectors at once, for the 8-bit integers
 *   load_FLOAT16, store_FLOAT16
 *   round_small          half to even, below 2^31; too low saturates, and NaN gives 0 or less
 *   round_to_ints        half to even, saturating, with NaN as 0
 *   saturate_longs       two vectors into one of ints
 *   low_halves           likewise, without saturating
 *   high_halves          likewise, in any order
 *   at_most, at_least    which leave a NaN as it is
 *   widen_floats, widen_ints, ints_to_doubles, join_floats
 *   all_set              whether every element of a comparison's result is true */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_NUMBERS_H
#define PYTENSOR_COPY_KERNELS_VECTOR_NUMBERS_H

#include "copy/kernels/vector/types.h"

#define SELECT(mask, yes, no) (((mask) & (yes)) | (~(mask) & (no)))

/* Clears the bits of `mask`, and sets the next one up if any of them was set. */
#define FOLD_TO_ODD(x, mask) (((x) | (((x) & (mask)) + (mask))) & ~(mask))

VECTOR_INLINE floats to_floats(ints x) {
  return __builtin_convertvector(x, floats);
}

VECTOR_INLINE floats load_BFLOAT16(const char *src) {
  return (floats)((uints)load_UINT16(src) << 16);
}

/* These two are for a store that saturates to 16 bits or fewer. */
VECTOR_INLINE ints round_for_unsigned(floats x) {
  return round_small(at_most(x, 0x1p17F));
}

VECTOR_INLINE ints round_for_signed(floats x) {
  return round_for_unsigned(x) & (x == x);
}

#ifndef HAS_LONGS_FOR_BYTES
/* For a store that saturates to 8 bits. */
VECTOR_INLINE ints longs_for_bytes(longs low, longs high) {
  return saturate_longs(low, high);
}
#endif

/* Not for a NaN. */
VECTOR_INLINE ints round_to_bfloat16(floats x) {
  const uints bits = (uints)x;
  return (ints)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

VECTOR_INLINE ints to_bfloat16(floats x) {
  return SELECT(x != x, (ints)((uints)x >> 16 | 0x40), round_to_bfloat16(x));
}

/* Where a second rounding, to bfloat16, takes care. */
VECTOR_INLINE ints is_tie_or_nan(floats x) {
  return (((ints)x & 0xFFFF) == 0x8000) | (x != x);
}

VECTOR_INLINE floats narrow_doubles(doubles low, doubles high) {
  return join_floats(__builtin_convertvector(low, half_floats),
                     __builtin_convertvector(high, half_floats));
}

VECTOR_INLINE floats doubles_to_odd(doubles low, doubles high) {
  return narrow_doubles((doubles)FOLD_TO_ODD((longs)low, PT_ODD_DROPPED_BITS),
                        (doubles)FOLD_TO_ODD((longs)high, PT_ODD_DROPPED_BITS));
}

/* For a later rounding to a narrower float: exact if it can be, and else rounded to odd. */
VECTOR_INLINE floats ints_to_odd(ints x) {
  const ints is_large = (ints)((uints)x + 0x7F000000) < 0x7E000000;
  const uints mask = (uints)is_large >> 24;
  return to_floats((ints)FOLD_TO_ODD((uints)x, mask));
}

/* Each half is planted in the fraction of a power of two, so only the last addition rounds. */
VECTOR_INLINE doubles longs_to_doubles(longs x) {
  const doubles low = (doubles)((x & 0xFFFFFFFF) | 0x4330000000000000);
  const doubles high = (doubles)((ulongs)x >> 32 ^ 0x4530000080000000);
  return high - 0x1.00000801p84 + low;
}

/* For a later rounding to float32 or less, likewise. */
VECTOR_INLINE doubles longs_to_odd_doubles(longs x) {
  const longs fits = (longs)(((ulongs)x + (UINT64_C(1) << 53)) >> 54 == 0);
  return longs_to_doubles(SELECT(fits, x, FOLD_TO_ODD(x, 0x7FF)));
}

/* Not all zero if a number does not fit in an int32. */
VECTOR_INLINE ints overflows_int(longs low, longs high) {
  return high_halves((longs)((ulongs)low + 0x80000000), (longs)((ulongs)high + 0x80000000));
}

/* Below 2^51, adding this leaves the rounded integer in the low bits of the sum. */
#define ROUNDER 0x1.8p52
#define ROUNDER_BITS 0x4338000000000000

/* If the rounded number fits in an int32, this is ROUNDER_BITS plus its distance from INT32_MIN. */
VECTOR_INLINE longs plant(doubles x) {
  return (longs)(x + (ROUNDER + 0x1p31));
}

VECTOR_INLINE longs plant_saturated(doubles x) {
  const longs inside = (longs)(x > INT32_MIN) & (longs)(x < INT32_MAX);
  const longs outside = ((longs)(x > 0) & UINT32_MAX) | ((longs)(x != x) & 0x80000000);
  return SELECT(inside, plant(x), outside);
}

VECTOR_INLINE longs round_to_longs(doubles x) {
  if (__builtin_expect(all_set((longs)((doubles)((longs)x & INT64_MAX) < 0x1p51)), true))
    return (longs)(x + ROUNDER) - ROUNDER_BITS;
  const doubles given = x;
  longs result;
  pt_scalar_conversions.cast[PT_FLOAT64][PT_INT64]((char *)&result, (const char *)&given, LANES / 2,
                                                   &(pt_coefficients){0});
  return result;
}

/* These store each half of a vector as a whole one, of elements twice the size. */
#define DEFINE_WIDENING_STORE(from, to, widen)                                                     \
  VECTOR_INLINE void store_##from##_as_##to(char *dst, from x) {                                   \
    const union {                                                                                  \
      from whole;                                                                                  \
      half_##from halves[2];                                                                       \
    } parts = {x};                                                                                 \
    UNROLLED(i, 2) store_##to(dst + i * VECTOR_BYTES, widen(parts.halves[i]));                     \
  }
DEFINE_WIDENING_STORE(ints, longs, widen_ints)
DEFINE_WIDENING_STORE(ints, doubles, ints_to_doubles)
DEFINE_WIDENING_STORE(floats, doubles, widen_floats)

VECTOR_INLINE void store_floats_as_longs(char *dst, floats x) {
  const ints fits = (floats)((ints)x & INT32_MAX) < 0x1p31F;
  if (__builtin_expect(all_set((longs)((longs)fits == -1)), true)) {
    store_ints_as_longs(dst, round_small(x));
    return;
  }
  const floats given = x;
  pt_scalar_conversions.cast[PT_FLOAT32][PT_INT64](dst, (const char *)&given, LANES,
                                                   &(pt_coefficients){0});
}

/* Where results go: the elements in a vector, the size of one, and how four vectors are stored. */
#define TO_INT8 LANES, 1, store_INT8, ALL_AT_ONCE
#define TO_UINT8 LANES, 1, store_UINT8, ALL_AT_ONCE
#define TO_INT16 LANES, 2, store_INT16, ONE_BY_ONE
#define TO_UINT16 LANES, 2, store_UINT16, ONE_BY_ONE
#define TO_FLOAT16 LANES, 2, store_FLOAT16, ONE_BY_ONE
#define TO_INTS LANES, 4, store_ints, ONE_BY_ONE
#define TO_FLOATS LANES, 4, store_floats, ONE_BY_ONE
#define TO_LONGS LANES / 2, 8, store_longs, ONE_BY_ONE
#define TO_DOUBLES LANES / 2, 8, store_doubles, ONE_BY_ONE
#define TO_WIDER(from, to) LANES, 8, store_##from##_as_##to, ONE_BY_ONE

/* `result` is an expression for the `n`th vector from element `first`, which starts at element `i`.
 */
#define NTH(which, lanes, result)                                                                  \
  __extension__({                                                                                  \
    const size_t n = which;                                                                        \
    __attribute__((unused)) const size_t i = first + n * (lanes);                                  \
    result;                                                                                        \
  })
#define ALL_AT_ONCE(dst, result, lanes, size, store)                                               \
  store##_4((dst) + first * (size), NTH(0, lanes, result), NTH(1, lanes, result),                  \
            NTH(2, lanes, result), NTH(3, lanes, result))
#define ONE_BY_ONE(dst, result, lanes, size, store)                                                \
  UNROLLED(k, 4) store((dst) + (first + k * (lanes)) * (size), NTH(k, lanes, result))
#define STORE_FOUR(dst, result, lanes, size, store, how) how(dst, result, lanes, size, store)

#endif
