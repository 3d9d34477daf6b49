#include "copy/kernels/kernels.h"

#ifdef PT_HAS_X86_KERNELS
#include "copy/kernels/avx2/target.h"

typedef __m256i lanes;
enum { LANE_COUNT = 2 };

VECTOR_INLINE void store_lanes(char *first, char *last, lanes x) {
  _mm_storeu_si128((void *)first, _mm256_castsi256_si128(x));
  _mm_storeu_si128((void *)last, _mm256_extracti128_si256(x, 1));
}

VECTOR_INLINE void store_adjacent_lanes(char *dst, lanes x) {
  _mm256_storeu_si256((void *)dst, x);
}

VECTOR_INLINE lanes zip_low(lanes a, lanes b, size_t size) {
  if (size == 1) return _mm256_unpacklo_epi8(a, b);
  if (size == 2) return _mm256_unpacklo_epi16(a, b);
  return size == 4 ? _mm256_unpacklo_epi32(a, b) : _mm256_unpacklo_epi64(a, b);
}

VECTOR_INLINE lanes zip_high(lanes a, lanes b, size_t size) {
  if (size == 1) return _mm256_unpackhi_epi8(a, b);
  if (size == 2) return _mm256_unpackhi_epi16(a, b);
  return size == 4 ? _mm256_unpackhi_epi32(a, b) : _mm256_unpackhi_epi64(a, b);
}

VECTOR_INLINE lanes pick_bytes(lanes x, lanes picks) {
  return _mm256_shuffle_epi8(x, picks);
}

#include "copy/kernels/vector/move.h"

/* Only whole cache lines are streamed: part of one would cost a read from memory. */
static VECTOR_TARGET void stream(char *dst, const char *src, size_t size_bytes) {
  size_t at = (size_t)(-(uintptr_t)dst % PT_LINE_BYTES);
  if (at > size_bytes) at = size_bytes;
  if (at) memcpy(dst, src, at);
  for (; at + PT_LINE_BYTES <= size_bytes; at += PT_LINE_BYTES) {
    _mm256_stream_si256((void *)(dst + at), (__m256i)load_ints(src + at));
    _mm256_stream_si256((void *)(dst + at + 32), (__m256i)load_ints(src + at + 32));
  }
  if (at < size_bytes) memcpy(dst + at, src + at, size_bytes - at);
}

static VECTOR_TARGET void fence(void) {
  _mm_sfence();
}

const pt_moves pt_avx2_moves = {
    {transpose_1, transpose_2, transpose_4, transpose_8}, shuffle, stream, fence};
#endif
