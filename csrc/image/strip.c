#include "image/strip.h"

#include <string.h>

/* What a vector transposes at once. */
enum { COLUMNS = PT_LANE_BYTES, ROWS = 32 };

size_t pt_transposed_length(size_t row_count) {
  return (row_count + ROWS - 1) / ROWS * ROWS;
}

void pt_planes_copy(const pt_planes *dst, const pt_planes *src, size_t width) {
  for (size_t plane = 0; plane < dst->count; plane++)
    memcpy(dst->data + plane * dst->pitch, src->data + plane * src->pitch, width);
}

void pt_strip_carve(pt_carver *carver, size_t max_row_count, size_t width, size_t plane_count,
                    pt_strip *out_strip) {
  const size_t row_count = pt_transposed_length(max_row_count);
  /* An odd number of lines, so that a column's bytes do not evict each other from the cache. */
  const size_t pitch = pt_row_pitch(width) | PT_LINE_BYTES;
  *out_strip = (pt_strip){.rows = pt_carve_rows(carver, row_count, plane_count, pitch)};
  out_strip->columns = pt_carve_rows(carver, COLUMNS, plane_count, pt_row_pitch(row_count));
  ptrdiff_t *offsets = out_strip->row_offsets = pt_carve(carver, row_count, sizeof *offsets);
  for (size_t i = 0; offsets && i < row_count; i++)
    offsets[i] = (ptrdiff_t)(i * plane_count * pitch);
}

pt_planes pt_strip_add_row(pt_strip *strip) {
  strip->first_column = SIZE_MAX;
  return pt_planes_at(&strip->rows, strip->row_count++);
}

/* Past the pixels, it moves slack into slack. */
void pt_transpose_lane(uint8_t *dst, size_t pitch, const uint8_t *src, const ptrdiff_t *offsets,
                       size_t row_count) {
  const pt_transpose_fn transpose = pt_kernels_active()->moves->transpose[0];
  const pt_transposition tile = {(ptrdiff_t)pitch, offsets, pt_transposed_length(row_count),
                                 COLUMNS, PT_SPACING_EVEN};
  if (transpose) transpose((char *)dst, (const char *)src, &tile);
  for (size_t i = 0; !transpose && i < COLUMNS; i++)
    pt_gather_runs((char *)dst + i * pitch, (const char *)src + i, offsets, row_count, 1);
}

static void transpose_columns(const pt_strip *strip) {
  const pt_planes *columns = &strip->columns;
  for (size_t plane = 0; plane < columns->count; plane++)
    pt_transpose_lane(columns->data + plane * columns->pitch, columns->count * columns->pitch,
                      strip->rows.data + plane * strip->rows.pitch + strip->first_column,
                      strip->row_offsets, strip->row_count);
}

pt_planes pt_strip_column(pt_strip *strip, size_t column) {
  if (strip->first_column != column - column % COLUMNS) {
    strip->first_column = column - column % COLUMNS;
    transpose_columns(strip);
  }
  return pt_planes_at(&strip->columns, column % COLUMNS);
}
