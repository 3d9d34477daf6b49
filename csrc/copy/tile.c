#include "copy/tile.h"

static bool is_taken(const pt_planner *state, int axis) {
  return state->taken >> axis & 1;
}

/* A transpose leaves the source's dense axis to its rows. */
static int next_column(const pt_planner *state) {
  const pt_plan *plan = state->plan;
  const int axis = state->columns.rank;
  if (axis >= state->column_limit || is_taken(state, axis)) return -1;
  const bool is_dense = pt_magnitude(plan->axes[axis].src_stride) == plan->chain.src_size;
  return plan->gather == PT_GATHER_TRANSPOSE && is_dense ? -1 : axis;
}

/* The free axis that moves least through the source. For a transpose it must keep rows dense. */
static int next_row(const pt_planner *state) {
  const pt_plan *plan = state->plan;
  /* A transpose writes evenly spaced rows, so a second axis would cost it a pass through a tile. */
  if (plan->gather == PT_GATHER_TRANSPOSE && plan->gathers_into_dst &&
      state->rows.count * plan->chain.src_size >= PT_LINE_BYTES)
    return -1;
  int best = -1;
  for (int axis = 0; axis < plan->rank; axis++) {
    if (is_taken(state, axis)) continue;
    const size_t stride = pt_magnitude(plan->axes[axis].src_stride);
    if (plan->gather == PT_GATHER_NONE) return axis;
    if (plan->gather == PT_GATHER_TRANSPOSE && stride != state->rows.count * plan->chain.src_size)
      continue;
    if (best < 0 || stride < pt_magnitude(plan->axes[best].src_stride)) best = axis;
  }
  return best;
}

static void take(pt_planner *state, pt_axis_group *axes, int axis) {
  pt_axis *taken = &state->plan->axes[axis];
  if (axes == &state->rows && taken->src_stride < 0) pt_plan_flip_axis(state->plan, taken);
  state->taken |= 1U << axis;
  axes->members[axes->rank++] = axis;
  axes->inner = axes->count;
}

/* Enlarges a group to at most `limit` entries, with a further axis each time its last is whole. */
static void grow(pt_planner *state, pt_axis_group *axes, size_t limit) {
  for (;;) {
    if (axes->rank) {
      pt_axis *last = pt_last_axis(state, axes);
      size_t fits = limit / axes->inner;
      /* A round number keeps the next tile on a cache line, and the vectors full. */
      if (fits < last->size && fits > 16) fits &= ~(size_t)(fits > 64 ? 63 : 15);
      if (fits > last->tile_size) last->tile_size = pt_lesser(fits, last->size);
      axes->count = axes->inner * last->tile_size;
      if (last->tile_size < last->size) return;
    }
    const int axis = axes == &state->rows ? next_row(state) : next_column(state);
    if (axis < 0 || (axes->rank && axes->count > limit / 2)) return;
    take(state, axes, axis);
  }
}

void pt_shape_rows(pt_planner *state, int column_rank, size_t width_bytes, size_t tile_bytes) {
  pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  state->column_limit = column_rank;
  grow(state, &state->columns, pt_lesser(width_bytes / size, state->max_width));
  const size_t fits = tile_bytes / size / state->columns.count;
  if (fits > 1) grow(state, &state->rows, pt_lesser(fits, PT_TILE_MAX_OFFSETS));
}

/* Short rows are lengthened by an axis that is next in the source as well as in the destination. */
static void take_shared_axes(pt_planner *state, size_t max_count) {
  pt_axis_group *columns = &state->columns;
  for (int axis; (axis = next_column(state)) >= 0 && axis == next_row(state);) {
    const size_t whole = columns->rank ? columns->inner * pt_last_axis(state, columns)->size : 1;
    const size_t count = whole * state->plan->axes[axis].size;
    if (count > max_count || columns->count >= PT_LONG_RUN_COUNT * state->plan->run_length) return;
    const int rank = columns->rank;
    grow(state, columns, count);
    if (columns->rank == rank) return;
  }
}

/* Each side first gets enough to fill a vector, since an axis may be of use to either. */
void pt_shape_block(pt_planner *state, size_t width_bytes, size_t tile_bytes) {
  const size_t run_length = state->plan->run_length;
  const size_t run_bytes = run_length * state->plan->chain.src_size;
  const size_t area = tile_bytes / run_bytes;
  const size_t max_runs = pt_lesser(PT_TILE_MAX_OFFSETS, state->max_width / run_length);
  const size_t least_rows = run_bytes < 8 ? (2 * PT_LANE_BYTES - 1) / run_bytes : 3;
  pt_axis_group *columns = &state->columns;
  pt_axis_group *rows = &state->rows;
  grow(state, columns, pt_lesser(PT_LINE_BYTES / run_bytes + 2, max_runs) * run_length);
  take_shared_axes(state, pt_lesser(max_runs, area / 4) * run_length);
  grow(state, rows, pt_lesser(least_rows, area / (columns->count / run_length)));
  grow(state, columns,
       pt_lesser(pt_lesser(width_bytes / run_bytes, area / rows->count), max_runs) * run_length);
  grow(state, rows, pt_lesser(area / (columns->count / run_length), PT_TILE_MAX_OFFSETS));
  grow(state, columns, pt_lesser(area / rows->count, max_runs) * run_length);
}

void pt_arrange_axes(const pt_planner *state) {
  pt_plan *plan = state->plan;
  pt_axis rest[PT_MAX_RANK];
  int count = 0;
  for (int i = 0; i < state->rows.rank; i++) rest[count++] = plan->axes[state->rows.members[i]];
  for (int axis = 0; axis < plan->rank; axis++) {
    if (!is_taken(state, axis)) rest[count++] = plan->axes[axis];
  }
  for (int i = 0; i < count; i++) plan->axes[state->columns.rank + i] = rest[i];

  plan->column_rank = state->columns.rank;
  plan->row_rank = state->rows.rank;
  plan->width = state->columns.count;
  plan->height = state->rows.count;
  plan->scatters = plan->column_rank > state->dense_rank;
  plan->pitch += plan->width * plan->chain.src_size;
}
