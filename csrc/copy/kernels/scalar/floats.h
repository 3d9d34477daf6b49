/* The narrow floats, and rounding, in plain C. */
#ifndef PYTENSOR_COPY_KERNELS_SCALAR_FLOATS_H
#define PYTENSOR_COPY_KERNELS_SCALAR_FLOATS_H

#include <math.h>
#include <string.h>

#include "copy/kernels/kernels.h"

static inline uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float float_of(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

/* A float format whose exponent is narrower than float32's. */
typedef struct small_format {
  uint32_t width;
  uint32_t fraction_width;
  uint32_t bias;
  uint32_t overflow; /* the first code past the finite ones: infinity, or NaN if there is none */
  uint32_t nan;
} small_format;

static const small_format float16_format = {16, 10, 15, 0x7C00, 0x7E00};
static const small_format e4m3fn_format = {8, 3, 7, 0x7F, 0x7F};
static const small_format e5m2_format = {8, 2, 15, 0x7C, 0x7E};

static inline float widen_small(uint32_t code, small_format format) {
  const uint32_t sign = code >> (format.width - 1) << 31;
  const uint32_t magnitude = code & ((1U << (format.width - 1)) - 1);
  const uint32_t aligned = magnitude << (23 - format.fraction_width);
  if (magnitude >= format.overflow) {
    const bool infinite = magnitude == format.overflow && magnitude != format.nan;
    return float_of(sign | (infinite ? 0x7F800000 : 0x7FC00000 | aligned));
  }
  if (magnitude >> format.fraction_width)
    return float_of(sign | (aligned + ((127 - format.bias) << 23)));
  const float step = float_of((128 - format.bias - format.fraction_width) << 23);
  return float_of(sign | bits_of((float)magnitude * step));
}

static inline uint32_t shift_to_nearest_even(uint32_t bits, uint32_t shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

/* A NaN keeps the top of its payload and becomes quiet, as it does in hardware. */
static inline uint32_t narrow_small(float value, small_format format) {
  const uint32_t sign = bits_of(value) >> 31 << (format.width - 1);
  const uint32_t magnitude = bits_of(value) & 0x7FFFFFFF;
  const uint32_t shift = 23 - format.fraction_width;
  if (magnitude > 0x7F800000) return sign | format.nan | ((magnitude & 0x7FFFFF) >> shift);
  if (magnitude < (128 - format.bias) << 23) {
    /* This sum's last place is the subnormals' step, so the addition does the rounding. */
    const uint32_t anchor = (128 - format.bias + shift) << 23;
    return sign | (bits_of(float_of(magnitude) + float_of(anchor)) - anchor);
  }
  const uint32_t code = shift_to_nearest_even(magnitude - ((127 - format.bias) << 23), shift);
  return sign | (code < format.overflow ? code : format.overflow);
}

static inline float widen_bfloat16(uint32_t code) {
  return float_of(code << 16);
}

static inline uint16_t narrow_bfloat16(float value) {
  const uint32_t bits = bits_of(value);
  return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : shift_to_nearest_even(bits, 16));
}

/* Rounding to odd: towards zero, with the last bit set if anything was lost. */
static inline float double_to_odd(double value) {
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  bits = (bits | ((bits & PT_ODD_DROPPED_BITS) + PT_ODD_DROPPED_BITS)) & ~PT_ODD_DROPPED_BITS;
  memcpy(&value, &bits, sizeof value);
  return (float)value;
}

static inline float unsigned_to_odd(uint64_t value) {
  /* What float64 cannot hold is folded into one bit, far below float32's last. */
  if (value >> 53) value = (value & ~UINT64_C(0x7FF)) | (value & 0x7FF ? 0x800 : 0);
  return double_to_odd((double)value);
}

static inline float signed_to_odd(int64_t value) {
  return value < 0 ? -unsigned_to_odd(0 - (uint64_t)value) : unsigned_to_odd((uint64_t)value);
}

/* Half to even, saturating, with NaN as 0. */
static inline int64_t round_signed(double value, int64_t low, int64_t high) {
  if (isnan(value)) return 0;
  if (value <= (double)low) return low;
  return value >= (double)high ? high : (int64_t)rint(value);
}

static inline uint64_t round_unsigned(double value) {
  if (!(value > 0)) return 0;
  return value >= 0x1p64 ? UINT64_MAX : (uint64_t)rint(value);
}

#endif
