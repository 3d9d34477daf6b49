/* A band is some rows of one picture's content: the piece of work that a thread takes. */
#ifndef PYTENSOR_IMAGE_BAND_H
#define PYTENSOR_IMAGE_BAND_H

#include "image/reader.h"
#include "image/sink.h"

typedef struct pt_band {
  const pt_recipe_spec *spec;
  const pt_picture *picture;
  const pt_sink *sink;
  int64_t entry;
  int32_t begin; /* counted from the first row that is not padding */
  int32_t end;
} pt_band;

static inline void pt_band_write_row(const pt_band *band, int32_t row, const pt_planes *content) {
  const pt_placement *placement = &band->picture->geometry.placement;
  pt_sink_write_row(band->sink, band->entry, (int32_t)placement->top + row, placement, content);
}

static inline pt_lookahead pt_band_look_ahead(const pt_band *band, int32_t row, int32_t column) {
  const pt_placement *placement = &band->picture->geometry.placement;
  return pt_sink_look_ahead(band->sink, band->entry, placement->top + row,
                            placement->left + column);
}

/* A workspace starts with this, and a new one's is zero. It says whose tables it holds. */
typedef struct pt_table_key {
  const pt_row_kernels *kernels; /* NULL if it holds none */
  pt_scaling x;
  pt_scaling y;
} pt_table_key;

/* Each lays out the carver's block and writes the band, which cannot fail. With no block they only
 * measure. The first is for a frame or a box, and the second for a quadrilateral. */
void pt_band_resize(const pt_band *band, pt_carver *carver);
void pt_band_warp(const pt_band *band, pt_carver *carver);

#endif
