#include "copy/kernels/kernels.h"

#ifdef PT_HAS_NEON_KERNELS
#include "copy/kernels/neon/target.h"

VECTOR_INLINE uint32x2_t load_four_bytes(const char *src) {
  uint32_t four;
  memcpy(&four, src, sizeof four);
  return vdup_n_u32(four);
}

VECTOR_INLINE ints load_INT8(const char *src) {
  return (ints)vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)load_four_bytes(src))));
}

VECTOR_INLINE ints load_UINT8(const char *src) {
  return (ints)vmovl_u16(vget_low_u16(vmovl_u8((uint8x8_t)load_four_bytes(src))));
}

VECTOR_INLINE ints load_INT16(const char *src) {
  return (ints)vmovl_s16((int16x4_t)load_half_ints(src));
}

VECTOR_INLINE ints load_UINT16(const char *src) {
  return (ints)vmovl_u16((uint16x4_t)load_half_ints(src));
}

VECTOR_INLINE floats load_FLOAT16(const char *src) {
  return (floats)vcvt_f32_f16((float16x4_t)load_half_ints(src));
}

VECTOR_INLINE int16x8_t pack_shorts(ints a, ints b) {
  return vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b);
}

VECTOR_INLINE void store_INT8(char *dst, ints x) {
  const int8x8_t four = vqmovn_s16(pack_shorts(x, x));
  memcpy(dst, &four, LANES);
}

VECTOR_INLINE void store_UINT8(char *dst, ints x) {
  const uint8x8_t four = vqmovun_s16(pack_shorts(x, x));
  memcpy(dst, &four, LANES);
}

VECTOR_INLINE void store_INT16(char *dst, ints x) {
  store_half_ints(dst, (half_ints)vqmovn_s32((int32x4_t)x));
}

VECTOR_INLINE void store_UINT16(char *dst, ints x) {
  store_half_ints(dst, (half_ints)vqmovun_s32((int32x4_t)x));
}

VECTOR_INLINE void store_FLOAT16(char *dst, floats x) {
  store_half_ints(dst, (half_ints)vcvt_f16_f32((float32x4_t)x));
}

VECTOR_INLINE ints pack_signed_lanes(ints a, ints b, ints c, ints d) {
  return (ints)vqmovn_high_s16(vqmovn_s16(pack_shorts(a, b)), pack_shorts(c, d));
}

VECTOR_INLINE void store_INT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_ints(dst, pack_signed_lanes(a, b, c, d));
}

VECTOR_INLINE ints pack_lanes(ints a, ints b, ints c, ints d) {
  return (ints)vqmovun_high_s16(vqmovun_s16(pack_shorts(a, b)), pack_shorts(c, d));
}

VECTOR_INLINE void store_UINT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_ints(dst, pack_lanes(a, b, c, d));
}

VECTOR_INLINE ints spread_lanes(const char *src, size_t step) {
  (void)step;
  return load_ints(src);
}

VECTOR_INLINE void scatter_lanes(char *dst, size_t step, ints x) {
  (void)step;
  store_ints(dst, x);
}

VECTOR_INLINE ints look_up(ints x, ints picks) {
  return (ints)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)picks);
}

VECTOR_INLINE ints round_to_ints(floats x) {
  return (ints)vcvtnq_s32_f32((float32x4_t)x);
}

VECTOR_INLINE ints round_small(floats x) {
  return round_to_ints(x);
}

VECTOR_INLINE floats at_most(floats x, float limit) {
  return (floats)vminq_f32((float32x4_t)x, vdupq_n_f32(limit));
}

VECTOR_INLINE floats at_least(floats x, float limit) {
  return (floats)vmaxq_f32((float32x4_t)x, vdupq_n_f32(limit));
}

VECTOR_INLINE ints saturate_longs(longs low, longs high) {
  return (ints)vqmovn_high_s64(vqmovn_s64((int64x2_t)low), (int64x2_t)high);
}

VECTOR_INLINE ints low_halves(longs low, longs high) {
  return (ints)vuzp1q_s32((int32x4_t)low, (int32x4_t)high);
}

VECTOR_INLINE ints high_halves(longs low, longs high) {
  return (ints)vuzp2q_s32((int32x4_t)low, (int32x4_t)high);
}

VECTOR_INLINE doubles widen_floats(half_floats x) {
  return (doubles)vcvt_f64_f32((float32x2_t)x);
}

VECTOR_INLINE longs widen_ints(half_ints x) {
  return (longs)vmovl_s32((int32x2_t)x);
}

VECTOR_INLINE doubles ints_to_doubles(half_ints x) {
  return (doubles)vcvtq_f64_s64((int64x2_t)widen_ints(x));
}

VECTOR_INLINE floats join_floats(half_floats low, half_floats high) {
  return (floats)vcombine_f32((float32x2_t)low, (float32x2_t)high);
}

VECTOR_INLINE bool all_set(longs mask) {
  return vminvq_u32((uint32x4_t)mask) != 0;
}

#include "copy/kernels/vector/split.h"

#include "copy/kernels/vector/convert.h"
#include "copy/kernels/vector/image.h"

const pt_kernels pt_neon_kernels = {"neon", &conversions, LANES, &pt_neon_moves, &images, {NULL}};
#endif
