/* A band is some rows of one picture's content: the piece of work that a thread takes.
 *
 * Its rows are the geometry's, so where that is transposed they are columns of the input. */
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

/* Takes a band's rows in order, and hands them to the sink upright. */
typedef struct pt_band_writer {
  const pt_band *band;
  bool reverses; /* each row comes last pixel first */
  pt_planes reversed;
  pt_strip strip; /* where rows wait to be transposed */
  size_t strip_height;
} pt_band_writer;

void pt_band_writer_carve(pt_carver *carver, const pt_band *band, size_t plane_count, bool reverses,
                          pt_band_writer *out_writer);
void pt_band_write_row(pt_band_writer *writer, int32_t row, const pt_planes *content);

/* A lookahead with only the destination: from a column of one of the band's rows on. */
pt_lookahead pt_band_look_ahead(const pt_band *band, int32_t row, int32_t column);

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
