/* The vector conversions, as the table `conversions`. They accept LANES elements or more. */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_CONVERT_H
#define PYTENSOR_COPY_KERNELS_VECTOR_CONVERT_H

#include "copy/kernels/vector/numbers.h"

/* A tail that is shorter than a vector is done as the last whole one, in part over again. */
#define TAIL(result, lanes, size, store, how)                                                      \
  for (; first < count; first += (lanes)) {                                                        \
    if (first + (lanes) > count) first = count - (lanes);                                          \
    store(dst + first * (size), NTH(0, lanes, result));                                            \
  }
/* A store that straddles two cache lines costs as much as two, so a long loop avoids them. */
#define HEAD(result, lanes, size, store, how)                                                      \
  size_t first = 0;                                                                                \
  if ((lanes) * (size) >= VECTOR_BYTES && count >= (size_t)8 * (lanes) &&                          \
      count_to_aligned(dst, size)) {                                                               \
    store(dst, NTH(0, lanes, result));                                                             \
    first = count_to_aligned(dst, size);                                                           \
  }
#define EACH_FOUR(lanes, ...)                                                                      \
  for (; first + (size_t)4 * (lanes) <= count; first += (size_t)4 * (lanes))
#define LOOP(result, ...)                                                                          \
  HEAD(result, __VA_ARGS__)                                                                        \
  EACH_FOUR(__VA_ARGS__) STORE_FOUR(dst, result, __VA_ARGS__);                                     \
  TAIL(result, __VA_ARGS__)

/* `guess` is cheaper than `result`, and the same wherever `doubt` is zero. */
#define GUESSING_LOOP(guess, doubt, result, ...)                                                   \
  size_t first = 0;                                                                                \
  EACH_FOUR(__VA_ARGS__) {                                                                         \
    const ints doubts =                                                                            \
        NTH(0, LANES, doubt) | NTH(1, LANES, doubt) | NTH(2, LANES, doubt) | NTH(3, LANES, doubt); \
    if (__builtin_expect(all_set((longs)((longs)doubts == 0)), true)) {                            \
      STORE_FOUR(dst, guess, __VA_ARGS__);                                                         \
    } else {                                                                                       \
      STORE_FOUR(dst, result, __VA_ARGS__);                                                        \
    }                                                                                              \
  }                                                                                                \
  TAIL(all_set((longs)((longs)(doubt) == 0)) ? (guess) : (result), __VA_ARGS__)

#define KERNEL(name)                                                                               \
  static VECTOR_TARGET void name(char *restrict dst, const char *restrict src, size_t count,       \
                                 __attribute__((unused)) const pt_coefficients *given)

/* The source from element `i`. LANES elements of 64 bits fill two vectors. */
#define INTS load_ints(src + i * 4)
#define FLOATS load_floats(src + i * 4)
#define FLOAT16S load_FLOAT16(src + i * 2)
#define BFLOATS load_BFLOAT16(src + i * 2)
#define LONGS(half) load_longs(src + i * 8 + (size_t)(half) * VECTOR_BYTES)
#define DOUBLES(half) load_doubles(src + i * 8 + (size_t)(half) * VECTOR_BYTES)
#define LONGS_AS_INTS saturate_longs(LONGS(0), LONGS(1))
#define BYTES load_bytes(src + i)
#define DOUBLES_AS_FLOATS narrow_doubles(DOUBLES(0), DOUBLES(1))
#define DOUBLES_AS_ODD doubles_to_odd(DOUBLES(0), DOUBLES(1))

