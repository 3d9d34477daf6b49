/* OpenCV's linear filter, straight from a frame's pixels. It has only two taps, so splitting each
 * row into planes first would cost as much as the horizontal pass itself. */
#ifndef PYTENSOR_IMAGE_PAIRS_H
#define PYTENSOR_IMAGE_PAIRS_H

#include "image/reader.h"

typedef struct pt_pair_reader {
  const uint8_t *pixels; /* the first that is read, in the region's first row */
  ptrdiff_t row_stride;
  bool is_down_first;
  int32_t *offsets;
  int8_t *coarse_weights;
  int8_t *fine_weights;
  pt_pixel_pairs bulk; /* for the vector kernel */
  pt_pixel_pairs tail; /* where its loads would pass the end of the frame's row */
} pt_pair_reader;

void pt_pair_reader_carve(pt_carver *carver, const pt_taps *taps, pt_pair_reader *out_pairs);

/* False if the picture has to go through the reader: it is not interleaved colour, or the region
 * sticks out of it, or the taps out of the region. */
bool pt_pair_reader_open(pt_pair_reader *pairs, const pt_reader *reader,
                         const pt_geometry *geometry, const pt_taps *taps);

/* As `across_to_sums`, for a row of the region. */
void pt_pair_reader_sum(const pt_pair_reader *pairs, const pt_gather_kernels *kernels, int32_t row,
                        const pt_planes *dst, const pt_lookahead *next);

/* Both passes at once, for a row of the region and the one below it, if that has a weight. */
void pt_pair_reader_blend(const pt_pair_reader *pairs, const pt_gather_kernels *kernels,
                          int32_t row, const int16_t *weights, const pt_planes *dst,
                          const pt_lookahead *next);

#endif
