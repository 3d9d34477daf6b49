/* Hands finished rows to the copy engine, which normalises them into the destination. */
#ifndef PYTENSOR_IMAGE_SINK_H
#define PYTENSOR_IMAGE_SINK_H

#include "copy/chain.h"
#include "image/kernels/kernels.h"
#include "pytensor/image.h"

enum { PT_SINK_BLOCK_PIXELS = 256 };

typedef enum pt_sink_route {
  PT_SINK_PLANES, /* each channel's row is dense */
  PT_SINK_PIXELS, /* a row of three channels is dense */
  PT_SINK_GENERAL /* anything else: each row is planned as a copy of its own */
} pt_sink_route;

/* It points into itself, so it cannot be moved. Threads share it, and only read it. */
typedef struct pt_sink {
  int32_t height;
  int32_t width;
  int64_t entry_count;
  pt_copy_job job; /* from planes into all of the destination, with the axes NHCW */
  pt_sink_route route;
  pt_chain chain;
  const pt_row_kernels *kernels;
  pt_coefficients coefficients[PT_MAX_CHANNELS]
                              [PT_STEP_COUNT + 1]; /* for each plane, or the first for pixels */
  double quantization[2];                          /* these three hold floats or doubles */
  double factors[3 * PT_SINK_BLOCK_PIXELS];
  double offsets[3 * PT_SINK_BLOCK_PIXELS];
  uint8_t pad[PT_MAX_CHANNELS][PT_SINK_BLOCK_PIXELS];
  bool pads_with_zeros; /* which are not normalised */
} pt_sink;

/* Checks `dst` against the recipe, and that it is in host memory. Unless `is_batch`, it must have
 * one entry. */
pt_status pt_sink_open(const pt_recipe_spec *spec, const pt_tensor *dst, bool is_batch,
                       pt_sink *out_sink);

/* Writes `width` pixels of the content into row `y` of an entry, `left` from where the placement
 * starts it. Those at either end of the content bring the padding beyond them. */
void pt_sink_write_content(const pt_sink *sink, int64_t entry, int32_t y,
                           const pt_placement *placement, int32_t left, size_t width,
                           const pt_planes *content);

/* Writes a row that is all padding. */
void pt_sink_write_padding(const pt_sink *sink, int64_t entry, int32_t y);

/* A hint that `width` pixels from (x, y) on will soon be written. */
void pt_sink_prefetch(const pt_sink *sink, int64_t entry, int64_t y, int64_t x, size_t width);

/* A lookahead with only the destination: from column `x` of row `y` of an entry on. */
pt_lookahead pt_sink_look_ahead(const pt_sink *sink, int64_t entry, int64_t y, int64_t x);

#endif
