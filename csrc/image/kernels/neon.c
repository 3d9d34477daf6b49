/* The image kernels with NEON. */
#include "image/kernels/kernels.h"

#ifdef PT_HAS_NEON_KERNELS
#include "copy/kernels/neon/target.h"
#include "image/kernels/vector_types.h"

#define BINARY(type, name, as, instruction)                                                        \
  VECTOR_INLINE type name(type a, type b) {                                                        \
    return (type)instruction((as)a, (as)b);                                                        \
  }
BINARY(ints, look_up, uint8x16_t, vqtbl1q_u8)
BINARY(ints, lower_by, uint8x16_t, vqsubq_u8)
BINARY(ints, zip_low, uint8x16_t, vzip1q_u8)
BINARY(ints, zip_high, uint8x16_t, vzip2q_u8)
BINARY(uints, add_neighbours, uint32x4_t, vpaddq_u32)

VECTOR_INLINE int32x4_t low_products(int16x8_t a, int16x8_t b) {
  return vmull_s16(vget_low_s16(a), vget_low_s16(b));
}

VECTOR_INLINE ints multiply_pairs(ints a, ints b) {
  return (ints)vpaddq_s32(low_products((int16x8_t)a, (int16x8_t)b),
                          vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

VECTOR_INLINE shorts multiply_high(shorts a, shorts b) {
  return (shorts)vuzp2q_s16((int16x8_t)low_products((int16x8_t)a, (int16x8_t)b),
                            (int16x8_t)vmull_high_s16((int16x8_t)a, (int16x8_t)b));
}

VECTOR_INLINE void load_pixels(const uint8_t *src, size_t pixel_bytes, ints *out_planes) {
  if (pixel_bytes == 2) {
    const uint8x16x2_t loaded = vld2q_u8(src);
    UNROLLED(c, 2) out_planes[c] = (ints)loaded.val[c];
  } else if (pixel_bytes == 3) {
    const uint8x16x3_t loaded = vld3q_u8(src);
    UNROLLED(c, 3) out_planes[c] = (ints)loaded.val[c];
  } else {
    const uint8x16x4_t loaded = vld4q_u8(src);
    UNROLLED(c, 4) out_planes[c] = (ints)loaded.val[c];
  }
}

VECTOR_INLINE void store_pixels(uint8_t *dst, const ints *planes) {
  const uint8x16x3_t all = {{(uint8x16_t)planes[0], (uint8x16_t)planes[1], (uint8x16_t)planes[2]}};
  vst3q_u8(dst, all);
}

VECTOR_INLINE shorts widen(const uint8_t *src) {
  return (shorts)vmovl_u8(vld1_u8(src));
}

VECTOR_INLINE ints narrow(shorts a, shorts b) {
  return (ints)vqmovun_high_s16(vqmovun_s16((int16x8_t)a), (int16x8_t)b);
}

VECTOR_INLINE shorts to_shorts(ints a, ints b) {
  return (shorts)vqmovn_high_s32(vqmovn_s32((int32x4_t)a), (int32x4_t)b);
}

VECTOR_INLINE ints reverse_lanes(ints x) {
  return x;
}

VECTOR_INLINE ints pack_lanes(const ints *x) {
  return narrow(to_shorts(x[0], x[1]), to_shorts(x[2], x[3]));
}

VECTOR_INLINE ints load_windows(const uint8_t *row, const int32_t *offsets) {
  return load_ints(row + offsets[0]);
}

VECTOR_INLINE ints load_samples(const uint8_t *pixels, const int32_t *offsets, size_t gap) {
  (void)gap;
  return (ints)vcombine_u8(vld1_u8(pixels + offsets[0]), vld1_u8(pixels + offsets[1]));
}

VECTOR_INLINE shorts multiply_bytes(ints a, ints b) {
  return (shorts)vpaddq_u16(vmull_u8(vget_low_u8((uint8x16_t)a), vget_low_u8((uint8x16_t)b)),
                            vmull_high_u8((uint8x16_t)a, (uint8x16_t)b));
}

VECTOR_INLINE void transpose_lanes(ints *x) {
  int64x2_t halves[4];
  UNROLLED(i, 2) {
    halves[i] = (int64x2_t)vzip1q_s32((int32x4_t)x[2 * i], (int32x4_t)x[2 * i + 1]);
    halves[2 + i] = (int64x2_t)vzip2q_s32((int32x4_t)x[2 * i], (int32x4_t)x[2 * i + 1]);
  }
  UNROLLED(i, 2) {
    x[2 * i] = (ints)vzip1q_s64(halves[2 * i], halves[2 * i + 1]);
    x[2 * i + 1] = (ints)vzip2q_s64(halves[2 * i], halves[2 * i + 1]);
  }
}

VECTOR_INLINE void store_as_shorts(uint8_t *dst, ints a, ints b) {
  vst1q_u8(dst, (uint8x16_t)to_shorts(a, b));
}

VECTOR_INLINE void store_as_bytes(uint8_t *dst, ints a, ints b) {
  vst1_u8(dst, vqmovun_s16((int16x8_t)to_shorts(a, b)));
}

VECTOR_INLINE ints clamp_to_ints(const doubles *x, double low, double high) {
  int64x2_t halves[2];
  UNROLLED(i, 2) {
    halves[i] = vcvtq_s64_f64(
        vminq_f64(vmaxnmq_f64((float64x2_t)x[i], vdupq_n_f64(low)), vdupq_n_f64(high)));
  }
  return (ints)vuzp1q_s32((int32x4_t)halves[0], (int32x4_t)halves[1]);
}

#include "image/kernels/vector_gathers.h"
#include "image/kernels/vector_rows.h"

static const pt_gather_kernels gathers = GATHER_KERNELS;
const pt_row_kernels pt_neon_rows = {ROW_KERNELS, &gathers, NULL, NULL};
#endif
