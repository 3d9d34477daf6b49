/* The kernels that pick pixels from here and there, for every vector instruction set.
 *
 * Besides what vector_pairs.h and vector_rows.h need, the including file provides:
 *   add_neighbours    within each lane, the sums of the pairs of one vector and then of another
 *   store_as_bytes    saturates two vectors of 32-bit numbers, and stores them
 *   store_as_shorts   likewise
 *   clamp_to_ints     clamps two vectors of doubles, NaN to the low end, and truncates them */
#ifndef PYTENSOR_IMAGE_KERNELS_VECTOR_GATHERS_H
#define PYTENSOR_IMAGE_KERNELS_VECTOR_GATHERS_H

#include "image/kernels/vector_blocks.h"
#include "image/kernels/vector_pairs.h"

enum { WINDOWS = VECTOR_BYTES / PT_LANE_BYTES };

/* What the compiler should know when it builds a horizontal kernel. */
typedef struct across_kind {
  size_t plane_count;
  size_t spread;
  bool has_long_weights;
  bool to_sums;
} across_kind;

/* Sums one part in each plane, and moves `windows` on to the next. */
VECTOR_INLINE void sum_part(const pt_planes *src, pt_windows *windows, across_kind kind,
                            uints *out_sums) {
  const uint32_t *vectors = windows->vectors;
  const ints picks = load_ints(vectors);
  uints low[3] = {{0}};
  uints high[3] = {{0}};
  const uint8_t *row = src->data;
  const uint32_t *last = vectors + windows->step_count * (kind.has_long_weights ? 2 : 1) * LANES;
  do {
    const ints low_weights = load_ints(vectors += LANES);
    const ints high_weights = kind.has_long_weights ? load_ints(vectors += LANES) : low_weights;
    UNROLLED(c, kind.plane_count) {
      const ints pairs = look_up(load_windows(row + c * src->pitch, windows->offsets), picks);
      low[c] += (uints)multiply_pairs(pairs, low_weights);
      if (kind.has_long_weights) high[c] += (uints)multiply_pairs(pairs, high_weights);
    }
    row += 2 * kind.spread;
  } while (!kind.to_sums && vectors != last);
  UNROLLED(c, kind.plane_count) out_sums[c] = low[c] + (high[c] << PT_HIGH_WEIGHT_BITS);
  windows->vectors = (uint32_t *)vectors + LANES;
  windows->offsets += WINDOWS;
}

/* From the parts of a vector of outputs, to the outputs in one plane. */
VECTOR_INLINE uints join_parts(uints parts[][3], size_t spread, size_t plane) {
  uints sums = parts[0][plane];
  if (spread > 1) sums = add_neighbours(sums, parts[1][plane]);
  if (spread > 2) sums = add_neighbours(sums, add_neighbours(parts[2][plane], parts[3][plane]));
  return sums;
}

/* Sums a vector of outputs in each plane. */
VECTOR_INLINE void sum_outputs(const pt_planes *src, pt_windows *windows, across_kind kind,
                               uints *out_sums) {
  uints parts[4][3];
  UNROLLED(part, kind.spread) sum_part(src, windows, kind, parts[part]);
  UNROLLED(c, kind.plane_count) out_sums[c] = join_parts(parts, kind.spread, c);
}

VECTOR_INLINE void across_of_kind(pt_planes dst, pt_planes src, const pt_taps *taps,
                                  pt_windows windows, pt_lookahead next, across_kind kind) {
  const size_t width = taps->count;
  const int bits = taps->bits;
  const size_t vector_count = kind.to_sums || kind.spread == 1 ? 2 : 1;
  for (size_t x = 0; x < width; x += vector_count * LANES) {
    look_ahead(&next, vector_count * LANES, kind.plane_count);
    uints sums[2][3];
    UNROLLED(i, vector_count) sum_outputs(&src, &windows, kind, sums[i]);
    UNROLLED(c, kind.plane_count) {
      uint8_t *row = dst.data + c * dst.pitch;
      if (kind.to_sums) {
        store_as_shorts(row + 2 * x, (ints)sums[0][c] >> 4, (ints)sums[1][c] >> 4);
      } else {
        store_as_bytes(row + x, round_sums(sums[0][c], (uints){0}, bits),
                       round_sums(sums[vector_count - 1][c], (uints){0}, bits));
      }
    }
  }
}

/* Defines a kernel for each spread and number of planes, and `name`, which chooses among them. */
#define ACROSS_PARAMETERS                                                                          \
  const pt_planes *dst, const pt_planes *src, const pt_taps *taps, const pt_windows *windows,      \
      const pt_lookahead *next
#define DEFINE_KIND(name, planes, spread, ...)                                                     \
  static VECTOR_TARGET void name##_##planes##_##spread(ACROSS_PARAMETERS) {                        \
    across_of_kind(*dst, *src, taps, *windows, *next, (across_kind){planes, spread, __VA_ARGS__}); \
  }
