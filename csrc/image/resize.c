/* Resizes in two passes. The rows that the vertical one sums are made when it first asks for them,
 * and kept in a ring for as long as it may ask again.
 *
 * Rows and columns are the geometry's. The first pass rounds, so a transposed picture takes the
 * two in the opposite order, and has the same bytes as an upright one. */
#include <string.h>

#include "image/band.h"
#include "image/blocks.h"
#include "image/columns.h"
#include "image/pairs.h"
#include "image/taps.h"
#include "image/windows.h"

typedef struct tables {
  pt_table_key key;
  pt_taps x;
  pt_taps y;
  pt_windows windows; /* built when they are first needed; until then their `spread` is 0 */
} tables;

typedef struct resizer {
  const pt_geometry *geometry;
  const tables *tables;
  pt_reader reader;
  pt_column_reader columns; /* if the source is turned */
  pt_band_writer writer;
  pt_pair_reader pairs;
  pt_block_reader blocks;
  pt_lookahead next;
  bool reads_blocks;
  bool reads_pairs;
  bool is_vertical_first;
  bool keeps_sums;  /* between the passes are OpenCV's 16-bit sums */
  pt_planes wide;   /* a row before the horizontal pass */
  pt_planes narrow; /* and one after it */
  pt_planes ring;   /* the first of `tables->y.pitch` rows */
  int32_t *held;    /* the source row that each of those holds, or -1 */
  const uint8_t **rows;
} resizer;

static bool is_pillow_blending(pt_filter filter) {
  return filter == PT_FILTER_PILLOW_BILINEAR || filter == PT_FILTER_PILLOW_BICUBIC ||
         filter == PT_FILTER_PILLOW_LANCZOS || filter == PT_FILTER_PILLOW_BOX;
}

static bool keeps_size(const pt_scaling *scaling) {
  return scaling->size == scaling->source_size && scaling->begin == 0;
}

/* Pillow weights colours by their alpha, so that hidden ones do not bleed into the others. */
static bool premultiplies(const pt_band *band) {
  const pt_geometry *geometry = &band->picture->geometry;
  return pt_channel_count(band->spec) == 4 && is_pillow_blending(band->spec->filter) &&
         (band->picture->source.alpha.data || geometry->kind == PT_REGION_BOX) &&
         !(keeps_size(&geometry->x) && keeps_size(&geometry->y));
}

/* Whether the filter's library starts along the upright picture's columns. Pillow does where that
 * saves much work. */
static bool library_starts_vertically(pt_filter filter, const pt_scaling *x, const pt_scaling *y) {
  const int32_t rows_lost = y->source_size - y->size;
  return is_pillow_blending(filter) && rows_lost > 0 && rows_lost > 2 * (x->source_size - x->size);
}

static bool starts_vertically(pt_filter filter, const pt_geometry *geometry) {
  if (filter == PT_FILTER_PILLOW_NEAREST || filter == PT_FILTER_OPENCV_NEAREST) return false;
  return pt_geometry_is_transposed(geometry)
             ? !library_starts_vertically(filter, &geometry->y, &geometry->x)
             : library_starts_vertically(filter, &geometry->x, &geometry->y);
}

static bool same_scaling(const pt_scaling *a, const pt_scaling *b) {
  return a->begin == b->begin && a->end == b->end && a->source_size == b->source_size &&
         a->size == b->size && a->first == b->first && a->count == b->count && a->low == b->low &&
         a->high == b->high && a->is_upright_y == b->is_upright_y &&
         a->is_reversed == b->is_reversed;
}

/* Builds the tables, unless the workspace still has them. `carved` says where they go. */
static void update_tables(pt_filter filter, const tables *carved, tables *kept) {
  const pt_table_key *key = &carved->key;
  if (kept->key.kernels == key->kernels && same_scaling(&kept->key.x, &key->x) &&
      same_scaling(&kept->key.y, &key->y) && kept->windows.vectors == carved->windows.vectors)
    return;
  *kept = *carved;
  pt_taps_build(filter, &key->x, &kept->x);
  pt_taps_build(filter, &key->y, &kept->y);
}

