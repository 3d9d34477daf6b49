/* Choosing the axes of a tile's columns and rows, and how much of each it covers. */
#ifndef PYTENSOR_COPY_TILE_H
#define PYTENSOR_COPY_TILE_H

#include "copy/plan.h"

enum { PT_LONG_RUN_COUNT = 32 }; /* elements that are worth a call of their own */

typedef struct pt_axis_group {
  int rank;
  int members[PT_MAX_RANK];
  size_t inner; /* the entries of all its axes but the last */
  size_t count; /* and with the last */
} pt_axis_group;

typedef struct pt_planner {
  pt_plan *plan;
  int dense_rank;       /* the first axes, which are dense in the destination */
  int column_limit;     /* the first axes, from which columns are taken */
  unsigned taken;       /* a bit for each axis that is in a group */
  size_t size_bytes;    /* of the source */
  uint64_t moved_bytes; /* read and written */
  bool may_allocate;
  bool may_stream;
  size_t max_width; /* what the scratch space allows */
  pt_axis_group columns;
  pt_axis_group rows;
} pt_planner;

static inline pt_axis *pt_last_axis(const pt_planner *state, const pt_axis_group *axes) {
  return &state->plan->axes[axes->members[axes->rank - 1]];
}

/* For the gathers that make one row at a time, from the first `column_rank` axes. */
void pt_shape_rows(pt_planner *state, int column_rank, size_t width_bytes, size_t tile_bytes);

/* For the gathers that find each column's run through a table. It may be called again, to enlarge
 * the tile. */
void pt_shape_block(pt_planner *state, size_t width_bytes, size_t tile_bytes);

/* Puts the columns' axes first and the rows' next. */
void pt_arrange_axes(const pt_planner *state);

#endif
