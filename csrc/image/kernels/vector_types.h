/* The vector types that the image kernels add to the copy engine's. */
#ifndef PYTENSOR_IMAGE_KERNELS_VECTOR_TYPES_H
#define PYTENSOR_IMAGE_KERNELS_VECTOR_TYPES_H

#include "copy/kernels/vector/types.h"
#include "image/kernels/kernels.h"

typedef int16_t shorts __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t ushorts __attribute__((vector_size(VECTOR_BYTES)));
typedef uint8_t octets __attribute__((vector_size(VECTOR_BYTES)));

VECTOR_INLINE ints repeat_pair(const int16_t *weights) {
  int32_t pair = 0;
  memcpy(&pair, weights, sizeof pair);
  return pair - (ints){0};
}

/* Joins the sums of the low and the high weights, and rounds. The parts may wrap, as the whole does
 * not. */
VECTOR_INLINE ints round_sums(uints low, uints high, int bits) {
  return (ints)(low + (high << PT_HIGH_WEIGHT_BITS) + (1U << (bits - 1))) >> bits;
}

#endif
