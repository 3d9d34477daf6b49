#include "image/columns.h"

enum { MAX_STRIP_WIDTH = 128 };

void pt_column_reader_carve(pt_carver *carver, const pt_recipe_spec *spec,
                            const pt_picture *picture, size_t max_width, pt_reader *out_reader,
                            pt_column_reader *out_columns) {
  const int32_t height = picture->geometry.y.source_size;
  const int32_t strip_count = (height + MAX_STRIP_WIDTH - 1) / MAX_STRIP_WIDTH;
  const int32_t width = (height + strip_count - 1) / strip_count;
  pt_reader_carve(carver, spec, picture, (size_t)width, out_reader);
  *out_columns = (pt_column_reader){.reader = out_reader, .strip_width = width};
  pt_strip_carve(carver, max_width, (size_t)width, out_reader->plane_count, &out_columns->strip);
}

void pt_column_reader_read(pt_column_reader *columns, int32_t x, int32_t y, size_t width,
                           const pt_planes *dst) {
  const pt_source *source = columns->reader->source;
  pt_strip *strip = &columns->strip;
  const int32_t count = columns->strip_width;
  if (!strip->row_count || y < columns->first_y || y >= columns->first_y + count) {
    const int32_t left = source->is_mirrored ? source->width - y - count : y;
    columns->first_y = y;
    for (strip->row_count = 0; strip->row_count < width; x++) {
      const pt_planes row = pt_strip_add_row(strip);
      pt_reader_read(columns->reader, left, x, (size_t)count, &row);
    }
  }
  const int32_t index = y - columns->first_y;
  const pt_planes row =
      pt_strip_column(strip, (size_t)(source->is_mirrored ? count - 1 - index : index));
  pt_planes_copy(dst, &row, width);
}
