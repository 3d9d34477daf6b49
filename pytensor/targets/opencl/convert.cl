/* The arithmetic of one element. It gives the bits that the host's engine gives. */
#pragma OPENCL FP_CONTRACT OFF
#if HAS_DOUBLES
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

/* A kernel's form folds away only where it is seen as a constant. */
#define INLINE static inline __attribute__((always_inline))

enum { BOOL, SIGNED, UNSIGNED, FLOAT, FLOAT16, BFLOAT16, FLOAT8_E4M3FN, FLOAT8_E5M2 };

typedef struct {
  long kind;
  long size;
} type;

/* A float format with fewer exponent bits than float32. */
typedef struct {
  uint sign;
  uint fraction_bits;
  uint bias;
  uint limit; /* the first code that is not finite */
} small_format;

INLINE small_format format_of(long kind) {
  const small_format float16 = {0x8000, 10, 15, 0x7C00};
  const small_format e4m3fn = {0x80, 3, 7, 0x7F};
  const small_format e5m2 = {0x80, 2, 15, 0x7C};
  return kind == FLOAT16 ? float16 : kind == FLOAT8_E4M3FN ? e4m3fn : e5m2;
}

INLINE float widen(uint code, long kind) {
  if (kind == BFLOAT16) return as_float(code << 16);
  const small_format format = format_of(kind);
  const uint rest = code & (format.sign - 1);
  uint bits = (rest << (23 - format.fraction_bits)) + ((127 - format.bias) << 23);
  if (rest >> format.fraction_bits == 0)
    bits = as_uint((float)rest * as_float((128 - format.bias - format.fraction_bits) << 23));
  if (rest >= format.limit)
    bits = rest == format.limit && kind != FLOAT8_E4M3FN ? 0x7F800000 : 0x7FC00000;
  return as_float(code & format.sign ? bits | 0x80000000 : bits);
}

INLINE uint drop_bits_to_even(uint bits, uint count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

INLINE uint narrow(float value, long kind) {
  const uint rest = as_uint(value) & 0x7FFFFFFF;
  const bool is_nan = rest > 0x7F800000;
  if (kind == BFLOAT16) return is_nan ? 0x7FC0 : drop_bits_to_even(as_uint(value), 16);
  const small_format format = format_of(kind);
  const uint dropped = 23 - format.fraction_bits;
  uint code = min(drop_bits_to_even(rest - ((127 - format.bias) << 23), dropped), format.limit);
  if (rest < (128 - format.bias) << 23) {
    /* A subnormal. Adding this rounds it to a whole number of the format's smallest steps. */
    const uint shifter = (128 - format.bias + dropped) << 23;
    code = as_uint(as_float(rest) + as_float(shifter)) - shifter;
  }
  if (is_nan) code = format.sign - 1;
  return as_int(value) < 0 ? code | format.sign : code;
}

/* An integer of 65 bits, so that any two of 64 can be subtracted. */
typedef struct {
  bool negative;
  ulong magnitude;
} integer;

/* A stored integer, less a zero point. */
INLINE integer distance_from(ulong bits, type from, long zero) {
  const long unused = 64 - 8 * from.size;
  if (from.kind == BOOL) bits = bits != 0;
  if (from.kind == SIGNED) bits = (long)(bits << unused) >> unused;
  integer result;
  result.negative = from.kind == SIGNED ? (long)bits < zero : bits < (ulong)zero;
  result.magnitude = result.negative ? zero - bits : bits - zero;
  return result;
}

INLINE ulong highest(type of) {
  return ULONG_MAX >> (64 - 8 * of.size + (of.kind == SIGNED));
}

INLINE long lowest(type of) {
  return of.kind == SIGNED ? ~highest(of) : 0;
}

/* zero + value, held within the type's range. */
INLINE ulong saturate(integer value, type to, long zero) {
  if (value.negative) return zero - min(value.magnitude, (ulong)zero - lowest(to));
  return zero + min(value.magnitude, highest(to) - zero);
}

/* Towards zero, with the last bit set if anything was lost. A later rounding to a narrower float
 * is then as good as the only one. */
INLINE ulong round_to_odd(ulong magnitude) {
  const ulong lost = (1ul << max(40 - (int)clz(magnitude), 0)) - 1;
  return (magnitude | ((magnitude & lost) + lost)) & ~lost;
}

INLINE float to_float(integer value) {
  return value.negative ? -(float)value.magnitude : (float)value.magnitude;
}

/* Of up to 16 bits. Arithmetic in 32 bits is what vector units have. */
INLINE float small_to_float(ulong bits, type from) {
  if (from.kind == SIGNED) return from.size == 1 ? (char)bits : (short)bits;
  return from.kind == BOOL ? bits != 0 : (ushort)bits;
}

INLINE ulong from_float(float value, type to, long zero) {
  if (to.kind == BOOL) return as_uint(value) << 1 != 0;
  if (to.kind > FLOAT) return narrow(value, to.kind);
#if HAS_DOUBLES
  if (to.kind == FLOAT && to.size == 8) return as_ulong((double)value);
#endif
  if (to.kind == FLOAT) return as_uint(value);
  if (to.size <= 2) {
    const float low = lowest(to) - zero;
    const float high = (long)highest(to) - zero;
    const float held = value < low ? low : value > high ? high : value == value ? value : 0;
    /* Floats near this are whole numbers, so the sum rounds half to even. */
    const float shifter = 0x1.8p23f;
    return as_int(held + shifter) - as_int(shifter) + (int)zero;
  }
  const float whole = rint(fabs(value));
  const integer rounded = {value < 0, whole >= 0x1p64f ? ULONG_MAX : whole > 0 ? (ulong)whole : 0};
  return saturate(rounded, to, zero);
}

INLINE float divide(float value, float divisor) {
#if HAS_DOUBLES && !DIVIDES_EXACTLY
  return (float)((double)value / divisor);
#else
  return value / divisor;
#endif
}

#if HAS_DOUBLES
INLINE double to_double(integer value) {
  return value.negative ? -(double)value.magnitude : (double)value.magnitude;
}

INLINE ulong from_double(double value, type to) {
  if (to.kind == BOOL) return value != 0;
  if (to.kind == FLOAT) return to.size == 8 ? as_ulong(value) : as_uint((float)value);
  if (to.kind > FLOAT) {
    /* Rounded to odd, with few enough bits left that even a subnormal float32 holds them. */
    const ulong bits = as_ulong(value);
    const ulong lost = (1ul << 40) - 1;
    return narrow((float)as_double((bits | ((bits & lost) + lost)) & ~lost), to.kind);
  }
  const double whole = rint(fabs(value));
  const integer rounded = {value < 0, whole >= 0x1p64 ? ULONG_MAX : whole > 0 ? (ulong)whole : 0};
  return saturate(rounded, to, 0);
}
#endif
