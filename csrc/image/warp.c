/* Samples a quadrilateral, tile by tile.
 *
 * A tile whose pixels are inside the frame, in a form that the kernel reads, is sampled where they
 * lie. For any other, the reader first puts its bounding box into a patch, with padding, colour
 * conversion and all. A tile whose box is too large for the patch is halved.
 *
 * Rows and columns are the source's own, but positions along a mirrored row count from its end. So
 * they are the very numbers that the upright picture would have. */
#include <math.h>
#include <string.h>

#include "image/band.h"

enum { TILE_ROWS = 16, LINES_AHEAD = 3, PATCH_PIXELS = 8192, MAX_PATCH_WIDTH = 512 };
/* Positions count from this far before the frame, where both taps are padding. */
enum { MARGIN = 2 };
enum { X, Y, DEPTH };

typedef struct box {
  int32_t begin[2];
  int32_t end[2];
} box;

static int32_t extent(const box *area, int axis) {
  return area->end[axis] - area->begin[axis];
}

typedef struct warper {
  const pt_band *band;
  pt_reader reader;
  pt_band_writer writer;
  double matrix[3][3]; /* from an output's indices to the position of its first tap */
  pt_planes rows;      /* the first of TILE_ROWS */
  int32_t first_row;
  pt_planes patch_row;
  uint8_t *patch;
  const uint8_t *pixels; /* the frame's, if the kernel can read them */
  pt_interleaving interleaving;
} warper;

static void set_matrix(const pt_placement *placement, warper *self) {
  const int swaps = self->reader.source->is_transposed;
  for (int row = X; row <= DEPTH; row++) {
    const double *from = placement->to_source + (ptrdiff_t)3 * row;
    double *to = self->matrix[row == DEPTH ? row : row ^ swaps];
    to[swaps] = from[0];
    to[!swaps] = from[1];
    to[2] = from[2] + from[0] * ((double)placement->left + 0.5) +
            from[1] * ((double)placement->top + 0.5);
  }
  const pt_whole *whole = &self->reader.source->whole;
  for (int axis = X; axis <= Y; axis++) {
    double *to = self->matrix[axis ^ swaps];
    for (int i = 0; i < 3; i++)
      to[i] = to[i] * whole->scale + self->matrix[DEPTH][i] * whole->leads[axis];
  }
  /* Half a step of the fraction makes the kernel's truncation round. */
  const double unit = 1 << PT_POSITION_BITS;
  for (int row = X; row <= Y; row++) {
    for (int i = 0; i < 3; i++)
      self->matrix[row][i] =
          self->matrix[row][i] * unit + self->matrix[DEPTH][i] * ((MARGIN - 0.5) * unit + 0.5);
  }
}

static double clamp(double x, double low, double high) {
  return x > low ? (x < high ? x : high) : low;
}

/* Where an output's first tap is, in pixels, within the margin around the frame. */
static double tap_position(const warper *self, int32_t column, int32_t row, int axis) {
  double at[3];
  for (int i = X; i <= DEPTH; i++)
    at[i] = self->matrix[i][0] * column + self->matrix[i][1] * row + self->matrix[i][2];
  const pt_source *source = self->reader.source;
  return clamp(at[axis] / at[DEPTH] / (1 << PT_POSITION_BITS), 0,
               (axis == X ? source->width : source->height) + MARGIN);
}

/* The pixels that a tile's taps fall on. Lines stay straight, so its corners bound them. */
static box find_taps(const warper *self, const box *tile) {
  const pt_source *source = self->reader.source;
  box taps = {{INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN}};
  for (int corner = 0; corner < 4; corner++) {
    const int32_t column = corner % 2 ? tile->end[X] - 1 : tile->begin[X];
    const int32_t row = corner / 2 ? tile->end[Y] - 1 : tile->begin[Y];
    for (int axis = X; axis <= Y; axis++) {
      const double position = tap_position(self, column, row, axis);
      const double last = (axis == X ? source->width : source->height) + MARGIN;
      /* The kernel rounds in another order. */
      const int32_t begin = (int32_t)clamp(position - 0.01, 0, last) - MARGIN;
      const int32_t end = (int32_t)clamp(position + 0.01, 0, last) - MARGIN + 2;
      if (begin < taps.begin[axis]) taps.begin[axis] = begin;
      if (end > taps.end[axis]) taps.end[axis] = end;
    }
  }
  return taps;
}

