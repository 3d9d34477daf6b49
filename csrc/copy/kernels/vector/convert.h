/* The vector conversions, as the table `conversions`. They accept LANES elements or more.
 *
 * The including file provides:
 *   load_T, store_T     for the 8- and 16-bit integers, as ints; stores saturate
 *   store_T_4           four vectors at once, for the 8-bit integers
 *   load_FLOAT16, store_FLOAT16
 *   pick_lanes          loads 16 bytes for each lane, `step` apart, and looks bytes up in them
 *   round_small         half to even, for what is known to fit
 *   round_to_ints       half to even, saturating, with NaN as 0
 *   round_to_shorts     the same, but it may saturate anywhere between 2^17 and 2^30
 *   widen_floats, widen_ints, ints_to_doubles, narrow_longs (which keeps the low halves)
 *   all_set             whether every element of a comparison's result is true */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_CONVERT_H
#define PYTENSOR_COPY_KERNELS_VECTOR_CONVERT_H

#include <math.h>

#include "copy/kernels/vector/types.h"

#define SELECT(mask, yes, no) (((mask) & (yes)) | (~(mask) & (no)))

VECTOR_INLINE floats to_floats(ints x) {
  return __builtin_convertvector(x, floats);
}

/* Each element's place in its 16-byte lane. */
VECTOR_INLINE ints number_lanes(void) {
  static const int32_t places[] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
  return load_ints(places);
}

VECTOR_INLINE half_floats narrow_doubles(doubles x) {
  return __builtin_convertvector(x, half_floats);
}

VECTOR_INLINE ints to_bfloat16(floats x) {
  const uints bits = (uints)x;
  const uints rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
  return (ints)SELECT((uints)(x != x), bits >> 16 | 0x40, rounded);
}

/* Clears the bits of `mask`, and sets the next one up if any of them was set. */
VECTOR_INLINE longs fold_to_odd(longs x, int64_t mask) {
  return (x | ((x & mask) + mask)) & ~mask;
}

VECTOR_INLINE half_floats doubles_to_odd(doubles x) {
  return narrow_doubles((doubles)fold_to_odd((longs)x, PT_ODD_DROPPED_BITS));
}

/* Each half is planted in the fraction of a power of two, so only the last addition rounds. */
VECTOR_INLINE doubles longs_to_doubles(longs x) {
  const doubles low = (doubles)((x & 0xFFFFFFFF) | 0x4330000000000000);
  const doubles high = (doubles)((ulongs)x >> 32 ^ 0x4530000080000000);
  return high - 0x1.00000801p84 + low;
}

/* For a later rounding to float32 or less: exact if it can be, and else rounded to odd. */
VECTOR_INLINE doubles longs_to_odd_doubles(longs x) {
  const longs fits = (longs)(((ulongs)x + (UINT64_C(1) << 53)) >> 54 == 0);
  return longs_to_doubles(all_set(fits) ? x : SELECT(fits, x, fold_to_odd(x, 0x7FF)));
}

/* Below 2^51, adding this leaves the rounded integer in the low bits of the sum. */
#define ROUNDER 0x1.8p52
#define ROUNDER_BITS 0x4338000000000000

VECTOR_INLINE longs are_below(doubles x, double magnitude) {
  return (longs)((doubles)((longs)x & INT64_MAX) < magnitude);
}

VECTOR_INLINE longs round_to_longs(doubles x) {
  if (__builtin_expect(all_set(are_below(x, 0x1p51)), true))
    return (longs)(x + ROUNDER) - ROUNDER_BITS;
  const doubles given = x;
  longs result;
  pt_scalar_conversions.cast[PT_FLOAT64][PT_INT64]((char *)&result, (const char *)&given, LANES / 2,
                                                   &(pt_coefficients){0});
  return result;
}

