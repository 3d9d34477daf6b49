#include "copy/kernels/kernels.h"

#ifdef PT_HAS_NEON_KERNELS
#include "copy/kernels/neon/target.h"

VECTOR_INLINE uint32x2_t load_four_bytes(const char *src) {
  uint32_t bytes;
  memcpy(&bytes, src, sizeof bytes);
  return vdup_n_u32(bytes);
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
  const int8x8_t bytes = vqmovn_s16(pack_shorts(x, x));
  memcpy(dst, &bytes, LANES);
}

VECTOR_INLINE void store_UINT8(char *dst, ints x) {
  const uint8x8_t bytes = vqmovun_s16(pack_shorts(x, x));
  memcpy(dst, &bytes, LANES);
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

VECTOR_INLINE void store_INT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_ints(dst, (ints)vqmovn_high_s16(vqmovn_s16(pack_shorts(a, b)), pack_shorts(c, d)));
}

VECTOR_INLINE void store_UINT8_4(char *dst, ints a, ints b, ints c, ints d) {
  store_ints(dst, (ints)vqmovun_high_s16(vqmovun_s16(pack_shorts(a, b)), pack_shorts(c, d)));
}

VECTOR_INLINE ints pick_lanes(const char *src, size_t step, ints picks) {
  (void)step;
  return (ints)vqtbl1q_u8(vld1q_u8((const uint8_t *)src), (uint8x16_t)picks);
}

VECTOR_INLINE ints round_to_ints(floats x) {
  return (ints)vcvtnq_s32_f32((float32x4_t)x);
}

VECTOR_INLINE ints round_small(floats x) {
  return round_to_ints(x);
}

VECTOR_INLINE ints round_to_shorts(floats x) {
  const int32x4_t rounded = (int32x4_t)round_to_ints(x);
  return (ints)vmaxq_s32(vminq_s32(rounded, vdupq_n_s32(1 << 17)), vdupq_n_s32(-(1 << 17)));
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

VECTOR_INLINE half_ints narrow_longs(longs x) {
  return (half_ints)vmovn_s64((int64x2_t)x);
}

VECTOR_INLINE bool all_set(longs mask) {
  return vminvq_u32((uint32x4_t)mask) != 0;
}

#include "copy/kernels/vector/convert.h"

const pt_kernels pt_neon_kernels = {"neon", &conversions, LANES, &pt_neon_moves};
#endif
