/* The transposes in squares whose side is a cache line, so that each line is visited once. */
#ifndef PYTENSOR_COPY_KERNELS_AVX512_TRANSPOSE_H
#define PYTENSOR_COPY_KERNELS_AVX512_TRANSPOSE_H

#include "copy/kernels/vector/types.h"

enum { MAX_HALF = LANES / 2 }; /* of a square's rows */

VECTOR_INLINE __m512i zip(__m512i a, __m512i b, size_t size, bool high) {
  if (size == 4) return high ? _mm512_unpackhi_epi32(a, b) : _mm512_unpacklo_epi32(a, b);
  return high ? _mm512_unpackhi_epi64(a, b) : _mm512_unpacklo_epi64(a, b);
}

/* Transposes each 16-byte lane of two groups of `count` vectors. */
VECTOR_INLINE void transpose_lanes(__m512i *rows, size_t count, size_t size) {
  UNROLLED(round, count / 2) {
    __m512i zipped[MAX_HALF];
    UNROLLED(i, 2 * count) {
      const size_t from = i / count * count + i % count / 2;
      zipped[i] = zip(rows[from], rows[from + count / 2], size, i % 2);
    }
    UNROLLED(i, 2 * count) rows[i] = zipped[i];
  }
}

/* Loading halves of two columns into each vector saves a round of shuffles. */
VECTOR_INLINE void transpose_square(char *restrict dst, ptrdiff_t pitch, const char *restrict src,
                                    const ptrdiff_t *restrict columns, size_t size) {
  const size_t quarter = PT_LANE_BYTES / size;
  __m512i halves[2][MAX_HALF];
  UNROLLED(i, 2 * quarter) {
    const size_t x = i / quarter * 2 * quarter + i % quarter;
    UNROLLED(half, 2) {
      const char *from = src + half * (VECTOR_BYTES / 2);
      halves[half][i] = (__m512i)join((__m256i)load_half_ints(from + columns[x]),
                                      (__m256i)load_half_ints(from + columns[x + quarter]));
    }
  }
  UNROLLED(half, 2) {
    transpose_lanes(halves[half], quarter, size);
    UNROLLED(i, 2 * quarter) {
      const __m512i left = halves[half][i % quarter];
      const __m512i right = halves[half][i % quarter + quarter];
      KEEP_WHOLE(dst);
      store_ints(dst, (ints)(i < quarter ? _mm512_shuffle_i32x4(left, right, 0x88)
                                         : _mm512_shuffle_i32x4(left, right, 0xDD)));
      dst += pitch;
    }
  }
}

/* The last square in each direction overlaps the one before it. */
VECTOR_INLINE void transpose_squares(char *dst, const char *src, const pt_transposition *given,
                                     size_t size) {
  const pt_transposition tile = *given;
  const size_t side = VECTOR_BYTES / size;
  if (tile.width < side || tile.height < side) {
    pt_avx2_moves.transpose[pt_transpose_index(size)](dst, src, given);
    return;
  }
  for (size_t top = 0; top < tile.height; top += side) {
    const size_t y = top + side < tile.height ? top : tile.height - side;
    for (size_t left = 0; left < tile.width; left += side) {
      const size_t x = left + side < tile.width ? left : tile.width - side;
      transpose_square(dst + (ptrdiff_t)y * tile.pitch + x * size, tile.pitch, src + y * size,
                       tile.src_columns + x, size);
    }
  }
}

static VECTOR_TARGET void transpose_4(char *dst, const char *src, const pt_transposition *tile) {
  transpose_squares(dst, src, tile, 4);
}

static VECTOR_TARGET void transpose_8(char *dst, const char *src, const pt_transposition *tile) {
  transpose_squares(dst, src, tile, 8);
}

#endif