VECTOR_INLINE half_ints saturate_longs(longs x) {
  const longs fits = (longs)(((ulongs)x + 0x80000000) >> 32 == 0);
  return narrow_longs(all_set(fits) ? x : SELECT(fits, x, (longs)(x < 0) ^ INT32_MAX));
}

VECTOR_INLINE half_ints round_doubles_to_ints(doubles x) {
  if (all_set(are_below(x, INT32_MAX))) return narrow_longs((longs)(x + ROUNDER));
  return saturate_longs(round_to_longs(x));
}

/* Where results go: the elements in a vector, the size of one, and how four vectors are stored. */
#define TO_INT8 LANES, 1, store_INT8, ALL_AT_ONCE
#define TO_UINT8 LANES, 1, store_UINT8, ALL_AT_ONCE
#define TO_INT16 LANES, 2, store_INT16, ONE_BY_ONE
#define TO_UINT16 LANES, 2, store_UINT16, ONE_BY_ONE
#define TO_FLOAT16 LANES, 2, store_FLOAT16, ONE_BY_ONE
#define TO_INTS LANES, 4, store_ints, ONE_BY_ONE
#define TO_FLOATS LANES, 4, store_floats, ONE_BY_ONE
#define TO_HALF_INTS LANES / 2, 4, store_half_ints, ONE_BY_ONE
#define TO_HALF_FLOATS LANES / 2, 4, store_half_floats, ONE_BY_ONE
#define TO_LONGS LANES / 2, 8, store_longs, ONE_BY_ONE
#define TO_DOUBLES LANES / 2, 8, store_doubles, ONE_BY_ONE

/* `result` is an expression for the vector that starts at element `i`. */
#define NTH(n, lanes, result)                                                                      \
  __extension__({                                                                                  \
    const size_t i = first + (size_t)(n) * (lanes);                                                \
    result;                                                                                        \
  })
#define ALL_AT_ONCE(lanes, size, store, result)                                                    \
  store##_4(dst + first * (size), NTH(0, lanes, result), NTH(1, lanes, result),                    \
            NTH(2, lanes, result), NTH(3, lanes, result))
#define ONE_BY_ONE(lanes, size, store, result)                                                     \
  _Pragma("GCC unroll 4") for (int n = 0; n < 4; n++)                                              \
      store(dst + (first + (size_t)n * (lanes)) * (size), NTH(n, lanes, result))

/* A tail that is shorter than a vector is done as the last whole one, in part over again. */
#define LOOP(result, lanes, size, store, store_four)                                               \
  size_t first = 0;                                                                                \
  for (; first + (size_t)4 * (lanes) <= count; first += (size_t)4 * (lanes))                       \
    store_four(lanes, size, store, result);                                                        \
  for (; first < count; first += (lanes)) {                                                        \
    if (first + (lanes) > count) first = count - (lanes);                                          \
    store(dst + first * (size), NTH(0, lanes, result));                                            \
  }

#define KERNEL(name)                                                                               \
  static VECTOR_TARGET void name(char *restrict dst, const char *restrict src, size_t count,       \
                                 const pt_coefficients *given)