#define DEFINE_SPREADS(name, planes, ...)                                                          \
  DEFINE_KIND(name, planes, 1, __VA_ARGS__)                                                        \
  DEFINE_KIND(name, planes, 2, __VA_ARGS__)                                                        \
  DEFINE_KIND(name, planes, 4, __VA_ARGS__)
#define DEFINE_ACROSS(name, has_long_weights, to_sums)                                             \
  DEFINE_SPREADS(name, 1, has_long_weights, to_sums)                                               \
  DEFINE_SPREADS(name, 3, has_long_weights, to_sums)                                               \
  static void name(ACROSS_PARAMETERS) {                                                            \
    static const pt_across_fn kinds[2][3] = {{name##_1_1, name##_1_2, name##_1_4},                 \
                                             {name##_3_1, name##_3_2, name##_3_4}};                \
    kinds[dst->count / 2][windows->spread / 2](dst, src, taps, windows, next);                     \
  }
DEFINE_ACROSS(across_short, false, false)
DEFINE_ACROSS(across_long, true, false)
DEFINE_ACROSS(across_to_sums, false, true)

static void across(ACROSS_PARAMETERS) {
  (taps->has_long_weights ? across_long : across_short)(dst, src, taps, windows, next);
}

/* As `sum_part`, for the sums of two rows in one plane. OpenCV's windows take one step. */
VECTOR_INLINE uints blend_part(const pt_row_pair *rows, pt_windows *windows) {
  const ushorts picks = (ushorts)load_ints(windows->vectors);
  const ints high_picks = (ints)(picks << 8 | picks >> 8);
  const shorts weights = (shorts)load_ints(windows->vectors + LANES);
  const ints columns = look_up(load_windows(rows->rows[0], windows->offsets), (ints)picks) |
                       look_up(load_windows(rows->rows[1], windows->offsets), high_picks);
  const shorts products = multiply_high(sum_bytes(columns, repeat_weights(rows)), weights);
  windows->vectors += (size_t)2 * LANES;
  windows->offsets += WINDOWS;
  return (uints)multiply_pairs((ints)products, (ints)(1 - (shorts){0}));
}

VECTOR_INLINE void blend_plane(uint8_t *dst, pt_row_pair rows, size_t width, pt_windows windows,
                               pt_lookahead next, size_t spread) {
  for (size_t x = 0; x < width; x += SHORTS) {
    look_ahead(&next, SHORTS, 0);
    ints pixels[2];
    UNROLLED(i, 2) {
      uints parts[4][3];
      UNROLLED(part, spread) parts[part][0] = blend_part(&rows, &windows);
      pixels[i] = (ints)(join_parts(parts, spread, 0) + 2) >> 2;
    }
    store_as_bytes(dst + x, pixels[0], pixels[1]);
  }
}

static VECTOR_TARGET void planes_down_first(const pt_planes *dst, const pt_row_pair *rows,
                                            size_t pitch, const pt_taps *taps,
                                            const pt_windows *windows, const pt_lookahead *next) {
  for (size_t c = 0; c < dst->count; c++) {
    uint8_t *row = dst->data + c * dst->pitch;
    const pt_row_pair plane = {{rows->rows[0] + c * pitch, rows->rows[1] + c * pitch},
                               {rows->weights[0], rows->weights[1]}};
    if (windows->spread == 1) blend_plane(row, plane, taps->count, *windows, *next, 1);
    if (windows->spread == 2) blend_plane(row, plane, taps->count, *windows, *next, 2);
    if (windows->spread == 4) blend_plane(row, plane, taps->count, *windows, *next, 4);
  }
}

/* For each plane, what picks a pixel and its neighbour out of two loads of samples. A lane's first
 * two pairs come from one load, and its last two from the other. */
typedef struct pair_picks {
  ints of[3][2];
} pair_picks;

VECTOR_INLINE pair_picks make_pair_picks(const pt_interleaving *pixels, size_t plane_count) {
  static const uint32_t places[] = {0, 8, 0x80, 0x80, 0, 8, 0x80, 0x80, 0, 8};
  pair_picks picks = {0};
  UNROLLED(c, plane_count) {
    UNROLLED(load, 2) {
      const uints left = (uints)load_ints(places + 2 * load) + (uint32_t)pixels->channel_offsets[c];
      picks.of[c][load] = (ints)(left | (left + (uint32_t)pixels->pixel_stride) << 16 | 0x80008000);
    }
  }
  return picks;
}

/* In each plane, the pixel at each of a vector of offsets and its neighbour, in 16 bits each. */
VECTOR_INLINE void load_neighbours(const uint8_t *pixels, const int32_t *offsets,
                                   const pair_picks *picks, size_t plane_count, uints *out_pairs) {
  const ints loaded[2] = {load_samples(pixels, offsets, 4), load_samples(pixels, offsets + 2, 4)};
  UNROLLED(c, plane_count) {
    out_pairs[c] =
        (uints)(look_up(loaded[0], picks->of[c][0]) | look_up(loaded[1], picks->of[c][1]));
  }
}

enum { SAMPLE_BLOCK = 64 };

/* Where a block of samples is, and the weights of their taps as pairs. */
typedef struct sample_block {
  int32_t offsets[SAMPLE_BLOCK];
  int32_t weights[2][SAMPLE_BLOCK];
} sample_block;

VECTOR_INLINE doubles coordinates(const pt_sampling *line, size_t axis, doubles columns,
                                  bool is_transposed) {
  const doubles values = line->starts[axis] + line->steps[axis] * columns;
  return is_transposed ? values + line->shifts[axis] : values;
}

VECTOR_INLINE void locate(const pt_sampling *line, size_t start, size_t count, bool is_transposed,
                          sample_block *out) {
  static const double counting[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const int32_t unit = 1 << PT_POSITION_BITS;
  doubles columns = load_doubles(counting) + (double)(line->first + (int32_t)start);
  for (size_t i = 0; i < count; i += LANES) {
    doubles positions[2][2];
    UNROLLED(half, 2) {
      const doubles nearness = 1 / coordinates(line, 2, columns, is_transposed);
      UNROLLED(axis, 2)
      positions[axis][half] = coordinates(line, axis, columns, is_transposed) * nearness;
      columns += 0.5 * LANES;
    }
    ints pixels[2];
    UNROLLED(axis, 2) {
      const ints at = clamp_to_ints(positions[axis], line->low[axis], line->high[axis]) -
                      (int32_t)line->low[axis];
      const ints fractions = at & (unit - 1);
      store_ints((char *)&out->weights[axis][i], (fractions << 16) + unit - fractions);
      pixels[axis] = at >> PT_POSITION_BITS;
    }
    store_ints((char *)&out->offsets[i],
               pixels[0] * line->interleaving.pixel_stride + pixels[1] * line->row_stride);
  }
}

VECTOR_INLINE void sample_planes(pt_planes dst, size_t width, pt_sampling line, size_t plane_count,
                                 bool is_transposed) {
  const pair_picks picks = make_pair_picks(&line.interleaving, plane_count);
  for (size_t start = 0; start < width; start += SAMPLE_BLOCK) {
    const size_t count = width - start < SAMPLE_BLOCK ? width - start : SAMPLE_BLOCK;
    sample_block block;
    locate(&line, start, count, is_transposed, &block);
    for (size_t i = 0; i < count; i += LANES) {
      UNROLLED(j, LANES / 4) prefetch(line.next.src + (uintptr_t)block.offsets[i + 4 * j]);
      prefetch_destination(&line.next, LANES, plane_count);
      uints pairs[2][3];
      UNROLLED(row, 2) {
        load_neighbours(line.pixels + (row ? line.row_stride : 0), &block.offsets[i], &picks,
                        plane_count, pairs[row]);
      }
      const ints across = load_ints(&block.weights[is_transposed][i]);
      const ints down = load_ints(&block.weights[!is_transposed][i]);
      UNROLLED(c, plane_count) {
        const uints first = pairs[0][c];
        const uints second = pairs[1][c];
        const uints top = is_transposed ? (first & 0xFFFF) | second << 16 : first;
        const uints bottom = is_transposed ? first >> 16 | (second & 0xFFFF0000) : second;
        const ints upper = multiply_pairs((ints)top, across) >> PT_SAMPLE_DROPPED_BITS;
        const ints lower = multiply_pairs((ints)bottom, across) >> PT_SAMPLE_DROPPED_BITS;
        const ints sums = multiply_pairs(upper | lower << 16, down);
        const ints values =
            round_sums((uints)sums, (uints){0}, 2 * PT_POSITION_BITS - PT_SAMPLE_DROPPED_BITS);
        store_as_bytes(dst.data + c * dst.pitch + start + i, values, values);
      }
    }
  }
}

static VECTOR_TARGET void sample(const pt_planes *dst, size_t width, const pt_sampling *line) {
  if (dst->count == 3 && line->is_transposed) {
    sample_planes(*dst, width, *line, 3, true);
  } else if (dst->count == 3) {
    sample_planes(*dst, width, *line, 3, false);
  } else if (line->is_transposed) {
    sample_planes(*dst, width, *line, 1, true);
  } else {
    sample_planes(*dst, width, *line, 1, false);
  }
}

#define GATHER_KERNELS                                                                             \
  {WINDOWS,           across, across_to_sums, pairs_to_sums, pairs_to_pixels, pairs_down_first,    \
   planes_down_first, sample, across_block}

#endif