/* X(from, to, result, where it goes) */
#define NARROW_INTEGER_CASTS(X, type, size, round)                                                 \
  X(type, INT32, load_##type(src + i * (size)), TO_INTS)                                           \
  X(type, FLOAT32, to_floats(load_##type(src + i * (size))), TO_FLOATS)                            \
  X(INT32, type, INTS, TO_##type)                                                                  \
  X(FLOAT32, type, round(FLOATS), TO_##type)
#define BYTE_CASTS(X, type, round)                                                                 \
  NARROW_INTEGER_CASTS(X, type, 1, round)                                                          \
  X(type, BFLOAT16, (ints)((uints)to_floats(load_##type(src + i)) >> 16), TO_UINT16)               \
  X(type, INT64, load_##type(src + i), TO_WIDER(ints, longs))                                      \
  X(type, FLOAT64, load_##type(src + i), TO_WIDER(ints, doubles))                                  \
  X(INT64, type, longs_for_bytes(LONGS(0), LONGS(1)), TO_##type)                                   \
  X(BFLOAT16, type, round(BFLOATS), TO_##type)
#define CASTS(X)                                                                                   \
  BYTE_CASTS(X, INT8, round_for_signed)                                                            \
  BYTE_CASTS(X, UINT8, round_for_unsigned)                                                         \
  NARROW_INTEGER_CASTS(X, INT16, 2, round_for_signed)                                              \
  NARROW_INTEGER_CASTS(X, UINT16, 2, round_for_unsigned)                                           \
  X(BOOL, INT32, -(load_UINT8(src + i) != 0), TO_INTS)                                             \
  X(BOOL, FLOAT32, to_floats(-(load_UINT8(src + i) != 0)), TO_FLOATS)                              \
  X(INT32, BOOL, -(INTS != 0), TO_UINT8)                                                           \
  X(INT32, INT64, widen_ints(load_half_ints(src + i * 4)), TO_LONGS)                               \
  X(INT32, FLOAT32, to_floats(INTS), TO_FLOATS)                                                    \
  X(INT32, FLOAT64, ints_to_doubles(load_half_ints(src + i * 4)), TO_DOUBLES)                      \
  X(INT32, ODD_FLOAT32, ints_to_odd(INTS), TO_FLOATS)                                              \
  X(INT64, INT32, LONGS_AS_INTS, TO_INTS)                                                          \
  X(INT64, FLOAT16, to_floats(LONGS_AS_INTS), TO_FLOAT16)                                          \
  X(INT64, FLOAT64, longs_to_doubles(LONGS(0)), TO_DOUBLES)                                        \
  X(FLOAT16, INT32, round_to_ints(FLOAT16S), TO_INTS)                                              \
  X(FLOAT16, INT64, FLOAT16S, TO_WIDER(floats, longs))                                             \
  X(FLOAT16, FLOAT32, FLOAT16S, TO_FLOATS)                                                         \
  X(FLOAT16, FLOAT64, FLOAT16S, TO_WIDER(floats, doubles))                                         \
  X(BFLOAT16, INT64, BFLOATS, TO_WIDER(floats, longs))                                             \
  X(BFLOAT16, FLOAT64, BFLOATS, TO_WIDER(floats, doubles))                                         \
  X(BFLOAT16, INT32, round_to_ints(BFLOATS), TO_INTS)                                              \
  X(BFLOAT16, FLOAT32, BFLOATS, TO_FLOATS)                                                         \
  X(FLOAT32, BOOL, -(FLOATS != 0), TO_UINT8)                                                       \
  X(FLOAT32, INT32, round_to_ints(FLOATS), TO_INTS)                                                \
  X(FLOAT32, INT64, FLOATS, TO_WIDER(floats, longs))                                               \
  X(FLOAT32, FLOAT16, FLOATS, TO_FLOAT16)                                                          \
  X(FLOAT32, FLOAT64, widen_floats(load_half_floats(src + i * 4)), TO_DOUBLES)                     \
  X(FLOAT64, INT64, round_to_longs(DOUBLES(0)), TO_LONGS)                                          \
  X(FLOAT64, FLOAT16, DOUBLES_AS_ODD, TO_FLOAT16)                                                  \
  X(FLOAT64, FLOAT32, DOUBLES_AS_FLOATS, TO_FLOATS)                                                \
  X(FLOAT64, ODD_FLOAT32, DOUBLES_AS_ODD, TO_FLOATS)

#define DEFINE_CAST(from, to, ...)                                                                 \
  KERNEL(cast_##from##_##to) {                                                                     \
    LOOP(__VA_ARGS__)                                                                              \
  }
CASTS(DEFINE_CAST)

/* X(from, to, result): these stay bytes, of which a vector holds more than a kernel may be given.
 */
#define BYTEWISE_CASTS(X)                                                                          \
  X(INT8, UINT8, BYTES &(BYTES > 0))                                                               \
  X(UINT8, INT8, (BYTES | (BYTES < 0)) & INT8_MAX)

#define DEFINE_BYTEWISE_CAST(from, to, result)                                                     \
  KERNEL(cast_##from##_##to) {                                                                     \
    if (count < VECTOR_BYTES) {                                                                    \
      pt_scalar_conversions.cast[PT_##from][PT_##to](dst, src, count, given);                      \
      return;                                                                                      \
    }                                                                                              \
    LOOP(result, VECTOR_BYTES, 1, store_bytes, ONE_BY_ONE)                                         \
  }
BYTEWISE_CASTS(DEFINE_BYTEWISE_CAST)

/* X(from, to, guess, doubt, result, where it goes) */
#define INT64_CAST(X, to, quick, exact)                                                            \
  X(INT64, to, quick(low_halves(LONGS(0), LONGS(1))), overflows_int(LONGS(0), LONGS(1)),           \
    exact(longs_to_odd_doubles(LONGS(0)), longs_to_odd_doubles(LONGS(1))), TO_FLOATS)
#define FLOAT64_CAST(X, to, where)                                                                 \
  X(FLOAT64, to, low_halves(plant(DOUBLES(0)), plant(DOUBLES(1))) ^ INT32_MIN,                     \
    high_halves(plant(DOUBLES(0)), plant(DOUBLES(1))) ^ (int32_t)(ROUNDER_BITS >> 32),             \
    low_halves(plant_saturated(DOUBLES(0)), plant_saturated(DOUBLES(1))) ^ INT32_MIN, TO_##where)
#define GUESSING_CASTS(X)                                                                          \
  FLOAT64_CAST(X, INT8, INT8)                                                                      \
  FLOAT64_CAST(X, UINT8, UINT8)                                                                    \
  FLOAT64_CAST(X, INT32, INTS)                                                                     \
  X(FLOAT32, BFLOAT16, round_to_bfloat16(FLOATS), FLOATS != FLOATS, to_bfloat16(FLOATS),           \
    TO_UINT16)                                                                                     \
  X(FLOAT64, BFLOAT16, (ints)(((uints)DOUBLES_AS_FLOATS + 0x8000) >> 16),                          \
    is_tie_or_nan(DOUBLES_AS_FLOATS), to_bfloat16(DOUBLES_AS_ODD), TO_UINT16)                      \
  INT64_CAST(X, FLOAT32, to_floats, narrow_doubles)                                                \
  INT64_CAST(X, ODD_FLOAT32, ints_to_odd, doubles_to_odd)                                          \
  X(INT32, BFLOAT16, round_to_bfloat16(to_floats(INTS)),                                           \
    (ints)((uints)INTS + 0x1000000) & -0x2000000, round_to_bfloat16(ints_to_odd(INTS)), TO_UINT16)

#define DEFINE_GUESSING_CAST(from, to, ...)                                                        \
  KERNEL(cast_##from##_##to) {                                                                     \
    GUESSING_LOOP(__VA_ARGS__)                                                                     \
  }
GUESSING_CASTS(DEFINE_GUESSING_CAST)

VECTOR_INLINE ints quantize(floats x, floats scale, floats zero_point) {
  return round_for_signed(at_least(x / scale, -0x1p17F)) +
         __builtin_convertvector(zero_point, ints);
}

/* X(step, type, the coefficients' type and vector, result in `factor` and `offset`, where to) */
#define DEQUANTIZE(X, type, size)                                                                  \
  X(dequantize, type, float, floats, (to_floats(load_##type(src + i * (size))) - offset) * factor, \
    TO_FLOATS)
#define QUANTIZE(X, type)                                                                          \
  X(quantize, type, float, floats, quantize(FLOATS, factor, offset), TO_##type)
#define STEPS(X)                                                                                   \
  DEQUANTIZE(X, INT8, 1)                                                                           \
  DEQUANTIZE(X, UINT8, 1)                                                                          \
  DEQUANTIZE(X, INT16, 2)                                                                          \
  DEQUANTIZE(X, UINT16, 2)                                                                         \
  QUANTIZE(X, INT16)                                                                               \
  QUANTIZE(X, UINT16)                                                                              \
  X(normalize, UINT8, float, floats, to_floats(load_UINT8(src + i)) * factor + offset, TO_FLOATS)  \
  X(normalize, FLOAT32, float, floats, FLOATS *factor + offset, TO_FLOATS)                         \
  X(normalize, FLOAT64, double, doubles, DOUBLES(0) * factor + offset, TO_DOUBLES)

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

/* Division is slow, so this multiplies by a little less and by a little more than the reciprocal.
 * Where both products round to one integer, the quotient between them does too. They differ for all
 * that is too large for the addition to round, and their difference is NaN for what is not finite.
 */
#define BELOW (FLOATS * lower + 0x1.8p23F)
#define ABOVE (FLOATS * upper + 0x1.8p23F)
#define DEFINE_QUICK_QUANTIZE(type)                                                                \
  QUANTIZE(DEFINE_STEP, type)                                                                      \
  KERNEL(quickly_quantize_##type) {                                                                \
    const float scale = *(const float *)given->factors;                                            \
    if (given->vary || !(scale > 0x1p-100F && scale < 0x1p100F)) {                                 \
      quantize_##type(dst, src, count, given);                                                     \
      return;                                                                                      \
    }                                                                                              \
    const floats factor = scale - (floats){0};                                                     \
    const floats offset = *(const float *)given->offsets - (floats){0};                            \
    const floats lower = (1 - 0x1p-21F) / factor;                                                  \
    const floats upper = (1 + 0x1p-21F) / factor;                                                  \
    const ints shift = __builtin_convertvector(offset, ints) - 0x4B400000;                         \
    GUESSING_LOOP((ints)BELOW + shift, (ints)(ABOVE - BELOW), quantize(FLOATS, factor, offset),    \
                  TO_##type)                                                                       \
  }
DEFINE_QUICK_QUANTIZE(INT8)
DEFINE_QUICK_QUANTIZE(UINT8)

#define LIST_CAST(from, to, ...) .cast[PT_##from][PT_##to] = cast_##from##_##to,
#define LIST_STEP(step, type, ...) .step[PT_##type] = step##_##type,

static const pt_conversions conversions = {.quantize[PT_INT8] = quickly_quantize_INT8,
                                           .quantize[PT_UINT8] = quickly_quantize_UINT8,
                                           CASTS(LIST_CAST) BYTEWISE_CASTS(LIST_CAST)
                                               GUESSING_CASTS(LIST_CAST) STEPS(LIST_STEP)};

#endif