static bool use_frame(const warper *self, const box *taps, pt_sampling *line) {
  const pt_source *source = self->reader.source;
  const ptrdiff_t pixel_stride = source->components->pixel_stride;
  const ptrdiff_t row_stride = source->components->odd_row_offset;
  if (!self->pixels || taps->begin[X] < 0 || taps->begin[Y] < 0 || taps->end[Y] > source->height ||
      (taps->end[X] - 2) * pixel_stride + PT_SAMPLE_BYTES > (source->width - 1) * pixel_stride ||
      fabs((double)row_stride) * extent(taps, Y) > INT32_MAX / 2)
    return false;
  line->pixels = self->pixels + taps->begin[Y] * row_stride + taps->begin[X] * pixel_stride;
  line->row_stride = (int32_t)row_stride;
  line->interleaving = self->interleaving;
  return true;
}

static bool use_patch(const warper *self, const box *taps, pt_sampling *line) {
  const size_t width = (size_t)extent(taps, X);
  if (width > MAX_PATCH_WIDTH || width * (size_t)extent(taps, Y) > PATCH_PIXELS) return false;
  const pt_planes *row = &self->patch_row;
  const uint8_t *const planes[] = {row->data, row->data + row->pitch, row->data + 2 * row->pitch};
  uint8_t *pixels = self->patch;
  for (int32_t y = taps->begin[Y]; y < taps->end[Y]; y++, pixels += width * row->count) {
    pt_reader_read(&self->reader, taps->begin[X], y, width, row);
    if (row->count == 3) {
      pt_row_kernels_for(self->reader.kernels, width)->pack(pixels, planes, width);
      continue;
    }
    for (size_t i = 0; i < row->count; i++)
      pt_stride_runs((char *)pixels + i, (ptrdiff_t)row->count, (char *)row->data + i * row->pitch,
                     1, width, 1);
  }
  line->pixels = self->patch;
  line->row_stride = (int32_t)(width * row->count);
  line->interleaving = (pt_interleaving){(int32_t)row->count, {0, 1, 2}};
  return true;
}

/* Points the line at the taps' pixels. False if they are too many for the patch. */
static bool find_pixels(const warper *self, const box *taps, pt_sampling *line) {
  const pt_source *source = self->reader.source;
  box stored = *taps;
  if (source->is_mirrored) {
    stored.begin[X] = source->width - taps->end[X];
    stored.end[X] = source->width - taps->begin[X];
  }
  if (!use_frame(self, &stored, line) && !use_patch(self, &stored, line)) return false;
  if (!source->is_mirrored) return true;
  pt_interleaving *pixels = &line->interleaving;
  line->pixels += (ptrdiff_t)(extent(taps, X) - 2) * pixels->pixel_stride;
  for (int i = 0; i < 3; i++) pixels->channel_offsets[i] += pixels->pixel_stride;
  pixels->pixel_stride = -pixels->pixel_stride;
  return true;
}

static pt_planes row_at(const warper *self, int32_t x, int32_t y) {
  pt_planes row = pt_planes_at(&self->rows, (size_t)(y - self->first_row));
  row.data += x;
  return row;
}

/* About where the line's pixels will be, a few lines later. */
static uintptr_t later_pixels(const warper *self, const box *tile, const pt_sampling *line) {
  const int32_t column = tile->begin[X] + extent(tile, X) / 2;
  int64_t moves[2];
  for (int axis = X; axis <= Y; axis++)
    moves[axis] = (int64_t)(tap_position(self, column, tile->begin[Y] + LINES_AHEAD, axis) -
                            tap_position(self, column, tile->begin[Y], axis));
  return (uintptr_t)line->pixels + (uintptr_t)(moves[X] * line->interleaving.pixel_stride +
                                               (moves[Y] + 1) * line->row_stride);
}

