/* Reads a transposed source as upright rows, which are its columns. This is for a picture that is
 * enlarged, where turning the source is less work than turning the result. */
#ifndef PYTENSOR_IMAGE_COLUMNS_H
#define PYTENSOR_IMAGE_COLUMNS_H

#include "image/reader.h"

typedef struct pt_column_reader {
  const pt_reader *reader;
  pt_strip strip;
  int32_t strip_width;
  int32_t first_y; /* the upright row that the strip starts at, if it has any */
} pt_column_reader;

/* For upright rows of up to `max_width`. `out_reader` is carved as well, and read through. */
void pt_column_reader_carve(pt_carver *carver, const pt_recipe_spec *spec,
                            const pt_picture *picture, size_t max_width, pt_reader *out_reader,
                            pt_column_reader *out_columns);

/* As pt_reader_read, in the upright picture. Every call has the same `x` and `width`. */
void pt_column_reader_read(pt_column_reader *columns, int32_t x, int32_t y, size_t width,
                           const pt_planes *dst);

#endif
