/* The horizontal pass for a block of rows, for every vector instruction set. See pt_row_block.
 *
 * It needs what vector_pairs.h and vector_rows.h do. */
#ifndef PYTENSOR_IMAGE_KERNELS_VECTOR_BLOCKS_H
#define PYTENSOR_IMAGE_KERNELS_VECTOR_BLOCKS_H

#include "image/kernels/vector_lookahead.h"

/* Two neighbours in every row take a vector for each channel of each part. */
enum { PAIR_VECTORS = 3 * PT_BLOCK_PARTS, PAIR_BYTES = PAIR_VECTORS * VECTOR_BYTES };
enum { RUN_BYTES = PT_BLOCK_RUN_PIXELS / 2 * PAIR_BYTES, PREFETCH_AHEAD_BYTES = 256 };

/* What gathers each channel of four pixels into 32 bits. The first two pixels go to the even bytes,
 * and the others to the odd ones, so that a mask and a shift widen them. */
VECTOR_INLINE octets make_channel_picks(const pt_interleaving *pixels) {
  static const int32_t order[] = {0, 2, 1, 3};
  octets picks;
  for (size_t i = 0; i < VECTOR_BYTES; i++)
    picks[i] =
        (uint8_t)(order[i % 4] * pixels->pixel_stride + pixels->channel_offsets[i / 4 % 4 % 3]);
  return picks;
}

/* Turns four pixels of a part's rows into two pairs. */
VECTOR_INLINE void turn_pixels(const uint8_t *pixels, ptrdiff_t row_stride, octets picks,
                               char *pairs) {
  const int32_t lanes[] = {0, (int32_t)(PT_BLOCK_LANE_ROWS * row_stride)};
  ints rows[PT_BLOCK_LANE_ROWS];
  UNROLLED(i, PT_BLOCK_LANE_ROWS)
  rows[i] = look_up(load_windows(pixels + (ptrdiff_t)i * row_stride, lanes), (ints)picks);
  transpose_lanes(rows);
  UNROLLED(c, 3) {
    store_ints(pairs + c * VECTOR_BYTES, (ints)((ushorts)rows[c] & 0xFF));
    store_ints(pairs + PAIR_BYTES + c * VECTOR_BYTES, (ints)((ushorts)rows[c] >> 8));
  }
}

/* The two loops are kept apart, since together they have too few registers. */
#define BLOCK_LOOP static VECTOR_TARGET __attribute__((noinline))

/* Turns a run of a part's rows, from pixel `x` on. Near the end of a row, loads start early. */
BLOCK_LOOP void turn_run(const pt_row_block *block, size_t part, size_t x, octets picks,
                         char *pairs) {
  const ptrdiff_t row_stride = block->row_stride;
  const ptrdiff_t step = (ptrdiff_t)4 * block->interleaving.pixel_stride;
  const ptrdiff_t last_load = block->row_bytes - PT_LANE_BYTES;
  const uint8_t *rows = block->pixels + (ptrdiff_t)part * LANES * row_stride;
  const char *end = pairs + RUN_BYTES;
  ptrdiff_t at = (ptrdiff_t)x / 4 * step;
  /* Each four pixels prefetch for one of the rows. */
  uintptr_t later = (uintptr_t)rows + (uintptr_t)at + PREFETCH_AHEAD_BYTES;
  if (at + PT_BLOCK_RUN_PIXELS / 4 * step <= last_load) {
    for (const uint8_t *pixels = rows + at; pairs < end; pairs += (size_t)2 * PAIR_BYTES) {
      UNROLLED(line, 2) prefetch(later + line * PT_LINE_BYTES);
      later += (uintptr_t)row_stride;
      turn_pixels(pixels, row_stride, picks, pairs);
      pixels += step;
    }
  }
  for (; pairs < end && at < block->row_bytes; pairs += (size_t)2 * PAIR_BYTES, at += step) {
    const ptrdiff_t start = at < last_load ? at : last_load;
    turn_pixels(rows + start, row_stride, picks + (uint8_t)(at - start), pairs);
  }
}

/* An output that starts within a pair takes the zero before its weights. */
VECTOR_INLINE void add_taps(uints *sums, const uint8_t *pair, const uint8_t *ring,
                            const uint8_t *ring_end, const int16_t *weights, size_t first,
                            ptrdiff_t length) {
  const int16_t *end = weights + length;
  weights -= first % 2;
  do {
    const ints both = repeat_pair(weights);
    UNROLLED(i, PAIR_VECTORS)
    sums[i] += (uints)multiply_pairs(load_ints(pair + i * VECTOR_BYTES), both);
    pair += PAIR_BYTES;
    pair = pair == ring_end ? ring : pair;
    weights += 2;
  } while (weights < end);
}

/* How far a block has come. The pixels that were turned last end `ring_at` bytes into the ring. */
typedef struct progress {
  size_t output;
  size_t turned; /* in pixels */
  size_t ring_at;
} progress;

/* Sums the outputs whose pixels have all been turned. Returns the first that is left. */
BLOCK_LOOP size_t sum_run(const pt_row_block *given, const pt_taps *table, progress done) {
  const pt_row_block block = *given;
  const pt_taps taps = *table;
  const uint8_t *ring_end = block.ring + block.ring_bytes;
  const uints half = (1U << (taps.bits - 1)) - (uints){0};
  size_t output = done.output;
  for (; output < taps.count; output++) {
    const size_t first = (size_t)taps.firsts[output];
    const ptrdiff_t length = taps.lengths[output];
    if (first + (size_t)length > done.turned) break;
    const size_t back = (done.turned / 2 - first / 2) * PAIR_BYTES;
    const uint8_t *pair =
        block.ring + (done.ring_at - back + (back > done.ring_at ? block.ring_bytes : 0));
    uints sums[PAIR_VECTORS];
    UNROLLED(i, PAIR_VECTORS) sums[i] = half;
    if (taps.has_long_weights) {
      UNROLLED(i, PAIR_VECTORS) sums[i] = (uints){0};
      add_taps(sums, pair, block.ring, ring_end, taps.high + output * taps.pitch, first, length);
      UNROLLED(i, PAIR_VECTORS) sums[i] = (sums[i] << PT_HIGH_WEIGHT_BITS) + half;
    }
    add_taps(sums, pair, block.ring, ring_end, taps.low + output * taps.pitch, first, length);
    UNROLLED(part, PT_BLOCK_PARTS) {
      ints values[4];
      UNROLLED(c, 4) values[c] = (ints)sums[3 * part + c % 3] >> taps.bits;
      store_ints((char *)block.sums + (output * PT_BLOCK_PARTS + part) * VECTOR_BYTES,
                 pack_lanes(values));
    }
  }
  return output;
}

static VECTOR_TARGET void across_block(const pt_row_block *block, const pt_taps *taps) {
  const octets picks = make_channel_picks(&block->interleaving);
  for (progress done = {0}; done.output < taps->count;) {
    if (done.ring_at == block->ring_bytes) done.ring_at = 0;
    for (size_t part = 0; part < PT_BLOCK_PARTS; part++)
      turn_run(block, part, done.turned, picks,
               (char *)block->ring + done.ring_at + part * 3 * VECTOR_BYTES);
    done.turned += PT_BLOCK_RUN_PIXELS;
    done.ring_at += RUN_BYTES;
    done.output = sum_run(block, taps, done);
  }
}

#endif
