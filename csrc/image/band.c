#include "image/band.h"

#include <string.h>

/* A strip stays in the second cache, and the rows that are transposed at once in the first. */
enum { STRIP_BYTES = 3 << 16, MAX_STRIP_ROWS = 256, UPRIGHT_ROWS = 16 };
enum { PREFETCHED_ROWS_AHEAD = 4 };

static size_t round_up(size_t count, size_t unit) {
  return (count + unit - 1) / unit * unit;
}

/* Strips are of about equal height, and a whole number of cache lines wide once transposed. */
static size_t choose_strip_rows(size_t row_count, size_t row_bytes) {
  size_t most = STRIP_BYTES / row_bytes < MAX_STRIP_ROWS ? STRIP_BYTES / row_bytes : MAX_STRIP_ROWS;
  most = round_up(most + !most, PT_LINE_BYTES);
  const size_t strip_count = (row_count + most - 1) / most;
  return round_up((row_count + strip_count - 1) / strip_count, PT_LINE_BYTES);
}

void pt_band_writer_carve(pt_carver *carver, const pt_band *band, size_t plane_count, bool reverses,
                          pt_band_writer *out_writer) {
  const pt_geometry *geometry = &band->picture->geometry;
  const size_t pitch = pt_row_pitch((size_t)geometry->x.count);
  *out_writer = (pt_band_writer){.band = band, .reverses = reverses};
  if (!band->picture->source.is_transposed) {
    if (reverses) out_writer->upright = pt_carve_rows(carver, 1, plane_count, pitch);
    return;
  }
  const size_t rows = choose_strip_rows((size_t)geometry->y.count, plane_count * pitch);
  out_writer->strip_rows = rows;
  /* An odd number of lines, so that a column's bytes do not evict each other from the cache. */
  out_writer->strip = pt_carve_rows(carver, rows, plane_count, pitch | PT_LINE_BYTES);
  out_writer->upright = pt_carve_rows(carver, UPRIGHT_ROWS, plane_count, pt_row_pitch(rows));
  ptrdiff_t *offsets = out_writer->strip_offsets = pt_carve(carver, rows, sizeof *offsets);
  for (size_t i = 0; offsets && i < rows; i++)
    offsets[i] = (ptrdiff_t)(i * plane_count * out_writer->strip.pitch);
}

/* Transposes UPRIGHT_ROWS columns of the strip. Past the pixels, it moves slack into slack. */
static void transpose_columns(const pt_band_writer *writer, size_t column) {
  const pt_planes *upright = &writer->upright;
  const pt_transpose_fn transpose = pt_kernels_active()->moves->transpose[0];
  const pt_transposition tile = {
      (ptrdiff_t)(upright->count * upright->pitch), writer->strip_offsets,
      round_up(writer->waiting, PT_LINE_BYTES / 2), UPRIGHT_ROWS, PT_SPACING_EVEN};
  for (size_t plane = 0; plane < upright->count; plane++) {
    char *dst = (char *)upright->data + plane * upright->pitch;
    const char *src = (const char *)writer->strip.data + plane * writer->strip.pitch + column;
    if (transpose) {
      transpose(dst, src, &tile);
      continue;
    }
    for (size_t i = 0; i < UPRIGHT_ROWS; i++)
      pt_gather_runs(dst + (ptrdiff_t)i * tile.pitch, src + i, tile.src_columns, tile.width, 1);
  }
}

/* The rows that wait become the content's columns from `left` on. */
static void write_strip(const pt_band_writer *writer, int32_t left) {
  const pt_band *band = writer->band;
  const pt_placement *placement = &band->picture->geometry.placement;
  const int32_t height = (int32_t)placement->height;
  const int32_t ahead = writer->reverses ? -PREFETCHED_ROWS_AHEAD : PREFETCHED_ROWS_AHEAD;
  for (int32_t column = 0; column < height; column++) {
    if (column % UPRIGHT_ROWS == 0) transpose_columns(writer, (size_t)column);
    const pt_planes row = pt_planes_at(&writer->upright, (size_t)column % UPRIGHT_ROWS);
    const int32_t y = (int32_t)placement->top + (writer->reverses ? height - 1 - column : column);
    if (column + PREFETCHED_ROWS_AHEAD < height)
      pt_sink_prefetch(band->sink, band->entry, y + ahead, placement->left + left, writer->waiting);
    pt_sink_write_content(band->sink, band->entry, y, placement, left, writer->waiting, &row);
  }
}

void pt_band_write_row(pt_band_writer *writer, int32_t row, const pt_planes *content) {
  const pt_band *band = writer->band;
  const pt_placement *placement = &band->picture->geometry.placement;
  const size_t width = (size_t)band->picture->geometry.x.count;
  if (!band->picture->source.is_transposed) {
    if (writer->reverses) band->sink->kernels->reverse(&writer->upright, content, width);
    pt_sink_write_content(band->sink, band->entry, (int32_t)placement->top + row, placement, 0,
                          width, writer->reverses ? &writer->upright : content);
    return;
  }
  const pt_planes slot = pt_planes_at(&writer->strip, writer->waiting++);
  for (size_t plane = 0; plane < slot.count; plane++)
    memcpy(slot.data + plane * slot.pitch, content->data + plane * content->pitch, width);
  if (writer->waiting < writer->strip_rows && row + 1 < band->end) return;
  write_strip(writer, row + 1 - (int32_t)writer->waiting);
  writer->waiting = 0;
}

pt_lookahead pt_band_look_ahead(const pt_band *band, int32_t row, int32_t column) {
  const pt_placement *placement = &band->picture->geometry.placement;
  /* A transposed row is written much later, so this one stays where it is. */
  if (band->picture->source.is_transposed) return (pt_lookahead){.dst = (uintptr_t)band};
  return pt_sink_look_ahead(band->sink, band->entry, placement->top + row,
                            placement->left + column);
}
