/* The limit of a copy: as many bytes read and written, in order, with no other work. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
enum { VECTOR_BYTES = 64 };
#elif defined(__AVX2__)
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

typedef uint64_t vector __attribute__((vector_size(VECTOR_BYTES)));

static inline __attribute__((always_inline)) void move(char *dst, const char *src, size_t steps,
                                                       size_t writes, size_t reads) {
  for (size_t step = 0; step < steps; step++) {
    vector sum = {1};
    for (size_t i = 0; i < reads; i++, src += VECTOR_BYTES) {
      vector next;
      memcpy(&next, src, VECTOR_BYTES);
      sum ^= next;
    }
    for (size_t i = 0; i < writes; i++, dst += VECTOR_BYTES) memcpy(dst, &sum, VECTOR_BYTES);
  }
}

/* One size is 1, 2, 4 or 8 times the other. */
void plain_loop(char *dst, size_t dst_bytes, const char *src, size_t src_bytes) {
#pragma GCC unroll 4
  for (size_t ratio = 1; ratio <= 8; ratio *= 2) {
    if (dst_bytes == ratio * src_bytes) {
      move(dst, src, src_bytes / VECTOR_BYTES, ratio, 1);
    } else if (src_bytes == ratio * dst_bytes) {
      move(dst, src, dst_bytes / VECTOR_BYTES, 1, ratio);
    }
  }
}
