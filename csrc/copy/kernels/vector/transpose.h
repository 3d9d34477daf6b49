/* The vector transposes, on registers of LANE_COUNT independent 16-byte lanes.
 *
 * The including file provides the type `lanes`, and:
 *   load_starts, store_starts  the first 4, 8 or 16 bytes of the first lane and of the last
 *   store_adjacent_lanes
 *   zip_low, zip_high          interleave the elements of half of each lane of two registers */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_TRANSPOSE_H
#define PYTENSOR_COPY_KERNELS_VECTOR_TRANSPOSE_H

#include "copy/kernels/vector/types.h"

enum { REGISTER_BYTES = LANE_COUNT * PT_LANE_BYTES };

/* What one lane transposes at a time: a square that fills it, or a corner of that for a tile that
 * is too small. All three are constants, so the compiler drops the work that a corner does not
 * need. */
typedef struct patch {
  size_t size; /* of an element */
  size_t width;
  size_t height;
} patch;

/* Where one lane finds its patch. */
typedef struct source {
  const char *base;
  const ptrdiff_t *columns;
} source;

VECTOR_INLINE void load_transposed(lanes *rows, source first, source last, patch shape) {
  const size_t side = PT_LANE_BYTES / shape.size;
  UNROLLED(i, side) {
    const size_t x = i % shape.width;
    rows[i] = load_starts(first.base + first.columns[x], last.base + last.columns[x],
                          shape.height * shape.size);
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

/* A patch for each lane. The last lane's is `apart` columns to the right of the first's. */
VECTOR_INLINE void transpose_patches(char *dst, ptrdiff_t pitch, const char *src,
                                     const ptrdiff_t *restrict columns, size_t apart, bool adjacent,
                                     patch shape) {
  lanes rows[PT_LANE_BYTES];
  KEEP_WHOLE(src);
  load_transposed(rows, (source){src, columns}, (source){src, columns + apart}, shape);
  UNROLLED(i, shape.height) {
    if (i % 4 == 0) KEEP_WHOLE(dst);
    char *row = dst + (ptrdiff_t)(i % 4) * pitch;
    if (adjacent) {
      store_adjacent_lanes(row, rows[i]);
    } else {
      store_starts(row, row + apart * shape.size, rows[i], shape.width * shape.size);
    }
    if (i % 4 == 3) dst = row + pitch;
  }
}

/* In each direction, the last patch overlaps the one before it. */
VECTOR_INLINE void transpose_down(char *dst, const char *src, pt_transposition tile, size_t left,
                                  size_t apart, bool adjacent, patch shape) {
  const size_t last = tile.height - shape.height;
  for (size_t next = 0; next < tile.height; next += shape.height) {
    const size_t y = next < last ? next : last;
    transpose_patches(dst + (ptrdiff_t)y * tile.pitch + left * shape.size, tile.pitch,
                      src + y * shape.size, tile.src_columns + left, apart, adjacent, shape);
  }
}

/* For a tile that is narrower than a register: one patch at its left edge, and one at its right. */
VECTOR_INLINE void transpose_narrow(char *dst, const char *src, pt_transposition tile,
                                    patch shape) {
  const size_t apart = tile.width - shape.width;
  transpose_down(dst, src, tile, 0, (LANE_COUNT - 1) * apart, false, shape);
  if (LANE_COUNT == 1 && apart) transpose_down(dst, src, tile, apart, 0, false, shape);
}

/* The inner loop runs along the tile's longer side. */
VECTOR_INLINE void transpose_wide(char *dst, const char *src, pt_transposition tile, patch shape) {
  const size_t step = LANE_COUNT * shape.width;
  const size_t apart = step - shape.width;
  const size_t last_x = tile.width - step;
  if (shape.height == shape.width && tile.height > tile.width) {
    for (size_t x = 0; x < tile.width; x += step)
      transpose_down(dst, src, tile, x < last_x ? x : last_x, apart, true, shape);
    return;
  }
  const size_t last_y = tile.height - shape.height;
  for (size_t next_y = 0; next_y < tile.height; next_y += shape.height) {
    const size_t y = next_y < last_y ? next_y : last_y;
    for (size_t next_x = 0; next_x < tile.width; next_x += step) {
      const size_t x = next_x < last_x ? next_x : last_x;
      transpose_patches(dst + (ptrdiff_t)y * tile.pitch + x * shape.size, tile.pitch,
                        src + y * shape.size, tile.src_columns + x, apart, true, shape);
    }
  }
}

/* The square patches, side by side, that fill a cache line of each of their rows. If the columns
 * are `step` apart, the offsets of the first patch's serve for them all. */
VECTOR_INLINE void transpose_lines(char *restrict dst, ptrdiff_t pitch, const char *restrict src,
                                   const ptrdiff_t *restrict columns, const ptrdiff_t *step,
                                   size_t size) {
  enum { PER_LINE = PT_LINE_BYTES / REGISTER_BYTES };
  const size_t side = PT_LANE_BYTES / size;
  lanes rows[PER_LINE][PT_LANE_BYTES];
  UNROLLED(r, PER_LINE) {
    source from[LANE_COUNT];
    UNROLLED(lane, LANE_COUNT) {
      if (step && (r || lane)) src += (ptrdiff_t)side * *step;
      KEEP_WHOLE(src);
      from[lane] = (source){src, step ? columns : columns + (r * LANE_COUNT + lane) * side};
    }
    load_transposed(rows[r], from[0], from[LANE_COUNT - 1], (patch){size, side, side});
  }
  UNROLLED(i, side) {
    KEEP_WHOLE(dst);
    UNROLLED(r, PER_LINE) store_adjacent_lanes(dst + r * REGISTER_BYTES, rows[r][i]);
    dst += pitch;
  }
}

/* A square of whole cache lines. Its first registers' columns wait on the stack for the last's. */
VECTOR_INLINE void transpose_square(char *restrict dst, ptrdiff_t pitch, const char *restrict src,
                                    const ptrdiff_t *restrict columns, size_t size) {
  enum { WAITING = PT_LINE_BYTES / REGISTER_BYTES - 1 };
  const size_t side = PT_LANE_BYTES / size;
  const size_t apart = (LANE_COUNT - 1) * side;
  const patch shape = {size, side, side};
  lanes waiting[WAITING][PT_LINE_BYTES];
  for (size_t r = 0; r < WAITING; r++, columns += LANE_COUNT * side) {
    for (size_t y = 0; y < PT_LINE_BYTES / size; y += side)
      load_transposed(&waiting[r][y], (source){src + y * size, columns},
                      (source){src + y * size, columns + apart}, shape);
  }
  __asm__("" : "+m"(waiting)); /* or the compiler would interleave the two loops */
  for (size_t y = 0; y < PT_LINE_BYTES / size; y += side) {
    lanes rows[PT_LANE_BYTES];
    load_transposed(rows, (source){src + y * size, columns},
                    (source){src + y * size, columns + apart}, shape);
    UNROLLED(i, side) {
      KEEP_WHOLE(dst);
      UNROLLED(r, WAITING) store_adjacent_lanes(dst + r * REGISTER_BYTES, waiting[r][y + i]);
      store_adjacent_lanes(dst + PT_LINE_BYTES - REGISTER_BYTES, rows[i]);
      dst += pitch;
    }
  }
}

VECTOR_INLINE void transpose_strips(char *dst, const char *src, pt_transposition tile,
                                    pt_spacing spacing, size_t size) {
  const ptrdiff_t step = tile.src_columns[1] - tile.src_columns[0];
  ptrdiff_t even_columns[PT_LANE_BYTES];
  UNROLLED(i, PT_LANE_BYTES / size) even_columns[i] = (ptrdiff_t)i * step;
  const size_t depth =
      (size_t)(spacing == PT_SPACING_COLLIDING ? PT_LINE_BYTES : PT_LANE_BYTES) / size;
  const size_t last = tile.height - depth;
  for (size_t x = 0; x < tile.width; x += PT_LINE_BYTES / size) {
    const ptrdiff_t *columns = tile.src_columns + x;
    const ptrdiff_t first_column = *columns;
    for (size_t next = 0; next < tile.height; next += depth) {
      const size_t y = next < last ? next : last;
      char *to = dst + (ptrdiff_t)y * tile.pitch + x * size;
      const char *from = src + y * size;
      if (spacing == PT_SPACING_COLLIDING) {
        transpose_square(to, tile.pitch, from, columns, size);
      } else if (spacing == PT_SPACING_EVEN) {
        transpose_lines(to, tile.pitch, from + first_column, even_columns, &step, size);
      } else {
        transpose_lines(to, tile.pitch, from, columns, NULL, size);
      }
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
  if (tile->width * size >= REGISTER_BYTES) {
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
    transpose_at_height(dst, src, tile, size, 16);                                                 \
    transpose_at_height(dst, src, tile, size, 8);                                                  \
    transpose_at_height(dst, src, tile, size, 4);                                                  \
  }                                                                                                \
  static VECTOR_TARGET void transpose_strips_##size(char *dst, const char *src,                    \
                                                    const pt_transposition *tile) {                \
    if (tile->spacing == PT_SPACING_COLLIDING && tile->height * (size) >= PT_LINE_BYTES) {         \
      transpose_strips(dst, src, *tile, PT_SPACING_COLLIDING, size);                               \
    } else if (tile->spacing == PT_SPACING_EVEN) {                                                 \
      transpose_strips(dst, src, *tile, PT_SPACING_EVEN, size);                                    \
    } else {                                                                                       \
      transpose_strips(dst, src, *tile, PT_SPACING_UNEVEN, size);                                  \
    }                                                                                              \
  }
DEFINE_TRANSPOSE(1)
DEFINE_TRANSPOSE(2)
DEFINE_TRANSPOSE(4)
DEFINE_TRANSPOSE(8)

#endif
