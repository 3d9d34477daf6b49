/* The transposes in strips, with one store for each cache line of the result. */
#ifndef PYTENSOR_COPY_KERNELS_AVX512_TRANSPOSE_H
#define PYTENSOR_COPY_KERNELS_AVX512_TRANSPOSE_H

#include "copy/kernels/vector/types.h"

enum { MAX_ROWS = LANES / 2 }; /* that are made at a time */

VECTOR_INLINE __m512i zip(__m512i a, __m512i b, size_t size, bool high) {
  if (size == 4) return high ? _mm512_unpackhi_epi32(a, b) : _mm512_unpacklo_epi32(a, b);
  return high ? _mm512_unpackhi_epi64(a, b) : _mm512_unpacklo_epi64(a, b);
}

/* Transposes each 16-byte lane of two groups of `count` vectors. */
VECTOR_INLINE void transpose_lanes(__m512i *rows, size_t count, size_t size) {
  UNROLLED(round, count / 2) {
    __m512i zipped[MAX_ROWS];
    UNROLLED(i, 2 * count) {
      const size_t from = i / count * count + i % count / 2;
      zipped[i] = zip(rows[from], rows[from + count / 2], size, i % 2);
    }
    UNROLLED(i, 2 * count) rows[i] = zipped[i];
  }
}

/* Loading half a vector from each of two columns saves a round of shuffles. */
VECTOR_INLINE void transpose_lines(char *restrict dst, ptrdiff_t pitch, const char *restrict src,
                                   const ptrdiff_t *restrict columns, size_t size) {
  const size_t quarter = PT_LANE_BYTES / size;
  __m512i rows[MAX_ROWS];
  KEEP_WHOLE(src);
  UNROLLED(i, 2 * quarter) {
    const size_t x = i / quarter * 2 * quarter + i % quarter;
    rows[i] = (__m512i)join((__m256i)load_half_ints(src + columns[x]),
                            (__m256i)load_half_ints(src + columns[x + quarter]));
  }
  transpose_lanes(rows, quarter, size);
  UNROLLED(i, 2 * quarter) {
    const __m512i left = rows[i % quarter];
    const __m512i right = rows[i % quarter + quarter];
    KEEP_WHOLE(dst);
    store_ints(dst, (ints)(i < quarter ? _mm512_shuffle_i32x4(left, right, 0x88)
                                       : _mm512_shuffle_i32x4(left, right, 0xDD)));
    dst += pitch;
  }
}

/* The last rows of a strip overlap those before them. */
VECTOR_INLINE void transpose_strips(char *dst, const char *src, pt_transposition tile,
                                    size_t size) {
  const size_t depth = VECTOR_BYTES / 2 / size;
  const size_t last = tile.height - depth;
  for (size_t x = 0; x < tile.width; x += VECTOR_BYTES / size) {
    for (size_t next = 0; next < tile.height; next += depth) {
      const size_t y = next < last ? next : last;
      transpose_lines(dst + (ptrdiff_t)y * tile.pitch + x * size, tile.pitch, src + y * size,
                      tile.src_columns + x, size);
    }
  }
}

static VECTOR_TARGET void transpose_strips_4(char *dst, const char *src,
                                             const pt_transposition *tile) {
  transpose_strips(dst, src, *tile, 4);
}

static VECTOR_TARGET void transpose_strips_8(char *dst, const char *src,
                                             const pt_transposition *tile) {
  transpose_strips(dst, src, *tile, 8);
}

#endif
