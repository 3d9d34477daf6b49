/* The vector transposes, on registers of LANE_COUNT independent 16-byte lanes.
 *
 * The including file provides the type `lanes`, and:
 *   load_starts, store_starts  the first 4, 8 or 16 bytes of the first lane and of the last
 *   store_adjacent_lanes
 *   zip_low, zip_high          interleave the elements of half of each lane of two registers */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_TRANSPOSE_H
#define PYTENSOR_COPY_KERNELS_VECTOR_TRANSPOSE_H

#include "copy/kernels/vector/types.h"

enum { STRIP_BYTES = LANE_COUNT * PT_LANE_BYTES };

/* What one lane transposes at a time: a square that fills it, or a corner of that for a tile that
 * is too small. All three are constants, so the compiler drops the work that a corner does not
 * need. */
typedef struct patch {
  size_t size; /* of an element */
  size_t width;
  size_t height;
} patch;

/* The last lane's patch is `apart` columns to the right of the first's. */
VECTOR_INLINE void load_transposed(lanes *rows, const char *src, const ptrdiff_t *columns,
                                   size_t apart, patch shape) {
  const size_t side = PT_LANE_BYTES / shape.size;
  UNROLLED(i, side) {
    const size_t x = i % shape.width;
    rows[i] = load_starts(src + columns[x], src + columns[x + apart], shape.height * shape.size);
  }
  UNROLLED(round, (size_t)__builtin_ctz((unsigned)side)) {
    lanes zipped[PT_LANE_BYTES];
    UNROLLED(i, side / 2) {
      zipped[2 * i] = zip_low(rows[i], rows[i + side / 2], shape.size);
      zipped[2 * i + 1] = zip_high(rows[i], rows[i + side / 2], shape.size);
    }
    UNROLLED(i, side) rows[i] = zipped[i];
  }
}

/* `count` patches, one below another. */
VECTOR_INLINE void transpose_patches(char *dst, ptrdiff_t pitch, const char *src,
                                     const ptrdiff_t *restrict columns, size_t count, size_t apart,
                                     bool adjacent, patch shape) {
  KEEP_WHOLE(src);
  UNROLLED(k, count) {
    lanes rows[PT_LANE_BYTES];
    load_transposed(rows, src + k * shape.height * shape.size, columns, apart, shape);
    UNROLLED(i, shape.height) {
      if (i % 4 == 0) KEEP_WHOLE(dst);
      char *row = dst + (ptrdiff_t)(i % 4) * pitch;
      if (adjacent) {
        store_adjacent_lanes(row, rows[i]);
      } else {
        store_starts(row, row + apart * shape.size, rows[i], shape.width * shape.size);
      }
      if (i % 4 == 3 || i == shape.height - 1) dst = row + pitch;
    }
  }
}

/* Works down a strip, from row `top` to `bottom`. The last patch overlaps the one above it. */
VECTOR_INLINE void transpose_strip(char *dst, ptrdiff_t pitch, const char *src,
                                   const ptrdiff_t *columns, size_t top, size_t bottom,
                                   size_t apart, bool adjacent, patch shape) {
  const size_t last = bottom - shape.height;
  for (size_t next = top; next < bottom; next += shape.height) {
    const size_t y = next < last ? next : last;
    transpose_patches(dst + (ptrdiff_t)y * pitch, pitch, src + y * shape.size, columns, 1, apart,
                      adjacent, shape);
  }
}

/* For a tile that is narrower than a strip: one patch at its left edge, and one at its right. */
VECTOR_INLINE void transpose_narrow(char *dst, const char *src, pt_transposition tile,
                                    patch shape) {
  const size_t apart = tile.width - shape.width;
  transpose_strip(dst, tile.pitch, src, tile.src_columns, 0, tile.height, (LANE_COUNT - 1) * apart,
                  false, shape);
  if (LANE_COUNT == 1 && apart)
    transpose_strip(dst + apart * shape.size, tile.pitch, src, tile.src_columns + apart, 0,
                    tile.height, 0, false, shape);
}

/* Works across the tile a cache line of the source at a time. */
VECTOR_INLINE void transpose_wide(char *dst, const char *src, pt_transposition tile, patch shape) {
  const size_t strip = STRIP_BYTES / shape.size;
  const size_t depth = PT_LINE_BYTES / shape.size;
  const size_t last = tile.width - strip;
  const size_t apart = strip - shape.width;
  size_t top = 0;
  /* A strip of large elements has few enough columns to keep their addresses in registers. */
  for (; shape.size >= 4 && 4 * shape.height == depth && top + depth <= tile.height; top += depth) {
    for (size_t next = 0; next < tile.width; next += strip) {
      const size_t x = next < last ? next : last;
      ptrdiff_t columns[STRIP_BYTES / 4];
      UNROLLED(i, strip) columns[i] = tile.src_columns[x + i];
      transpose_patches(dst + (ptrdiff_t)top * tile.pitch + x * shape.size, tile.pitch,
                        src + top * shape.size, columns, 4, apart, true, shape);
    }
  }
  for (; top < tile.height; top += depth) {
    const size_t bottom = top + depth < tile.height ? top + depth : tile.height;
    for (size_t next = 0; next < tile.width; next += strip) {
      const size_t x = next < last ? next : last;
      transpose_strip(dst + x * shape.size, tile.pitch, src, tile.src_columns + x, top, bottom,
                      apart, true, shape);
    }
  }
}

