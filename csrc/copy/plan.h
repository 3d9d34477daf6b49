/* How a copy is cut into tiles.
 *
 * A tile is a few rows, each of which is dense in the destination. Its columns are the innermost
 * axes of the destination and its rows those of the source, so both are read and written in whole
 * cache lines. A tile is gathered into the destination's order, and then converted row by row. */
#ifndef PYTENSOR_COPY_PLAN_H
#define PYTENSOR_COPY_PLAN_H

#include "copy/chain.h"

enum {
  PT_TILE_BYTES = 16384,        /* a gathered tile: half of a small first-level cache */
  PT_ROW_BYTES = 4096,          /* a converted row that waits to be scattered or streamed */
  PT_COEFFICIENT_BYTES = 12288, /* for all the steps whose values vary along a row */
  PT_TILE_MAX_OFFSETS = 256     /* in a table of columns, or of rows */
};

typedef struct pt_axis {
  size_t size;
  ptrdiff_t dst_stride;
  ptrdiff_t src_stride;
  size_t tile_size;
  unsigned steps; /* a bit for each step whose values follow this axis */
  bool flipped;   /* it is walked from its last entry to its first */
} pt_axis;

typedef enum pt_gather {
  PT_GATHER_NONE,      /* the rows are dense in the source too */
  PT_GATHER_REPEAT,    /* a row is one run, over and over */
  PT_GATHER_PIXELS,    /* a row is evenly spaced pixels of up to four channels */
  PT_GATHER_TRANSPOSE, /* the columns are dense in the source */
  PT_GATHER_RUNS       /* anything else: short runs, found through a table */
} pt_gather;

typedef struct pt_plan {
  const pt_kernels *kernels;
  pt_chain chain;
  char *dst;
  const char *src;

  int rank;
  int column_rank; /* the first axes, of which only the last may be cut */
  int row_rank;    /* the next ones, likewise */
  pt_axis axes[PT_MAX_RANK];
  size_t width; /* of a whole tile, in elements */
  size_t height;
  size_t pitch;          /* from one row of a gathered tile to the next, in bytes */
  int walk[PT_MAX_RANK]; /* the axes that have several tiles, in the order of the walk, fastest
                            first */
  int walk_rank;
  size_t tile_count;
  size_t thread_count;

  pt_image_fn image_kernel; /* if there is one, it makes whole tiles, and what follows is unused */
  pt_image image;

  pt_gather gather;
  int run_rank;              /* the first axes, which make up one run or pixel */
  size_t run_length;         /* its elements */
  pt_shuffle shuffle;        /* for pixels */
  pt_transpose_fn transpose; /* for a transpose, as are the next two */
  pt_transpose_fn transpose_strips;
  pt_spacing spacing;
  bool prefetches;       /* each tile is asked for while the one before it is copied */
  bool interleaves;      /* the rows are channels, converted first and then shuffled into pixels */
  bool scatters;         /* the last axis of the columns has gaps in the destination */
  bool streams;          /* the result goes past the cache */
  bool gathers_into_dst; /* tiles are gathered straight into the destination */
} pt_plan;

/* The heap memory that each thread needs for its tile: 0 if its stack will do. */
static inline size_t pt_plan_scratch_bytes(const pt_plan *plan) {
  const size_t size_bytes = plan->height * plan->pitch;
  return plan->gather == PT_GATHER_TRANSPOSE && !plan->gathers_into_dst &&
                 size_bytes > PT_TILE_BYTES
             ? size_bytes
             : 0;
}

/* Fills in the plan's addresses and axes: as few as will do, the destination's innermost first.
 * Returns whether two elements of the destination may share a byte. */
bool pt_plan_order_axes(const pt_copy_job *job, pt_plan *plan);

/* Finds an image kernel for the copy, and orders the axes for it: pixels, channels, rows. Returns
 * false, with the axes as they were, if there is none. */
bool pt_plan_as_image(pt_plan *plan, size_t tile_bytes);

/* Walks the axis the other way. */
void pt_plan_flip_axis(pt_plan *plan, pt_axis *axis);

/* The shuffle that packs pixels of the source densely. False if it would take too many loads. */
bool pt_shuffle_make(size_t element_size, size_t channel_count, ptrdiff_t channel_stride,
                     ptrdiff_t pixel_stride, pt_shuffle *out_shuffle);

static inline size_t pt_magnitude(ptrdiff_t stride) {
  return (size_t)(stride < 0 ? -stride : stride);
}

static inline size_t pt_lesser(size_t a, size_t b) {
  return a < b ? a : b;
}

/* The entries of the axis in the tile that begins at `start`. */
static inline size_t pt_axis_extent(const pt_axis *axis, size_t start) {
  return pt_lesser(axis->tile_size, axis->size - start);
}

static inline bool pt_can_transpose(size_t width, size_t height, size_t size) {
  const size_t least = pt_lesser(width, height);
  return least > 1 && least * size >= PT_MIN_TRANSPOSED_BYTES;
}

#endif
