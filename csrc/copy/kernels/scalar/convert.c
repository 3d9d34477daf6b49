/* The conversions that define every result. Pairs that are missing here go through a hub type. */
#include "copy/kernels/kernels.h"
#include "copy/kernels/scalar/floats.h"

/* How each dtype is stored, under its constant's name. */
typedef uint8_t BOOL_t, UINT8_t, FLOAT8_E4M3FN_t, FLOAT8_E5M2_t;
typedef uint16_t UINT16_t, FLOAT16_t, BFLOAT16_t;
typedef int8_t INT8_t;
typedef int16_t INT16_t;
typedef int32_t INT32_t;
typedef int64_t INT64_t;
typedef uint32_t UINT32_t;
typedef uint64_t UINT64_t;
typedef float FLOAT32_t, ODD_FLOAT32_t;
typedef double FLOAT64_t;

static inline int64_t clamp(int64_t value, int64_t low, int64_t high) {
  const int64_t raised = value < low ? low : value;
  return raised > high ? high : raised;
}

static inline uint64_t cap(uint64_t value, uint64_t high) {
  return value > high ? high : value;
}

/* value - zero_point, rounded once, though it may need 65 bits. */
static inline float signed_distance(int64_t value, int64_t zero_point) {
  return value < zero_point ? -(float)((uint64_t)zero_point - (uint64_t)value)
                            : (float)((uint64_t)value - (uint64_t)zero_point);
}

static inline float unsigned_distance(uint64_t value, int64_t zero_point) {
  const uint64_t zero = (uint64_t)zero_point;
  return value < zero ? -(float)(zero - value) : (float)(value - zero);
}

/* zero_point + round(steps), held within [low, high], as the bits of a 64-bit integer. */
static inline uint64_t step_from(int64_t zero_point, float steps, int64_t low, uint64_t high) {
  const uint64_t zero = (uint64_t)zero_point;
  if (steps < 0) return zero - cap(round_unsigned(-steps), zero - (uint64_t)low);
  return zero + cap(round_unsigned(steps), high - zero);
}

/* `result` is an expression in the element `x`, and `k`, the index of its coefficients. */
#define KERNEL(name, from, to, result)                                                             \
  static void name(char *restrict dst, const char *restrict src, size_t count,                     \
                   const pt_coefficients *given) {                                                 \
    const pt_coefficients with = *given;                                                           \
    for (size_t i = 0, k = 0; i < count; i++, k += with.vary) {                                    \
      from##_t x;                                                                                  \
      memcpy(&x, src + i * sizeof x, sizeof x);                                                    \
      const to##_t y = (to##_t)(result);                                                           \
      memcpy(dst + i * sizeof y, &y, sizeof y);                                                    \
    }                                                                                              \
  }
#define FACTOR(type) ((const type *)with.factors)[k]
#define OFFSET(type) ((const type *)with.offsets)[k]

/* X(from, to, result) */
#define NARROW_INTEGER_CASTS(X, type, low, high)                                                   \
  X(type, INT32, x)                                                                                \
  X(type, FLOAT32, x)                                                                              \
  X(INT32, type, clamp(x, low, high))                                                              \
  X(FLOAT32, type, round_signed(x, low, high))
#define SMALL_FLOAT_CASTS(X, type, format)                                                         \
  X(type, FLOAT32, widen_small(x, format))                                                         \
  X(FLOAT32, type, narrow_small(x, format))
#define WIDE_INTEGER_CASTS(X, type, rounded)                                                       \
  X(type, FLOAT32, x)                                                                              \
  X(type, FLOAT64, x)                                                                              \
  X(FLOAT32, type, rounded)                                                                        \
  X(FLOAT64, type, rounded)
/* Common pairs, which the vector kernels convert in one pass though a hub would do. */
#define BYTE_SHORT_CUTS(X, type, low, high)                                                        \
  X(type, INT64, x)                                                                                \
  X(type, FLOAT64, x)                                                                              \
  X(INT64, type, clamp(x, low, high))                                                              \
  X(FLOAT64, type, round_signed(x, low, high))                                                     \
  X(BFLOAT16, type, round_signed(widen_bfloat16(x), low, high))