/* A square of whole cache lines. Its first strips wait on the stack for the last. */
VECTOR_INLINE void transpose_block(char *restrict dst, ptrdiff_t pitch, const char *restrict src,
                                   const ptrdiff_t *restrict columns, patch shape) {
  enum { WAITING = PT_LINE_BYTES / STRIP_BYTES - 1 };
  const size_t strip = STRIP_BYTES / shape.size;
  const size_t side = PT_LINE_BYTES / shape.size;
  lanes waiting[WAITING][PT_LINE_BYTES];
  for (size_t s = 0; s < WAITING; s++) {
    for (size_t y = 0; y < side; y += shape.height)
      load_transposed(&waiting[s][y], src + y * shape.size, columns + s * strip,
                      strip - shape.width, shape);
  }
  __asm__("" : "+m"(waiting)); /* or the compiler would interleave the strips again */
  for (size_t y = 0; y < side; y += shape.height) {
    lanes rows[PT_LANE_BYTES];
    load_transposed(rows, src + y * shape.size, columns + WAITING * strip, strip - shape.width,
                    shape);
    UNROLLED(i, shape.height) {
      KEEP_WHOLE(dst);
      UNROLLED(s, WAITING) store_adjacent_lanes(dst + s * STRIP_BYTES, waiting[s][y + i]);
      store_adjacent_lanes(dst + PT_LINE_BYTES - STRIP_BYTES, rows[i]);
      dst += pitch;
    }
  }
}

VECTOR_INLINE void transpose_blocks(char *dst, const char *src, pt_transposition tile,
                                    patch shape) {
  const size_t side = PT_LINE_BYTES / shape.size;
  for (size_t top = 0; top < tile.height; top += side) {
    const size_t y = top + side < tile.height ? top : tile.height - side;
    for (size_t left = 0; left < tile.width; left += side) {
      const size_t x = left + side < tile.width ? left : tile.width - side;
      transpose_block(dst + (ptrdiff_t)y * tile.pitch + x * shape.size, tile.pitch,
                      src + y * shape.size, tile.src_columns + x, shape);
    }
  }
}

/* Whether a patch with `side_bytes` along a side is the largest that fits in `count` elements. */
VECTOR_INLINE bool suits(size_t side_bytes, size_t count, size_t size) {
  return side_bytes >= 2 * size && count * size >= side_bytes &&
         (side_bytes == PT_LANE_BYTES || count * size < 2 * side_bytes);
}

VECTOR_INLINE void transpose_at_height(char *dst, const char *src, const pt_transposition *tile,
                                       size_t size, size_t height_bytes) {
  if (!suits(height_bytes, tile->height, size)) return;
  const size_t height = height_bytes / size;
  if (tile->width * size >= STRIP_BYTES) {
    transpose_wide(dst, src, *tile, (patch){size, PT_LANE_BYTES / size, height});
  } else if (suits(16, tile->width, size)) {
    transpose_narrow(dst, src, *tile, (patch){size, 16 / size, height});
  } else if (suits(8, tile->width, size)) {
    transpose_narrow(dst, src, *tile, (patch){size, 8 / size, height});
  } else if (suits(4, tile->width, size)) {
    transpose_narrow(dst, src, *tile, (patch){size, 4 / size, height});
  }
}

#define DEFINE_TRANSPOSE(size)                                                                     \
  static VECTOR_TARGET void transpose_##size(char *dst, const char *src,                           \
                                             const pt_transposition *tile) {                       \
    const size_t side = PT_LANE_BYTES / (size);                                                    \
    if (tile->collides && tile->width >= 4 * side && tile->height >= 4 * side) {                   \
      transpose_blocks(dst, src, *tile, (patch){size, side, side});                                \
      return;                                                                                      \
    }                                                                                              \
    transpose_at_height(dst, src, tile, size, 16);                                                 \
    transpose_at_height(dst, src, tile, size, 8);                                                  \
    transpose_at_height(dst, src, tile, size, 4);                                                  \
  }
DEFINE_TRANSPOSE(1)
DEFINE_TRANSPOSE(2)
DEFINE_TRANSPOSE(4)
DEFINE_TRANSPOSE(8)

#endif
