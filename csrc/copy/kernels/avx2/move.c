#include "copy/kernels/kernels.h"

#ifdef PT_HAS_X86_KERNELS
#include "copy/kernels/avx2/target.h"

typedef __m256i lanes;
enum { LANE_COUNT = 2 };

VECTOR_INLINE lanes load_starts(const char *first, const char *last, size_t size_bytes) {
  if (size_bytes == PT_LANE_BYTES) return load_lanes(first, last);
  int64_t bits[2] = {0};
  memcpy(&bits[0], first, size_bytes == 4 ? 4 : 8);
  memcpy(&bits[1], last, size_bytes == 4 ? 4 : 8);
  return size_bytes == 4
             ? _mm256_blend_epi32(_mm256_set1_epi32((int)bits[0]), _mm256_set1_epi32((int)bits[1]),
                                  0xF0)
             : _mm256_blend_epi32(_mm256_set1_epi64x(bits[0]), _mm256_set1_epi64x(bits[1]), 0xF0);
}

VECTOR_INLINE void store_starts(char *first, char *last, lanes x, size_t size_bytes) {
  const __m128i halves[] = {_mm256_castsi256_si128(x), _mm256_extracti128_si256(x, 1)};
  memcpy(first, &halves[0], size_bytes);
  memcpy(last, &halves[1], size_bytes);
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
#include "copy/kernels/vector/transpose.h"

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
    {transpose_1, transpose_2, transpose_4, transpose_8},
    {transpose_strips_1, transpose_strips_2, transpose_strips_4, transpose_strips_8},
    shuffle,
    gather_runs,
    stream,
    fence};
#endif