/* Returns false if the carver only measures. */
static bool prepare(const pt_band *band, pt_carver *carver, resizer *self) {
  const pt_geometry *geometry = self->geometry = &band->picture->geometry;
  const pt_filter filter = band->spec->filter;
  tables *kept = pt_carve(carver, 1, sizeof *kept);
  tables carved = {.key = {pt_row_kernels_active(), geometry->x, geometry->y}};
  pt_taps_carve(carver, filter, &geometry->x, &carved.x);
  pt_taps_carve(carver, filter, &geometry->y, &carved.y);
  const size_t plane_count = pt_plane_count(band->spec, band->picture);
  self->is_vertical_first = starts_vertically(filter, geometry);
  self->reads_blocks = plane_count == 3 && !self->is_vertical_first && !geometry->turns_source &&
                       pt_blocks_suit(carved.key.kernels, &geometry->x, &carved.x);
  if (!self->reads_blocks)
    pt_windows_carve(carver, &carved.x, carved.key.kernels->gathers->lane_count, &carved.windows);

  const size_t span = pt_taps_max_span(&carved.x, &geometry->x);
  if (geometry->turns_source) {
    pt_column_reader_carve(carver, band->spec, band->picture, span, &self->reader, &self->columns);
  } else {
    pt_reader_carve(carver, band->spec, band->picture, span, &self->reader);
  }
  self->reader.premultiplies = premultiplies(band);
  if (self->reads_blocks)
    pt_block_reader_carve(carver, &self->reader, geometry, &carved.x, span, &self->blocks);
  /* A window is loaded whole and takes every step, even at the row's end. */
  self->wide = pt_carve_rows(
      carver, 1, plane_count,
      pt_row_pitch(span + carved.x.pitch + PT_WIDE_WINDOW_BYTES - PT_ROW_SLACK_BYTES));
  self->narrow = pt_carve_rows(carver, 1, plane_count, pt_row_pitch(carved.x.count));
  self->keeps_sums = filter == PT_FILTER_OPENCV_LINEAR;
  self->ring = pt_carve_rows(
      carver, carved.y.pitch, plane_count,
      self->is_vertical_first ? self->wide.pitch : self->narrow.pitch * (self->keeps_sums ? 2 : 1));
  self->held = pt_carve(carver, carved.y.pitch, sizeof *self->held);
  self->rows = (const uint8_t **)pt_carve(carver, carved.y.pitch, sizeof *self->rows);
  if (self->keeps_sums) pt_pair_reader_carve(carver, &carved.x, &self->pairs);
  pt_band_writer_carve(carver, band, plane_count, geometry->x.is_reversed, &self->writer);
  if (!kept) return false;

  update_tables(filter, &carved, kept);
  self->tables = kept;
  memset(self->held, 0xFF, carved.y.pitch * sizeof *self->held);
  /* Where pixels are only picked, OpenCV's arithmetic gives them back as they were. */
  if (kept->x.max_length == 1 && kept->y.max_length == 1) self->keeps_sums = false;
  /* Summing down first keeps nothing, so rows that serve many outputs are better split once. */
  const bool repeats_pairs = self->is_vertical_first && geometry->y.size > geometry->y.source_size;
  self->reads_pairs = self->keeps_sums && !repeats_pairs && !geometry->turns_source &&
                      pt_pair_reader_open(&self->pairs, &self->reader, geometry, &kept->x);
  if (!self->reads_pairs && !self->reads_blocks && !kept->windows.spread)
    pt_windows_build(&kept->x, self->reader.kernels, !(self->keeps_sums && self->is_vertical_first),
                     &kept->windows);
  return true;
}

static void resize_across(const resizer *self, const pt_planes *dst, const pt_planes *src) {
  const pt_row_kernels *set = self->reader.kernels;
  pt_across_fn kernel = self->keeps_sums ? set->gathers->across_to_sums : set->gathers->across;
  if (self->tables->windows.are_wide)
    kernel = self->keeps_sums ? set->across_wide_to_sums : set->across_wide;
  const pt_planes colours[2] = {pt_planes_colours(dst), pt_planes_colours(src)};
  kernel(&colours[0], &colours[1], &self->tables->x, &self->tables->windows, &self->next);
  if (dst->count < 4) return;
  const pt_planes alphas[2] = {pt_planes_alpha(dst), pt_planes_alpha(src)};
  kernel(&alphas[0], &alphas[1], &self->tables->x, &self->tables->windows, &self->next);
}

/* Reads the span of the taps. Where they are a pixel outside the region, its edge is repeated. */
static void read_row(resizer *self, int32_t row, const pt_planes *dst) {
  const pt_geometry *geometry = self->geometry;
  const pt_taps *taps = &self->tables->x;
  const int32_t x = geometry->left + taps->origin;
  if (geometry->turns_source) {
    pt_column_reader_read(&self->columns, x, geometry->top + row, taps->span, dst);
    return;
  }
  pt_reader_read(&self->reader, x, geometry->top + row, taps->span, dst);
  const bool starts_early = taps->origin < 0;
  const bool ends_late = taps->origin + (int32_t)taps->span > geometry->x.source_size;
  for (size_t i = 0; i < dst->count && (starts_early || ends_late); i++) {
    uint8_t *pixels = dst->data + i * dst->pitch;
    if (starts_early) pixels[0] = pixels[1];
    if (ends_late) pixels[taps->span - 1] = pixels[taps->span - 2];
  }
}

static void make_row(resizer *self, int32_t row, const pt_planes *dst) {
  if (self->reads_pairs) {
    pt_pair_reader_sum(&self->pairs, self->reader.kernels->gathers, row, dst, &self->next);
    return;
  }
  if (self->reads_blocks) {
    const pt_taps *taps = &self->tables->x;
    pt_block_reader_read(&self->blocks, self->geometry->left + taps->origin,
                         self->geometry->top + row, taps, dst);
    return;
  }
  const bool resizes =
      !self->is_vertical_first && (self->keeps_sums || !self->tables->x.changes_nothing);
  read_row(self, row, resizes ? &self->wide : dst);
  if (resizes) resize_across(self, dst, &self->wide);
}