/* X(from, to, result, where it goes) */
#define NARROW_INTEGER_CASTS(X, type, size)                                                        \
  X(type, INT32, load_##type(src + i * (size)), TO_INTS)                                           \
  X(type, FLOAT32, to_floats(load_##type(src + i * (size))), TO_FLOATS)                            \
  X(INT32, type, load_ints(src + i * 4), TO_##type)                                                \
  X(FLOAT32, type, round_to_shorts(load_floats(src + i * 4)), TO_##type)
#define CASTS(X)                                                                                   \
  NARROW_INTEGER_CASTS(X, INT8, 1)                                                                 \
  NARROW_INTEGER_CASTS(X, UINT8, 1)                                                                \
  NARROW_INTEGER_CASTS(X, INT16, 2)                                                                \
  NARROW_INTEGER_CASTS(X, UINT16, 2)                                                               \
  X(BOOL, INT32, -(load_UINT8(src + i) != 0), TO_INTS)                                             \
  X(BOOL, FLOAT32, to_floats(-(load_UINT8(src + i) != 0)), TO_FLOATS)                              \
  X(INT32, BOOL, -(load_ints(src + i * 4) != 0), TO_UINT8)                                         \
  X(FLOAT32, BOOL, -(load_floats(src + i * 4) != 0), TO_UINT8)                                     \
  X(FLOAT16, FLOAT32, load_FLOAT16(src + i * 2), TO_FLOATS)                                        \
  X(FLOAT32, FLOAT16, load_floats(src + i * 4), TO_FLOAT16)                                        \
  X(BFLOAT16, FLOAT32, (floats)((uints)load_UINT16(src + i * 2) << 16), TO_FLOATS)                 \
  X(FLOAT32, BFLOAT16, to_bfloat16(load_floats(src + i * 4)), TO_UINT16)                           \
  X(INT32, FLOAT32, to_floats(load_ints(src + i * 4)), TO_FLOATS)                                  \
  X(FLOAT32, INT32, round_to_ints(load_floats(src + i * 4)), TO_INTS)                              \
  X(INT32, INT64, widen_ints(load_half_ints(src + i * 4)), TO_LONGS)                               \
  X(INT32, FLOAT64, ints_to_doubles(load_half_ints(src + i * 4)), TO_DOUBLES)                      \
  X(INT32, ODD_FLOAT32, doubles_to_odd(ints_to_doubles(load_half_ints(src + i * 4))),              \
    TO_HALF_FLOATS)                                                                                \
  X(FLOAT32, INT64, round_to_longs(widen_floats(load_half_floats(src + i * 4))), TO_LONGS)         \
  X(FLOAT32, FLOAT64, widen_floats(load_half_floats(src + i * 4)), TO_DOUBLES)                     \
  X(INT64, INT32, saturate_longs(load_longs(src + i * 8)), TO_HALF_INTS)                           \
  X(INT64, FLOAT32, narrow_doubles(longs_to_odd_doubles(load_longs(src + i * 8))), TO_HALF_FLOATS) \
  X(INT64, FLOAT64, longs_to_doubles(load_longs(src + i * 8)), TO_DOUBLES)                         \
  X(INT64, ODD_FLOAT32, doubles_to_odd(longs_to_odd_doubles(load_longs(src + i * 8))),             \
    TO_HALF_FLOATS)                                                                                \
  X(FLOAT64, INT32, round_doubles_to_ints(load_doubles(src + i * 8)), TO_HALF_INTS)                \
  X(FLOAT64, INT64, round_to_longs(load_doubles(src + i * 8)), TO_LONGS)                           \
  X(FLOAT64, FLOAT32, narrow_doubles(load_doubles(src + i * 8)), TO_HALF_FLOATS)                   \
  X(FLOAT64, ODD_FLOAT32, doubles_to_odd(load_doubles(src + i * 8)), TO_HALF_FLOATS)

#define DEFINE_CAST(from, to, result, ...)                                                         \
  KERNEL(cast_##from##_##to) {                                                                     \
    (void)given;                                                                                   \
    LOOP(result, __VA_ARGS__)                                                                      \
  }
CASTS(DEFINE_CAST)

/* X(step, type, the coefficients' type and vector, result in `factor` and `offset`, where to) */
#define QUANTIZED(X, type, size)                                                                   \
  X(dequantize, type, float, floats, (to_floats(load_##type(src + i * (size))) - offset) * factor, \
    TO_FLOATS)                                                                                     \
  X(quantize, type, float, floats,                                                                 \
    round_to_shorts(load_floats(src + i * 4) / factor) + __builtin_convertvector(offset, ints),    \
    TO_##type)
#define STEPS(X)                                                                                   \
  QUANTIZED(X, INT8, 1)                                                                            \
  QUANTIZED(X, UINT8, 1)                                                                           \
  QUANTIZED(X, INT16, 2)                                                                           \
  QUANTIZED(X, UINT16, 2)                                                                          \
  X(normalize, UINT8, float, floats, to_floats(load_UINT8(src + i)) * factor + offset, TO_FLOATS)  \
  X(normalize, FLOAT32, float, floats, load_floats(src + i * 4) * factor + offset, TO_FLOATS)      \
  X(normalize, FLOAT64, double, doubles, load_doubles(src + i * 8) * factor + offset, TO_DOUBLES)

#define WITH_OWN_COEFFICIENTS(vector, result)                                                      \
  const vector factor = load_##vector(factors + i);                                                \
  const vector offset = load_##vector(offsets + i);                                                \
  result
#define DEFINE_STEP(step, type, number, vector, result, ...)                                       \
  KERNEL(step##_##type) {                                                                          \
    const number *factors = given->factors;                                                        \
    const number *offsets = given->offsets;                                                        \
    if (given->vary) {                                                                             \
      LOOP(WITH_OWN_COEFFICIENTS(vector, result), __VA_ARGS__)                                     \
    } else {                                                                                       \
      const vector factor = *factors - (vector){0};                                                \
      const vector offset = *offsets - (vector){0};                                                \
      LOOP(result, __VA_ARGS__)                                                                    \
    }                                                                                              \
  }
STEPS(DEFINE_STEP)

/* Four pixels are taken from a load of 16 bytes. It starts at the first of them, but near the end
 * of the row it ends at the last, so that it never leaves the row. Coefficients so large that
 * results might not fit an int are left to scalar code. */
#define DEFINE_CHANNEL(to, round, ...)                                                             \
  VECTOR_INLINE void channel_part_##to(char *restrict dst, const char *src, size_t count,          \
                                       size_t spacing, int lead, float factor, float offset) {     \
    const ints picks = (number_lanes() * (int)spacing + lead) | (int)0x80808000;                   \
    LOOP(round(to_floats(pick_lanes(src - lead + i * spacing, 4 * spacing, picks)) * factor +      \
               offset),                                                                            \
         __VA_ARGS__)                                                                              \
  }                                                                                                \
  KERNEL(channel_##to) {                                                                           \
    const float factor = *(const float *)given->factors;                                           \
    const float offset = *(const float *)given->offsets;                                           \
    const size_t spacing = given->spacing;                                                         \
    if (count < 2 * PT_LANE_BYTES || !(fabsf(factor) + fabsf(offset) < 0x1p22F)) {                 \
      pt_scalar_conversions.normalize_channel[PT_##to](dst, src, count, given);                    \
      return;                                                                                      \
    }                                                                                              \
    const size_t most = count - PT_LANE_BYTES;                                                     \
    channel_part_##to(dst, src, most, spacing, 0, factor, offset);                                 \
    channel_part_##to(dst + most * SIZE_OF(__VA_ARGS__), src + most * spacing, PT_LANE_BYTES,      \
                      spacing, PT_LANE_BYTES - 1 - 3 * (int)spacing, factor, offset);              \
  }
#define SIZE_OF(lanes, size, ...) (size)
#define CHANNELS(X)                                                                                \
  X(FLOAT32, (floats), TO_FLOATS)                                                                  \
  X(FLOAT16, (floats), TO_FLOAT16)                                                                 \
  X(INT8, round_small, TO_INT8)                                                                    \
  X(UINT8, round_small, TO_UINT8)
CHANNELS(DEFINE_CHANNEL)

#define LIST_CHANNEL(to, ...) .normalize_channel[PT_##to] = channel_##to,
#define LIST_CAST(from, to, ...) .cast[PT_##from][PT_##to] = cast_##from##_##to,
#define LIST_STEP(step, type, ...) .step[PT_##type] = step##_##type,

static const pt_conversions conversions = {CASTS(LIST_CAST) STEPS(LIST_STEP)
                                               CHANNELS(LIST_CHANNEL)};

#endif