static void sample_line(const warper *self, const pt_planes *dst, size_t width,
                        const pt_sampling *line) {
  const pt_gather_kernels *kernels = self->reader.kernels->gathers;
  const pt_planes colours = pt_planes_colours(dst);
  kernels->sample(&colours, width, line);
  if (dst->count == colours.count) return;
  const pt_planes alpha = pt_planes_alpha(dst);
  pt_sampling fourth = *line;
  fourth.interleaving.channel_offsets[0] += 3;
  kernels->sample(&alpha, width, &fourth);
}

/* The kernel writes past a tile's right edge, so the left half goes first. */
/* NOLINTNEXTLINE(misc-no-recursion): a side is halved at most 16 times */
static void sample_tile(const warper *self, const box *tile) {
  const box taps = find_taps(self, tile);
  pt_sampling line = {.first = tile->begin[X], .is_transposed = self->reader.source->is_transposed};
  if (!find_pixels(self, &taps, &line)) {
    const int axis = extent(tile, X) >= extent(tile, Y) ? X : Y;
    box halves[2] = {*tile, *tile};
    halves[0].end[axis] = halves[1].begin[axis] = tile->begin[axis] + extent(tile, axis) / 2;
    sample_tile(self, &halves[0]);
    sample_tile(self, &halves[1]);
    return;
  }
  for (int axis = X; axis <= Y; axis++) {
    line.low[axis] = (taps.begin[axis] + MARGIN) * (1 << PT_POSITION_BITS);
    line.high[axis] = (taps.end[axis] + MARGIN - 1) * (1 << PT_POSITION_BITS) - 1;
  }
  const uintptr_t later = later_pixels(self, tile, &line);
  for (int32_t y = tile->begin[Y]; y < tile->end[Y]; y++) {
    line.next = pt_band_look_ahead(self->band, y, tile->begin[X]);
    line.next.src = later;
    for (int i = X; i <= DEPTH; i++) {
      line.shifts[i] = self->matrix[i][1] * y;
      line.starts[i] = self->matrix[i][2] + (line.is_transposed ? 0 : line.shifts[i]);
      line.steps[i] = self->matrix[i][0];
    }
    const pt_planes dst = row_at(self, tile->begin[X], y);
    sample_line(self, &dst, (size_t)extent(tile, X), &line);
  }
}

void pt_band_warp(const pt_band *band, pt_carver *carver) {
  const pt_geometry *geometry = &band->picture->geometry;
  pt_table_key *key = pt_carve(carver, 1, sizeof *key);
  warper self = {.band = band};
  pt_reader_carve(carver, band->spec, band->picture, MAX_PATCH_WIDTH, &self.reader);
  const size_t plane_count = self.reader.plane_count;
  self.rows =
      pt_carve_rows(carver, TILE_ROWS, plane_count, pt_row_pitch((size_t)geometry->x.count));
  const size_t patch_pitch = pt_row_pitch(MAX_PATCH_WIDTH);
  self.patch_row =
      (pt_planes){pt_carve(carver, PT_MAX_CHANNELS, patch_pitch), patch_pitch, plane_count};
  self.patch = pt_carve(carver, PATCH_PIXELS, plane_count);
  pt_band_writer_carve(carver, band, plane_count, false, &self.writer);
  if (!key) return;

  key->kernels = NULL;
  self.pixels = pt_reader_find_pixels(&self.reader, &self.interleaving);
  set_matrix(&geometry->placement, &self);
  for (self.first_row = band->begin; self.first_row < band->end; self.first_row += TILE_ROWS) {
    const int32_t end =
        band->end - self.first_row < TILE_ROWS ? band->end : self.first_row + TILE_ROWS;
    sample_tile(&self, &(box){{0, self.first_row}, {geometry->x.count, end}});
    for (int32_t y = self.first_row; y < end; y++) {
      const pt_planes row = row_at(&self, 0, y);
      pt_band_write_row(&self.writer, y, &row);
    }
  }
}
