/* Moving from one tile of a plan to the next. */
#ifndef PYTENSOR_COPY_WALK_H
#define PYTENSOR_COPY_WALK_H

#include "copy/plan.h"

/* Where one tile is, and its size, which is less than the plan's at the end of an axis. */
typedef struct pt_place {
  size_t starts[PT_MAX_RANK];
  char *dst;
  const char *src;
  size_t width;
  size_t height;
} pt_place;

/* Chooses the order of the walk, and counts the tiles. */
void pt_walk_plan(pt_plan *plan);

void pt_walk_start(const pt_plan *plan, size_t tile_index, pt_place *out_place);

/* After the last tile comes the first. */
void pt_walk_advance(const pt_plan *plan, pt_place *place);

/* The entries of the axis in this tile. */
static inline size_t pt_place_extent(const pt_plan *plan, const pt_place *place, int axis) {
  return pt_axis_extent(&plan->axes[axis], place->starts[axis]);
}

#endif