#define SHORT_CUTS(X)                                                                              \
  BYTE_SHORT_CUTS(X, INT8, INT8_MIN, INT8_MAX)                                                     \
  BYTE_SHORT_CUTS(X, UINT8, 0, UINT8_MAX)                                                          \
  X(INT8, UINT8, x < 0 ? 0 : x)                                                                    \
  X(UINT8, INT8, x > INT8_MAX ? INT8_MAX : x)                                                      \
  X(INT8, BFLOAT16, bits_of(x) >> 16)                                                              \
  X(UINT8, BFLOAT16, bits_of(x) >> 16)                                                             \
  X(INT32, BFLOAT16, narrow_bfloat16(signed_to_odd(x)))                                            \
  X(INT64, FLOAT16, narrow_small((float)x, float16_format))                                        \
  X(BFLOAT16, INT32, round_signed(widen_bfloat16(x), INT32_MIN, INT32_MAX))                        \
  X(BFLOAT16, INT64, round_signed(widen_bfloat16(x), INT64_MIN, INT64_MAX))                        \
  X(BFLOAT16, FLOAT64, widen_bfloat16(x))                                                          \
  X(FLOAT16, INT32, round_signed(widen_small(x, float16_format), INT32_MIN, INT32_MAX))            \
  X(FLOAT16, INT64, round_signed(widen_small(x, float16_format), INT64_MIN, INT64_MAX))            \
  X(FLOAT16, FLOAT64, widen_small(x, float16_format))                                              \
  X(FLOAT64, FLOAT16, narrow_small(double_to_odd(x), float16_format))                              \
  X(FLOAT64, BFLOAT16, narrow_bfloat16(double_to_odd(x)))
#define CASTS(X)                                                                                   \
  SHORT_CUTS(X)                                                                                    \
  NARROW_INTEGER_CASTS(X, INT8, INT8_MIN, INT8_MAX)                                                \
  NARROW_INTEGER_CASTS(X, UINT8, 0, UINT8_MAX)                                                     \
  NARROW_INTEGER_CASTS(X, INT16, INT16_MIN, INT16_MAX)                                             \
  NARROW_INTEGER_CASTS(X, UINT16, 0, UINT16_MAX)                                                   \
  SMALL_FLOAT_CASTS(X, FLOAT16, float16_format)                                                    \
  SMALL_FLOAT_CASTS(X, FLOAT8_E4M3FN, e4m3fn_format)                                               \
  SMALL_FLOAT_CASTS(X, FLOAT8_E5M2, e5m2_format)                                                   \
  WIDE_INTEGER_CASTS(X, INT32, round_signed(x, INT32_MIN, INT32_MAX))                              \
  WIDE_INTEGER_CASTS(X, UINT32, round_signed(x, 0, UINT32_MAX))                                    \
  WIDE_INTEGER_CASTS(X, INT64, round_signed(x, INT64_MIN, INT64_MAX))                              \
  WIDE_INTEGER_CASTS(X, UINT64, round_unsigned(x))                                                 \
  X(BOOL, INT32, x != 0)                                                                           \
  X(BOOL, FLOAT32, x != 0)                                                                         \
  X(INT32, BOOL, x != 0)                                                                           \
  X(FLOAT32, BOOL, x != 0)                                                                         \
  X(FLOAT64, BOOL, x != 0)                                                                         \
  X(BFLOAT16, FLOAT32, widen_bfloat16(x))                                                          \
  X(FLOAT32, BFLOAT16, narrow_bfloat16(x))                                                         \
  X(FLOAT32, FLOAT64, x)                                                                           \
  X(FLOAT64, FLOAT32, x)                                                                           \
  X(INT32, UINT32, clamp(x, 0, INT32_MAX))                                                         \
  X(INT32, INT64, x)                                                                               \
  X(INT32, UINT64, clamp(x, 0, INT32_MAX))                                                         \
  X(UINT32, INT32, cap(x, INT32_MAX))                                                              \
  X(UINT32, INT64, x)                                                                              \
  X(UINT32, UINT64, x)                                                                             \
  X(INT64, INT32, clamp(x, INT32_MIN, INT32_MAX))                                                  \
  X(INT64, UINT32, clamp(x, 0, UINT32_MAX))                                                        \
  X(INT64, UINT64, clamp(x, 0, INT64_MAX))                                                         \
  X(UINT64, INT32, cap(x, INT32_MAX))                                                              \
  X(UINT64, UINT32, cap(x, UINT32_MAX))                                                            \
  X(UINT64, INT64, cap(x, INT64_MAX))                                                              \
  X(INT32, ODD_FLOAT32, signed_to_odd(x))                                                          \
  X(UINT32, ODD_FLOAT32, signed_to_odd(x))                                                         \
  X(INT64, ODD_FLOAT32, signed_to_odd(x))                                                          \
  X(UINT64, ODD_FLOAT32, unsigned_to_odd(x))                                                       \
  X(FLOAT64, ODD_FLOAT32, double_to_odd(x))

