#include "copy/walk.h"

static size_t tiles_along(const pt_axis *axis) {
  return (axis->size - 1) / axis->tile_size + 1;
}

/* Tiles follow the source: the CPU waits for reads, and not for writes. */
void pt_walk_plan(pt_plan *plan) {
  size_t moves[PT_MAX_RANK];
  plan->tile_count = 1;
  plan->walk_rank = 0;
  for (int axis = 0; axis < plan->rank; axis++) {
    const pt_axis *along = &plan->axes[axis];
    if (along->tile_size == along->size) continue;
    plan->tile_count *= tiles_along(along);
    const size_t move = pt_magnitude(along->src_stride) * along->tile_size - 1;
    int at = plan->walk_rank++;
    for (; at > 0 && moves[at - 1] > move; at--) {
      moves[at] = moves[at - 1];
      plan->walk[at] = plan->walk[at - 1];
    }
    moves[at] = move;
    plan->walk[at] = axis;
  }
}

static void move_along(const pt_plan *plan, pt_place *place, int axis, size_t start) {
  const ptrdiff_t distance = (ptrdiff_t)(start - place->starts[axis]);
  place->dst += distance * plan->axes[axis].dst_stride;
  place->src += distance * plan->axes[axis].src_stride;
  place->starts[axis] = start;
}

static void measure(const pt_plan *plan, pt_place *place) {
  size_t width = 1;
  size_t height = 1;
  int axis = 0;
  for (; axis < plan->column_rank; axis++) width *= pt_place_extent(plan, place, axis);
  for (; axis < plan->column_rank + plan->row_rank; axis++)
    height *= pt_place_extent(plan, place, axis);
  place->width = width;
  place->height = height;
}

void pt_walk_start(const pt_plan *plan, size_t tile_index, pt_place *out_place) {
  *out_place = (pt_place){.dst = plan->dst, .src = plan->src};
  for (int i = 0; tile_index && i < plan->walk_rank; i++) {
    const pt_axis *along = &plan->axes[plan->walk[i]];
    move_along(plan, out_place, plan->walk[i], tile_index % tiles_along(along) * along->tile_size);
    tile_index /= tiles_along(along);
  }
  measure(plan, out_place);
}

void pt_walk_advance(const pt_plan *plan, pt_place *place) {
  for (int i = 0; i < plan->walk_rank; i++) {
    const int axis = plan->walk[i];
    const size_t next = place->starts[axis] + plan->axes[axis].tile_size;
    move_along(plan, place, axis, next < plan->axes[axis].size ? next : 0);
    if (place->starts[axis]) break;
  }
  measure(plan, place);
}
