/* The horizontal pass for a picture that shrinks much, in blocks of rows.
 *
 * There each output has many taps, and windows would waste their vectors on picking pixels. So a
 * block is turned on its side as it is read, with a row in each element of a vector. Every weight
 * then serves a whole vector, straight from the table of taps. */
#ifndef PYTENSOR_IMAGE_BLOCKS_H
#define PYTENSOR_IMAGE_BLOCKS_H

#include "image/reader.h"

typedef struct pt_block_reader {
  const pt_reader *reader;
  pt_row_block block;
  size_t row_count;
  int32_t first_y;      /* the frame's row that the block starts at */
  const uint8_t *frame; /* its first pixel, if the kernel can read it */
  pt_planes row;        /* if not: one of its rows, */
  uint8_t *packed;      /* and all of the block's, as pixels of three bytes */
  ptrdiff_t *sum_offsets;
  pt_planes results; /* the first of a plane for each byte of an output's sums */
} pt_block_reader;

/* Whether blocks can make these outputs from three planes, and faster than windows would. */
bool pt_blocks_suit(const pt_row_kernels *kernels, const pt_scaling *scaling, const pt_taps *taps);

void pt_block_reader_carve(pt_carver *carver, const pt_reader *reader, const pt_geometry *geometry,
                           const pt_taps *taps, size_t max_span, pt_block_reader *out_blocks);

/* Resizes the frame's row `y`, whose taps count from `x`. Every call has the same `x` and `taps`.
 */
void pt_block_reader_read(pt_block_reader *blocks, int32_t x, int32_t y, const pt_taps *taps,
                          const pt_planes *dst);

#endif