#define DEFINE_CAST(from, to, result) KERNEL(cast_##from##_##to, from, to, result)
CASTS(DEFINE_CAST)

#define NORMALIZED ((float)((float)(FACTOR(float) * (float)x) + OFFSET(float)))
KERNEL(normalize_UINT8, UINT8, FLOAT32, NORMALIZED)
KERNEL(normalize_FLOAT32, FLOAT32, FLOAT32, NORMALIZED)
KERNEL(normalize_FLOAT64, FLOAT64, FLOAT64, (double)(FACTOR(double) * x) + OFFSET(double))

/* X(type, its zero points' type, its distance from one, low, high) */
#define QUANTIZED(X)                                                                               \
  X(INT8, float, (float)x - OFFSET(float), INT8_MIN, INT8_MAX)                                     \
  X(UINT8, float, (float)x - OFFSET(float), 0, UINT8_MAX)                                          \
  X(INT16, float, (float)x - OFFSET(float), INT16_MIN, INT16_MAX)                                  \
  X(UINT16, float, (float)x - OFFSET(float), 0, UINT16_MAX)                                        \
  X(INT32, int64_t, signed_distance(x, OFFSET(int64_t)), INT32_MIN, INT32_MAX)                     \
  X(UINT32, int64_t, signed_distance(x, OFFSET(int64_t)), 0, UINT32_MAX)                           \
  X(INT64, int64_t, signed_distance(x, OFFSET(int64_t)), INT64_MIN, INT64_MAX)                     \
  X(UINT64, int64_t, unsigned_distance(x, OFFSET(int64_t)), 0, UINT64_MAX)

#define DEFINE_QUANTIZED(type, zero_type, distance, low, high)                                     \
  KERNEL(dequantize_##type, type, FLOAT32, FACTOR(float) * (distance))                             \
  KERNEL(quantize_##type, FLOAT32, type,                                                           \
         step_from((int64_t)OFFSET(zero_type), x / FACTOR(float), low, high))
QUANTIZED(DEFINE_QUANTIZED)

#define LIST_CAST(from, to, result) .cast[PT_##from][PT_##to] = cast_##from##_##to,
#define LIST_QUANTIZED(type, ...)                                                                  \
  .dequantize[PT_##type] = dequantize_##type, .quantize[PT_##type] = quantize_##type,

const pt_conversions pt_scalar_conversions = {.normalize[PT_UINT8] = normalize_UINT8,
                                              .normalize[PT_FLOAT32] = normalize_FLOAT32,
                                              .normalize[PT_FLOAT64] = normalize_FLOAT64,
                                              CASTS(LIST_CAST) QUANTIZED(LIST_QUANTIZED)};

static const pt_moves no_moves;
static const pt_image_kernels no_images;

const pt_kernels pt_scalar_kernels = {"scalar", &pt_scalar_conversions, 0, &no_moves, &no_images,
                                      {NULL}};
