#include "copy/kernels/kernels.h"

#ifdef PT_HAS_NEON_KERNELS
#include "copy/kernels/neon/target.h"

typedef uint8x16_t lanes;
enum { LANE_COUNT = 1 };

VECTOR_INLINE lanes load_starts(const char *first, const char *last, size_t size_bytes) {
  (void)last;
  if (size_bytes == PT_LANE_BYTES) return vld1q_u8((const uint8_t *)first);
  uint64_t bits = 0;
  memcpy(&bits, first, size_bytes);
  return (lanes)vdupq_n_u64(bits);
}

VECTOR_INLINE void store_starts(char *first, const char *last, lanes x, size_t size_bytes) {
  (void)last;
  memcpy(first, &x, size_bytes);
}

VECTOR_INLINE void store_adjacent_lanes(char *dst, lanes x) {
  vst1q_u8((uint8_t *)dst, x);
}

VECTOR_INLINE lanes zip_low(lanes a, lanes b, size_t size) {
  if (size == 1) return vzip1q_u8(a, b);
  if (size == 2) return (lanes)vzip1q_u16((uint16x8_t)a, (uint16x8_t)b);
  if (size == 4) return (lanes)vzip1q_u32((uint32x4_t)a, (uint32x4_t)b);
  return (lanes)vzip1q_u64((uint64x2_t)a, (uint64x2_t)b);
}

VECTOR_INLINE lanes zip_high(lanes a, lanes b, size_t size) {
  if (size == 1) return vzip2q_u8(a, b);
  if (size == 2) return (lanes)vzip2q_u16((uint16x8_t)a, (uint16x8_t)b);
  if (size == 4) return (lanes)vzip2q_u32((uint32x4_t)a, (uint32x4_t)b);
  return (lanes)vzip2q_u64((uint64x2_t)a, (uint64x2_t)b);
}

VECTOR_INLINE lanes pick_bytes(lanes x, lanes picks) {
  return vqtbl1q_u8(x, picks);
}

#include "copy/kernels/vector/move.h"
#include "copy/kernels/vector/transpose.h"

/* There is no streaming kernel: Arm's cores notice long writes and bypass the cache unasked. */
const pt_moves pt_neon_moves = {.transpose = {transpose_1, transpose_2, transpose_4, transpose_8},
                                .transpose_strips = {transpose_strips_1, transpose_strips_2,
                                                     transpose_strips_4, transpose_strips_8},
                                .shuffle = shuffle,
                                .gather_runs = gather_runs};
#endif
