/* The vector types, for a file that has defined VECTOR_BYTES and VECTOR_TARGET.
 *
 * The vector kernels are written once, with the compiler's vector operators. Each instruction set
 * adds only what those cannot say well: widening loads, saturating stores and a few shuffles. */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_TYPES_H
#define PYTENSOR_COPY_KERNELS_VECTOR_TYPES_H

#include <string.h>

#include "copy/kernels/kernels.h"

#ifndef VECTOR_INLINE
#define VECTOR_INLINE static inline __attribute__((always_inline)) VECTOR_TARGET
#endif

#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (size_t i = 0; i < (count); i++)

/* Hides how a pointer was reached, or the compiler would keep one for each row, and spill them. */
#define KEEP_WHOLE(pointer) __asm__("" : "+r"(pointer))

enum { LANES = VECTOR_BYTES / 4 };

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t ints __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t uints __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t bytes __attribute__((vector_size(VECTOR_BYTES)));

/* These have half as many elements. */
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t longs __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t ulongs __attribute__((vector_size(VECTOR_BYTES)));
typedef float half_floats __attribute__((vector_size(VECTOR_BYTES / 2)));
typedef int32_t half_ints __attribute__((vector_size(VECTOR_BYTES / 2)));

/* Where in a row a load is. It may reach past its own pixels only towards the rest of the row. */
typedef enum row_part { ROW_START, ROW_MIDDLE, ROW_END } row_part;

/* The elements of `size` bytes before the next address at which a vector is aligned. */
VECTOR_INLINE size_t count_to_aligned(const char *address, size_t size) {
  return -(uintptr_t)address % VECTOR_BYTES / size;
}

/* The rows of a crop are too far apart for the CPU to see the next one coming. In a dense batch a
 * row is a whole picture, and the next would leave the cache again before its turn. */
VECTOR_INLINE const char *row_to_prefetch(const char *pixels, const pt_image *image, size_t y) {
  enum { MAX_WIDTH = 8192 };
  return y + 1 < image->height && image->width <= MAX_WIDTH ? pixels + image->pixel_row_stride
                                                            : pixels;
}

VECTOR_INLINE void prefetch_bytes(const char *first, size_t size_bytes) {
  const size_t line_count = (size_bytes - 1) / PT_LINE_BYTES + 1;
  UNROLLED(i, line_count) PT_PREFETCH(first + i * PT_LINE_BYTES);
}

#define DEFINE_ACCESS(type)                                                                        \
  VECTOR_INLINE type load_##type(const void *src) {                                                \
    type value;                                                                                    \
    memcpy(&value, src, sizeof value);                                                             \
    return value;                                                                                  \
  }                                                                                                \
  VECTOR_INLINE void store_##type(char *dst, type value) {                                         \
    memcpy(dst, &value, sizeof value);                                                             \
  }
DEFINE_ACCESS(floats)
DEFINE_ACCESS(ints)
DEFINE_ACCESS(bytes)
DEFINE_ACCESS(doubles)
DEFINE_ACCESS(longs)
DEFINE_ACCESS(half_floats)
DEFINE_ACCESS(half_ints)

#endif