static int32_t clamp_index(int32_t index, int32_t size) {
  return index < 0 ? 0 : index < size ? index : size - 1;
}

static void look_ahead_to(resizer *self, int32_t row) {
  const pt_geometry *geometry = self->geometry;
  const pt_source *source = self->reader.source;
  self->next.src = (uintptr_t)pt_component_at(
      source->components, clamp_index(geometry->left + self->tables->x.origin, source->width),
      clamp_index(geometry->top + row, source->height));
}

/* Whether an output has two rows that no other needs, so that they need not wait in the ring. */
static bool has_own_pair(const resizer *self, size_t output) {
  const pt_taps *taps = &self->tables->y;
  const int32_t *first = &taps->firsts[output];
  const int32_t row = taps->origin + *first;
  return taps->lengths[output] == 2 && row >= 0 && row + 1 < self->geometry->y.source_size &&
         (output == 0 || first[-1] + 2 <= *first) &&
         (output + 1 == taps->count || *first + 2 <= first[1]);
}

/* `next_row` is the one that will be made after this. */
static pt_planes fetch_row(resizer *self, int32_t row, int32_t next_row) {
  row = clamp_index(row, self->geometry->y.source_size);
  const size_t slot = (uint32_t)row % (uint32_t)self->tables->y.pitch;
  const pt_planes planes = pt_planes_at(&self->ring, slot);
  if (self->held[slot] == row) return planes;

  look_ahead_to(self, next_row);
  make_row(self, row, &planes);
  self->held[slot] = row;
  return planes;
}

static pt_planes resize_down(resizer *self, size_t output) {
  const pt_taps *taps = &self->tables->y;
  const int32_t first = taps->origin + taps->firsts[output];
  const int32_t length = taps->lengths[output];
  const int32_t next_first = taps->origin + taps->firsts[output + (output + 1 < taps->count)];
  const int32_t next_new = next_first > first + length ? next_first : first + length;
  if (!self->keeps_sums && pt_taps_copy_one(taps, output)) return fetch_row(self, first, next_new);
  if (self->reads_pairs && (self->is_vertical_first || has_own_pair(self, output))) {
    look_ahead_to(self, next_new);
    pt_pair_reader_blend(&self->pairs, self->reader.kernels->gathers, first,
                         &taps->low[output * taps->pitch], &self->narrow, &self->next);
    return self->narrow;
  }

  for (int32_t i = 0; i < length; i++)
    self->rows[i] = fetch_row(self, first + i, i + 1 < length ? first + i + 1 : next_new).data;
  if (length % 2) self->rows[length] = self->rows[0];
  const pt_row_kernels *kernels = self->reader.kernels;
  if (self->keeps_sums && self->is_vertical_first) {
    const int16_t *weights = &taps->low[output * taps->pitch];
    const pt_row_pair pair = {{self->rows[0], self->rows[1]}, {weights[0], weights[1]}};
    kernels->gathers->planes_down_first(&self->narrow, &pair, self->ring.pitch, &self->tables->x,
                                        &self->tables->windows, &self->next);
    return self->narrow;
  }
  const pt_planes *dst = self->is_vertical_first ? &self->wide : &self->narrow;
  const size_t width = self->is_vertical_first ? self->tables->x.span : self->tables->x.count;
  (self->keeps_sums ? kernels->down_from_sums : kernels->down)(dst, self->rows, width, taps,
                                                               output);
  return *dst;
}

/* `dst` may be `src`. */
static void divide_by_alpha(const pt_planes *dst, const pt_planes *src, size_t width) {
  if (dst->data != src->data) pt_planes_copy(dst, src, width);
  const uint8_t *alpha = pt_planes_alpha(dst).data;
  for (size_t x = 0; x < width; x++) {
    if (alpha[x] == 0 || alpha[x] == UINT8_MAX) continue;
    for (uint8_t *colour = dst->data + x; colour < alpha; colour += dst->pitch)
      *colour = *colour < alpha[x] ? (uint8_t)(UINT8_MAX * *colour / alpha[x]) : UINT8_MAX;
  }
}

void pt_band_resize(const pt_band *band, pt_carver *carver) {
  resizer self;
  if (!prepare(band, carver, &self)) return;
  const double pixel_stride = (double)band->picture->source.components->pixel_stride;
  const intptr_t src_step =
      pt_lookahead_step(pixel_stride * (double)self.tables->x.span / (double)self.tables->x.count);
  for (int32_t y = band->begin; y < band->end; y++) {
    self.next = pt_band_look_ahead(band, y, 0);
    self.next.src_step = src_step;
    pt_planes row = resize_down(&self, (size_t)y);
    if (self.is_vertical_first && !self.keeps_sums && !self.tables->x.changes_nothing) {
      resize_across(&self, &self.narrow, &row);
      row = self.narrow;
    }
    if (self.reader.premultiplies) {
      divide_by_alpha(&self.narrow, &row, self.tables->x.count);
      row = self.narrow;
    }
    pt_band_write_row(&self.writer, y, &row);
  }
}
