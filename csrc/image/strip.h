/* A strip is a block of rows in a workspace, which is then read column by column. */
#ifndef PYTENSOR_IMAGE_STRIP_H
#define PYTENSOR_IMAGE_STRIP_H

#include "image/kernels/kernels.h"
#include "image/workspace.h"

/* Returns the first of `row_count` rows. */
static inline pt_planes pt_carve_rows(pt_carver *carver, size_t row_count, size_t plane_count,
                                      size_t pitch) {
  return (pt_planes){pt_carve(carver, row_count, plane_count * pitch), pitch, plane_count};
}

static inline pt_planes pt_planes_at(const pt_planes *first, size_t row) {
  return (pt_planes){first->data + row * first->count * first->pitch, first->pitch, first->count};
}

/* The kernels that gather take 1 plane or 3, so a row of 4 goes through them as these two. */
static inline pt_planes pt_planes_colours(const pt_planes *row) {
  return (pt_planes){row->data, row->pitch, row->count < 3 ? row->count : 3};
}

static inline pt_planes pt_planes_alpha(const pt_planes *row) {
  return (pt_planes){row->data + 3 * row->pitch, row->pitch, 1};
}

void pt_planes_copy(const pt_planes *dst, const pt_planes *src, size_t width);

/* The room that transposing takes for this many rows, on both sides. */
size_t pt_transposed_length(size_t row_count);

/* Makes PT_LANE_BYTES columns into rows. The rows of `src` are at `offsets`, evenly spaced. */
void pt_transpose_lane(uint8_t *dst, size_t pitch, const uint8_t *src, const ptrdiff_t *offsets,
                       size_t row_count);

typedef struct pt_strip {
  pt_planes rows; /* the first of them */
  size_t row_count;
  ptrdiff_t *row_offsets;
  pt_planes columns; /* the first of a few that were transposed together */
  size_t first_column;
} pt_strip;

/* The strip starts empty. */
void pt_strip_carve(pt_carver *carver, size_t max_row_count, size_t width, size_t plane_count,
                    pt_strip *out_strip);

/* Returns a new last row, for the caller to fill. */
pt_planes pt_strip_add_row(pt_strip *strip);

/* Returns a column as a row of `row_count` pixels, which is good until the next call. It is fast
 * for columns that are taken in order, either way. */
pt_planes pt_strip_column(pt_strip *strip, size_t column);

#endif
