/* Resizes in two passes. The rows that the vertical one sums are made when it first asks for them,
 * and kept in a ring for as long as it may ask again. */
#include <string.h>

#include "image/band.h"
#include "image/taps.h"
#include "image/windows.h"

typedef struct tables {
  pt_table_key key;
  pt_taps x;
  pt_taps y;
  pt_windows windows;
} tables;

typedef struct resizer {
  const pt_geometry *geometry;
  const tables *tables;
  pt_reader reader;
  bool is_vertical_first;
  bool keeps_sums;  /* the ring holds OpenCV's 16-bit sums */
  pt_planes wide;   /* a row before the horizontal pass */
  pt_planes narrow; /* and one after it */
  pt_planes ring;   /* the first of `tables->y.pitch` rows */
  int32_t *held;    /* the source row that each of those holds, or -1 */
  const uint8_t **rows;
} resizer;

/* Pillow starts with the vertical pass where that saves much work. */
static bool starts_vertically(pt_filter filter, const pt_geometry *geometry) {
  const int32_t rows_lost = geometry->y.source_size - geometry->y.size;
  return filter <= PT_FILTER_PILLOW_BOX && rows_lost > 0 &&
         rows_lost > 2 * (geometry->x.source_size - geometry->x.size);
}

static bool same_scaling(const pt_scaling *a, const pt_scaling *b) {
  return a->begin == b->begin && a->end == b->end && a->source_size == b->source_size &&
         a->size == b->size && a->first == b->first && a->count == b->count;
}

/* Builds the tables, unless the workspace still has them. `carved` says where they go. */
static void update_tables(pt_filter filter, const tables *carved, tables *kept) {
  const pt_table_key *key = &carved->key;
  if (kept->key.kernels == key->kernels && same_scaling(&kept->key.x, &key->x) &&
      same_scaling(&kept->key.y, &key->y))
    return;
  *kept = *carved;
  pt_taps_build(filter, &key->x, false, &kept->x);
  pt_taps_build(filter, &key->y, true, &kept->y);
  pt_windows_build(&kept->x, key->kernels->gathers->lane_count, &kept->windows);
}

static pt_planes carve_rows(pt_carver *carver, size_t row_count, size_t plane_count, size_t pitch) {
  return (pt_planes){pt_carve(carver, row_count, plane_count * pitch), pitch, plane_count};
}

/* Returns false if the carver only measures. */
static bool prepare(const pt_band *band, pt_carver *carver, resizer *self) {
  const pt_geometry *geometry = self->geometry = &band->picture->geometry;
  const pt_filter filter = band->spec->filter;
  tables *kept = pt_carve(carver, 1, sizeof *kept);
  tables carved = {.key = {pt_row_kernels_active(), geometry->x, geometry->y}};
  pt_taps_carve(carver, filter, &geometry->x, &carved.x);
  pt_taps_carve(carver, filter, &geometry->y, &carved.y);
  pt_windows_carve(carver, &carved.x, carved.key.kernels->gathers->lane_count, &carved.windows);

  const size_t span = pt_taps_max_span(&carved.x, &geometry->x);
  pt_reader_carve(carver, band->spec, band->picture, span, &self->reader);
  const size_t plane_count = self->reader.plane_count;
  /* A window takes every step, even if its outputs have fewer taps and are at the row's end. */
  self->wide = carve_rows(carver, 1, plane_count, pt_row_pitch(span + carved.x.pitch));
  self->narrow = carve_rows(carver, 1, plane_count, pt_row_pitch(carved.x.count));
  self->is_vertical_first = starts_vertically(filter, geometry);
  self->keeps_sums = filter == PT_FILTER_OPENCV_LINEAR;
  self->ring = carve_rows(
      carver, carved.y.pitch, plane_count,
      self->is_vertical_first ? self->wide.pitch : self->narrow.pitch * (self->keeps_sums ? 2 : 1));
  self->held = pt_carve(carver, carved.y.pitch, sizeof *self->held);
  self->rows = (const uint8_t **)pt_carve(carver, carved.y.pitch, sizeof *self->rows);
  if (!kept) return false;

  update_tables(filter, &carved, kept);
  self->tables = kept;
  memset(self->held, 0xFF, carved.y.pitch * sizeof *self->held);
  /* Where pixels are only picked, OpenCV's arithmetic gives them back as they were. */
  if (kept->x.max_length == 1 && kept->y.max_length == 1) self->keeps_sums = false;
  return true;
}

static void resize_across(const resizer *self, const pt_planes *dst, const pt_planes *src) {
  const pt_gather_kernels *gathers = self->reader.kernels->gathers;
  (self->keeps_sums ? gathers->across_to_sums : gathers->across)(dst, src, &self->tables->x,
                                                                 &self->tables->windows);
}

static void make_row(const resizer *self, int32_t row, const pt_planes *dst) {
  const pt_taps *taps = &self->tables->x;
  const bool resizes = self->keeps_sums || !(self->is_vertical_first || taps->changes_nothing);
  pt_reader_read(&self->reader, self->geometry->left + taps->origin, self->geometry->top + row,
                 taps->span, resizes ? &self->wide : dst);
  if (resizes) resize_across(self, dst, &self->wide);
}

static pt_planes fetch_row(const resizer *self, int32_t row) {
  const int32_t last = self->geometry->y.source_size - 1;
  row = row < 0 ? 0 : row > last ? last : row;
  const size_t slot = (uint32_t)row % (uint32_t)self->tables->y.pitch;
  pt_planes planes = self->ring;
  planes.data += slot * planes.count * planes.pitch;
  if (self->held[slot] != row) make_row(self, row, &planes);
  self->held[slot] = row;
  return planes;
}

static pt_planes resize_down(const resizer *self, size_t output) {
  const pt_taps *taps = &self->tables->y;
  const int32_t first = taps->origin + taps->firsts[output];
  if (!self->keeps_sums && pt_taps_copy_one(taps, output)) return fetch_row(self, first);

  const int32_t length = taps->lengths[output];
  for (int32_t i = 0; i < length; i++) self->rows[i] = fetch_row(self, first + i).data;
  if (length % 2) self->rows[length] = self->rows[0];
  const pt_row_kernels *kernels = self->reader.kernels;
  const pt_planes *dst = self->is_vertical_first ? &self->wide : &self->narrow;
  const size_t width = self->is_vertical_first ? self->tables->x.span : self->tables->x.count;
  (self->keeps_sums ? kernels->down_from_sums : kernels->down)(dst, self->rows, width, taps,
                                                               output);
  return *dst;
}

void pt_band_resize(const pt_band *band, pt_carver *carver) {
  resizer self;
  if (!prepare(band, carver, &self)) return;
  for (int32_t y = band->begin; y < band->end; y++) {
    pt_planes row = resize_down(&self, (size_t)y);
    if (self.is_vertical_first && !self.tables->x.changes_nothing) {
      resize_across(&self, &self.narrow, &row);
      row = self.narrow;
    }
    pt_band_write_row(band, y, &row);
  }
}
