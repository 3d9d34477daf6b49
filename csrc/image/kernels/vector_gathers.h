/* The kernels that pick pixels from here and there, for every vector instruction set.
 *
 * Besides `look_up` and `multiply_pairs` (see vector_rows.h), the including file provides:
 *   load_windows      16 bytes for each lane, at its own offset
 *   load_samples      8 bytes for each half of each lane, at offsets 0, 1, 4, 5 and so on
 *   add_neighbours    within each lane, the sums of the pairs of one vector and then of another
 *   store_as_bytes    saturates 32-bit numbers, and stores them
 *   store_as_shorts   likewise
 *   clamp_to_ints     clamps two vectors of doubles, NaN to the low end, and truncates them */
#ifndef PYTENSOR_IMAGE_KERNELS_VECTOR_GATHERS_H
#define PYTENSOR_IMAGE_KERNELS_VECTOR_GATHERS_H

#include "image/kernels/vector_types.h"

enum { WINDOWS = VECTOR_BYTES / PT_LANE_BYTES };

/* What the compiler should know when it builds a horizontal kernel. */
typedef struct across_kind {
  size_t plane_count;
  size_t spread;
  bool is_wide;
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
  size_t steps = kind.to_sums ? 1 : windows->step_count;
  do {
    const ints low_weights = load_ints(vectors += LANES);
    const ints high_weights = kind.is_wide ? load_ints(vectors += LANES) : low_weights;
    UNROLLED(c, kind.plane_count) {
      const ints pairs = look_up(load_windows(row + c * src->pitch, windows->offsets), picks);
      low[c] += (uints)multiply_pairs(pairs, low_weights);
      if (kind.is_wide) high[c] += (uints)multiply_pairs(pairs, high_weights);
    }
    row += 2 * kind.spread;
  } while (--steps);
  UNROLLED(c, kind.plane_count) out_sums[c] = low[c] + (high[c] << PT_HIGH_WEIGHT_BITS);
  windows->vectors = (uint32_t *)vectors + LANES;
  windows->offsets += WINDOWS;
}

VECTOR_INLINE void across_of_kind(pt_planes dst, pt_planes src, const pt_taps *taps,
                                  pt_windows windows, across_kind kind) {
  const size_t width = taps->count;
  const int bits = taps->bits;
  for (size_t x = 0; x < width; x += LANES) {
    uints parts[4][3];
    UNROLLED(part, kind.spread) sum_part(&src, &windows, kind, parts[part]);
    UNROLLED(c, kind.plane_count) {
      uints sums = parts[0][c];
      if (kind.spread > 1) sums = add_neighbours(sums, parts[1][c]);
      if (kind.spread > 2) sums = add_neighbours(sums, add_neighbours(parts[2][c], parts[3][c]));
      uint8_t *row = dst.data + c * dst.pitch;
      if (kind.to_sums) {
        store_as_shorts(row + 2 * x, (ints)sums >> 4);
      } else {
        store_as_bytes(row + x, round_sums(sums, (uints){0}, bits));
      }
    }
  }
}

VECTOR_INLINE void across_any(const pt_planes *dst, const pt_planes *src, const pt_taps *taps,
                              const pt_windows *windows, bool is_wide, bool to_sums) {
  UNROLLED(i, 6) {
    const across_kind kind = {i % 2 ? 3 : 1, (size_t)1 << i / 2, is_wide, to_sums};
    if (dst->count == kind.plane_count && windows->spread == kind.spread)
      across_of_kind(*dst, *src, taps, *windows, kind);
  }
}

static VECTOR_TARGET void across(const pt_planes *dst, const pt_planes *src, const pt_taps *taps,
                                 const pt_windows *windows) {
  if (taps->is_wide) {
    across_any(dst, src, taps, windows, true, false);
  } else {
    across_any(dst, src, taps, windows, false, false);
  }
}

static VECTOR_TARGET void across_to_sums(const pt_planes *dst, const pt_planes *src,
                                         const pt_taps *taps, const pt_windows *windows) {
  across_any(dst, src, taps, windows, false, true);
}

enum { SAMPLE_BLOCK = 64 };

/* Where a block of samples is, and the weights of their taps as pairs. */
typedef struct sample_block {
  int32_t offsets[SAMPLE_BLOCK];
  int32_t weights[2][SAMPLE_BLOCK];
} sample_block;

VECTOR_INLINE void locate(const pt_sampling *line, size_t start, size_t count, sample_block *out) {
  static const double counting[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const int32_t unit = 1 << PT_POSITION_BITS;
  doubles columns = load_doubles(counting) + (double)(line->first + (int32_t)start);
  for (size_t i = 0; i < count; i += LANES) {
    doubles positions[2][2];
    UNROLLED(half, 2) {
      const doubles nearness = 1 / (line->starts[2] + line->steps[2] * columns);
      UNROLLED(axis, 2)
      positions[axis][half] = (line->starts[axis] + line->steps[axis] * columns) * nearness;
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
               pixels[0] * line->pixel_stride + pixels[1] * line->row_stride);
  }
}

VECTOR_INLINE void sample_planes(pt_planes dst, size_t width, pt_sampling line,
                                 size_t plane_count) {
  /* A lane's first two samples come from one load, and its last two from another. */
  static const uint32_t places[] = {0, 8, 0x80, 0x80, 0, 8, 0x80, 0x80, 0, 8};
  ints picks[3][2];
  UNROLLED(c, plane_count) {
    UNROLLED(load, 2) {
      const uints left = (uints)load_ints(places + 2 * load) + (uint32_t)line.channel_offsets[c];
      picks[c][load] = (ints)(left | (left + (uint32_t)line.pixel_stride) << 16 | 0x80008000);
    }
  }
  for (size_t start = 0; start < width; start += SAMPLE_BLOCK) {
    const size_t count = width - start < SAMPLE_BLOCK ? width - start : SAMPLE_BLOCK;
    sample_block block;
    locate(&line, start, count, &block);
    for (size_t i = 0; i < count; i += LANES) {
      ints loaded[2][2];
      UNROLLED(row, 2) {
        UNROLLED(load, 2)
        loaded[row][load] =
            load_samples(line.pixels + (row ? line.row_stride : 0), &block.offsets[i + 2 * load]);
      }
      UNROLLED(c, plane_count) {
        ints blends[2];
        UNROLLED(row, 2) {
          const ints pairs =
              look_up(loaded[row][0], picks[c][0]) | look_up(loaded[row][1], picks[c][1]);
          blends[row] =
              multiply_pairs(pairs, load_ints(&block.weights[0][i])) >> PT_SAMPLE_DROPPED_BITS;
        }
        const ints sums =
            multiply_pairs(blends[0] | blends[1] << 16, load_ints(&block.weights[1][i]));
        store_as_bytes(
            dst.data + c * dst.pitch + start + i,
            round_sums((uints)sums, (uints){0}, 2 * PT_POSITION_BITS - PT_SAMPLE_DROPPED_BITS));
      }
    }
  }
}

static VECTOR_TARGET void sample(const pt_planes *dst, size_t width, const pt_sampling *line) {
  if (dst->count == 3) {
    sample_planes(*dst, width, *line, 3);
  } else {
    sample_planes(*dst, width, *line, 1);
  }
}

#define GATHER_KERNELS {WINDOWS, across, across_to_sums, sample}

#endif
