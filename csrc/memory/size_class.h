/* Size classes: each multiple of the alignment up to four of them, then four classes to every
 * doubling, so that a large size is rounded up by less than a quarter. */
#ifndef PYTENSOR_MEMORY_SIZE_CLASS_H
#define PYTENSOR_MEMORY_SIZE_CLASS_H

#include "pytensor/base.h"

#define PT_CLASSES_PER_DOUBLING 4
/* Enough for any int64_t. */
#define PT_CLASS_COUNT 224

/* `multiple` is a power of two. */
static inline int64_t pt_round_up(int64_t size_bytes, int64_t multiple) {
  return (size_bytes + multiple - 1) & -multiple;
}

/* How many bytes on from `address` the next multiple is; 0 if it is one. */
static inline int64_t pt_distance_to_multiple(const void *address, int64_t multiple) {
  return (int64_t)((0 - (uintptr_t)address) % (uintptr_t)multiple);
}

/* The smallest class that holds a positive size. */
static inline int pt_size_class(int64_t size_bytes) {
  int64_t units = (size_bytes - 1) / PT_ALIGNMENT_BYTES;
  int doublings = 0;
  for (; units >= (int64_t)2 * PT_CLASSES_PER_DOUBLING; units /= 2) doublings++;
  return doublings * PT_CLASSES_PER_DOUBLING + (int)units;
}

static inline int64_t pt_class_size_bytes(int size_class) {
  const int doublings =
      size_class < PT_CLASSES_PER_DOUBLING ? 0 : size_class / PT_CLASSES_PER_DOUBLING - 1;
  const int64_t units = size_class - doublings * PT_CLASSES_PER_DOUBLING + 1;
  return units * PT_ALIGNMENT_BYTES << doublings;
}

#endif
