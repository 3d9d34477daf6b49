#include "image/band.h"

enum { STRIP_BYTES = 3 << 17, MAX_STRIP_HEIGHT = 256 }; /* so that it stays in the second cache */
enum { PREFETCHED_ROWS_AHEAD = 4 };

static size_t in_whole_lines(size_t count) {
  return (count + PT_LINE_BYTES - 1) / PT_LINE_BYTES * PT_LINE_BYTES;
}

/* Strips are of about equal height, and a whole number of cache lines wide once transposed. */
static size_t choose_strip_height(size_t row_count, size_t row_bytes) {
  const size_t fitting = 1 + STRIP_BYTES / row_bytes;
  const size_t most = fitting < MAX_STRIP_HEIGHT ? in_whole_lines(fitting) : MAX_STRIP_HEIGHT;
  const size_t strip_count = (row_count + most - 1) / most;
  return in_whole_lines((row_count + strip_count - 1) / strip_count);
}

void pt_band_writer_carve(pt_carver *carver, const pt_band *band, size_t plane_count, bool reverses,
                          pt_band_writer *out_writer) {
  const pt_geometry *geometry = &band->picture->geometry;
  const size_t width = (size_t)geometry->x.count;
  *out_writer = (pt_band_writer){.band = band, .reverses = reverses};
  if (pt_geometry_is_transposed(geometry)) {
    out_writer->strip_height = choose_strip_height((size_t)geometry->y.count, plane_count * width);
    pt_strip_carve(carver, out_writer->strip_height, width, plane_count, &out_writer->strip);
  } else if (reverses) {
    out_writer->reversed = pt_carve_rows(carver, 1, plane_count, pt_row_pitch(width));
  }
}

/* The rows that wait become the content's columns up to `end`. */
static void write_strip(pt_band_writer *writer, int32_t end) {
  const pt_band *band = writer->band;
  const pt_placement *placement = &band->picture->geometry.placement;
  const size_t width = writer->strip.row_count;
  const int32_t left = end - (int32_t)width;
  const int32_t height = (int32_t)placement->height;
  for (int32_t i = 0; i < height; i++) {
    const pt_planes row =
        pt_strip_column(&writer->strip, (size_t)(writer->reverses ? height - 1 - i : i));
    const int32_t y = (int32_t)placement->top + i;
    if (i + PREFETCHED_ROWS_AHEAD < height)
      pt_sink_prefetch(band->sink, band->entry, y + PREFETCHED_ROWS_AHEAD, placement->left + left,
                       width);
    pt_sink_write_content(band->sink, band->entry, y, placement, left, width, &row);
  }
  writer->strip.row_count = 0;
}

void pt_band_write_row(pt_band_writer *writer, int32_t row, const pt_planes *content) {
  const pt_band *band = writer->band;
  const pt_geometry *geometry = &band->picture->geometry;
  const size_t width = (size_t)geometry->x.count;
  if (pt_geometry_is_transposed(geometry)) {
    const pt_planes slot = pt_strip_add_row(&writer->strip);
    pt_planes_copy(&slot, content, width);
    if (writer->strip.row_count == writer->strip_height || row + 1 == band->end)
      write_strip(writer, row + 1);
    return;
  }
  if (writer->reverses) band->sink->kernels->reverse(&writer->reversed, content, width);
  pt_sink_write_content(band->sink, band->entry, (int32_t)geometry->placement.top + row,
                        &geometry->placement, 0, width,
                        writer->reverses ? &writer->reversed : content);
}

pt_lookahead pt_band_look_ahead(const pt_band *band, int32_t row, int32_t column) {
  const pt_placement *placement = &band->picture->geometry.placement;
  /* A transposed row is written much later, so this one stays where it is. */
  if (pt_geometry_is_transposed(&band->picture->geometry))
    return (pt_lookahead){.dst = (uintptr_t)band};
  return pt_sink_look_ahead(band->sink, band->entry, placement->top + row,
                            placement->left + column);
}
