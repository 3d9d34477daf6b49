/* Chooses how tiles are gathered, and their shape. */
#include "copy/plan.h"

enum {
  LONG_RUN_BYTES = 256,            /* a run that is worth a call of its own */
  MIN_PIXELS = 32,                 /* likewise a row of pixels */
  MIN_SHUFFLED_COUNT = 512,        /* elements that repay working out a shuffle */
  SHARE_BYTES = 256 * 1024,        /* the most in one tile, so that threads can share the work */
  THREAD_BYTES = 2 * 1024 * 1024,  /* reads and writes that repay waking one more thread */
  STREAM_BYTES = 12 * 1024 * 1024, /* an output that would not stay in the cache anyway */
  COLLIDING_BYTES = 2048, /* rows a multiple of this apart compete for a few lines of the cache */
  LARGE_BYTES = 1024 * 1024,     /* a transpose that repays a tile on the heap */
  LARGE_TILE_BYTES = 128 * 1024, /* twice this when streaming */
  SCRATCH_BYTES = 512 * 1024     /* for the tiles of all the threads */
};

/* The axes of a tile's columns or of its rows, while they are being chosen. */
typedef struct group {
  int rank;
  int members[PT_MAX_RANK];
  size_t inner; /* the entries of all its axes but the last */
  size_t count; /* and with the last */
} group;

typedef struct planner {
  pt_plan *plan;
  int dense_rank;    /* the first axes, which are dense in the destination */
  int column_limit;  /* the first axes, from which columns are taken */
  unsigned taken;    /* a bit for each axis that is in a group */
  size_t size_bytes; /* of the source */
  bool may_allocate;
  size_t max_width; /* what the scratch space allows */
  group columns;
  group rows;
} planner;

static bool is_taken(const planner *state, int axis) {
  return state->taken >> axis & 1;
}

static pt_axis *last_of(const planner *state, const group *axes) {
  return &state->plan->axes[axes->members[axes->rank - 1]];
}

static int next_column(const planner *state) {
  const int axis = state->columns.rank;
  return axis < state->column_limit && !is_taken(state, axis) ? axis : -1;
}

/* The free axis that moves least through the source. For a transpose it must keep rows dense. */
static int next_row(const planner *state) {
  const pt_plan *plan = state->plan;
  int best = -1;
  for (int axis = 0; axis < plan->rank; axis++) {
    if (is_taken(state, axis)) continue;
    const size_t stride = pt_magnitude(plan->axes[axis].src_stride);
    if (plan->gather == PT_GATHER_NONE)
      return plan->axes[axis].steps && plan->chain.src_spacing != plan->chain.src_size ? -1 : axis;
    if (plan->gather == PT_GATHER_TRANSPOSE && stride != state->rows.count * plan->chain.src_size)
      continue;
    if (best < 0 || stride < pt_magnitude(plan->axes[best].src_stride)) best = axis;
  }
  return best;
}

static void take(planner *state, group *axes, int axis) {
  pt_axis *taken = &state->plan->axes[axis];
  if (axes == &state->rows && taken->src_stride < 0) pt_plan_flip_axis(state->plan, taken);
  state->taken |= 1U << axis;
  axes->members[axes->rank++] = axis;
  axes->inner = axes->count;
}

/* Enlarges a group to at most `limit` entries, with a further axis each time its last is whole. */
static void grow(planner *state, group *axes, size_t limit) {
  for (;;) {
    if (axes->rank) {
      pt_axis *last = last_of(state, axes);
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

/* For the gathers that make one row at a time, from the first `column_rank` axes. */
static void shape_rows(planner *state, int column_rank, size_t width_bytes, size_t tile_bytes) {
  pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  state->column_limit = column_rank;
  grow(state, &state->columns, pt_lesser(width_bytes / size, state->max_width));
  const size_t fits = tile_bytes / size / state->columns.count;
  if (fits > 1) grow(state, &state->rows, pt_lesser(fits, PT_TILE_MAX_OFFSETS));
}

/* Columns and rows grow in turn, so that an axis which both could use goes to the needier. */
static void shape_square(planner *state, size_t tile_bytes) {
  const pt_plan *plan = state->plan;
  const size_t run_bytes = plan->run_count * plan->chain.src_size;
  const size_t area = tile_bytes / run_bytes;
  const size_t max_runs = pt_lesser(PT_TILE_MAX_OFFSETS, state->max_width / plan->run_count);
  size_t side = 8;
  while (4 * side * side <= area && side < PT_TILE_MAX_OFFSETS) side *= 2;
  for (size_t runs = run_bytes < 4 ? 32 : 8;; runs = side) {
    grow(state, &state->columns, pt_lesser(runs, max_runs) * plan->run_count);
    grow(state, &state->rows, runs);
    if (runs == side) break;
  }
  grow(state, &state->columns, pt_lesser(area / state->rows.count, max_runs) * plan->run_count);
  const size_t height = area / (state->columns.count / plan->run_count);
  grow(state, &state->rows, pt_lesser(height, PT_TILE_MAX_OFFSETS));
}

static bool try_transpose(planner *state) {
  pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  if (plan->run_count > 1 || size > 8) return false;
  plan->transpose = plan->kernels->moves->transpose[size == 8 ? 3 : size / 2];
  if (!plan->transpose) return false;
  const planner before = *state;
  plan->gather = PT_GATHER_TRANSPOSE;
  shape_square(state, PT_TILE_BYTES);
  if (pt_lesser(state->columns.count, state->rows.count) * size < PT_LANE_BYTES) {
    *state = before;
    for (int axis = 0; axis < plan->rank; axis++) plan->axes[axis].tile_size = 1;
    return false;
  }
  const bool collides = last_of(state, &state->columns)->src_stride % COLLIDING_BYTES == 0 ||
                        last_of(state, &state->rows)->dst_stride % COLLIDING_BYTES == 0;
  if (state->may_allocate && state->size_bytes >= LARGE_BYTES && (collides || !plan->in_place)) {
    plan->in_place = false;
    shape_square(state, pt_lesser((size_t)LARGE_TILE_BYTES << plan->streams,
                                  SCRATCH_BYTES / plan->thread_count));
    plan->pitch = (state->columns.count * size) % 256 ? 0 : PT_LINE_BYTES;
  }
  return true;
}

/* One channel of uint8 pixels is converted where it lies. The tile is kept small, so that the other
 * channels find it in the cache. */
static bool try_channel(planner *state) {
  pt_plan *plan = state->plan;
  if (plan->axes[0].steps || plan->axes[0].size < MIN_PIXELS ||
      !pt_chain_read_channel(&plan->chain, plan->kernels, plan->axes[0].src_stride))
    return false;
  const size_t fits = PT_TILE_BYTES / plan->chain.src_spacing;
  plan->gather = PT_GATHER_NONE;
  shape_rows(state, 1, fits, fits);
  return true;
}

/* Planes that shrink on their way to pixels are converted first, which leaves less to shuffle. */
static bool try_interleave(planner *state) {
  pt_plan *plan = state->plan;
  pt_axis *axes = plan->axes;
  const size_t size = plan->chain.dst_size;
  if (!plan->kernels->moves->shuffle || size >= plan->chain.src_size || state->dense_rank < 2 ||
      axes[0].size > PT_SHUFFLE_MAX_LANES || axes[1].size < MIN_SHUFFLED_COUNT / 4 ||
      axes[1].src_stride != (ptrdiff_t)plan->chain.src_size || axes[1].steps)
    return false;
  const size_t width = pt_lesser(axes[1].size, PT_TILE_BYTES / PT_SHUFFLE_MAX_LANES / size);
  if (!pt_shuffle_make(size, axes[0].size, (ptrdiff_t)(width * size), (ptrdiff_t)size,
                       &plan->shuffle))
    return false;
  const pt_axis channels = axes[0];
  axes[0] = axes[1];
  axes[1] = channels;
  axes[0].tile_size = width;
  axes[1].tile_size = channels.size;
  state->columns = (group){1, {0}, 1, width};
  state->rows = (group){1, {1}, 1, channels.size};
  state->taken = 3;
  plan->gather = PT_GATHER_NONE;
  plan->interleaves = true;
  plan->streams = false;
  return true;
}

static bool try_pixels(planner *state) {
  pt_plan *plan = state->plan;
  const pt_axis *axes = plan->axes;
  const size_t size = plan->chain.src_size;
  const int pixel_axis = axes[0].size <= PT_SHUFFLE_MAX_LANES;
  const size_t channel_count = pixel_axis ? axes[0].size : 1;
  if (!plan->kernels->moves->shuffle || state->size_bytes < MIN_SHUFFLED_COUNT * size ||
      pixel_axis >= state->column_limit || axes[pixel_axis].size < MIN_PIXELS ||
      !pt_shuffle_make(size, channel_count, axes[0].src_stride, axes[pixel_axis].src_stride,
                       &plan->shuffle))
    return false;
  plan->gather = PT_GATHER_PIXELS;
  plan->run_rank = pixel_axis;
  plan->run_count = channel_count;
  shape_rows(state, pixel_axis + 1, PT_TILE_BYTES / 4, PT_TILE_BYTES);
  return true;
}

static void choose_gather(planner *state) {
  pt_plan *plan = state->plan;
  const pt_axis *axes = plan->axes;
  const size_t size = plan->chain.src_size;
  int rank = 0;
  size_t count = 1;
  /* A long run ends before a step's axis: one coefficient for a whole row is the cheaper. */
  while (rank < state->column_limit && axes[rank].src_stride == (ptrdiff_t)(count * size) &&
         !(axes[rank].steps && count * size >= LONG_RUN_BYTES))
    count *= axes[rank++].size;
  plan->run_rank = rank;
  plan->run_count = count;

  const size_t share_bytes = plan->thread_count > 1 ? SHARE_BYTES : SIZE_MAX;
  if (count * size >= LONG_RUN_BYTES || rank == state->column_limit) {
    plan->gather = PT_GATHER_NONE;
    shape_rows(state, rank, share_bytes, SHARE_BYTES);
  } else if (axes[rank].src_stride == 0 && axes[rank].size >= MIN_PIXELS &&
             2 * count <= state->max_width) {
    plan->gather = PT_GATHER_REPEAT;
    shape_rows(state, rank + 1, plan->in_place ? share_bytes : PT_TILE_BYTES, PT_TILE_BYTES);
  } else if (!try_channel(state) && !try_interleave(state) && !try_pixels(state) &&
             !try_transpose(state)) {
    plan->gather = PT_GATHER_RUNS;
    shape_square(state, PT_TILE_BYTES);
  }
}

/* A row that is dense for only a few elements goes on across the gap, and is scattered. */
static void limit_columns(planner *state) {
  pt_plan *plan = state->plan;
  size_t count = 1;
  int rank = 0;
  while (rank < plan->rank &&
         plan->axes[rank].dst_stride == (ptrdiff_t)(count * plan->chain.dst_size))
    count *= plan->axes[rank++].size;
  const bool may_scatter = rank < plan->rank && count < 16;
  state->dense_rank = rank;
  state->column_limit = rank + may_scatter;
  plan->streams &= count * plan->chain.dst_size >= PT_ROW_BYTES / 4;
  plan->in_place = !plan->chain.stage_count && !may_scatter && !plan->streams;

  state->max_width = SIZE_MAX;
  if (may_scatter || plan->streams) state->max_width = PT_ROW_BYTES / plan->chain.dst_size;
  size_t coefficient_bytes = 0;
  for (int axis = 0; axis < state->column_limit; axis++) {
    for (int step = 0; step < PT_STEP_COUNT; step++) {
      if (plan->axes[axis].steps >> step & 1)
        coefficient_bytes += 2 * plan->chain.coefficient_sizes[step];
    }
  }
  if (coefficient_bytes)
    state->max_width = pt_lesser(state->max_width, PT_COEFFICIENT_BYTES / coefficient_bytes);
}

/* Puts the columns' axes first and the rows' next, and counts the tiles. */
static void arrange(const planner *state) {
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
  plan->tile_count = 1;
  for (int axis = 0; axis < plan->rank; axis++)
    plan->tile_count *= (plan->axes[axis].size - 1) / plan->axes[axis].tile_size + 1;
}

/* Tiles follow the source: the CPU waits for reads, and not for writes. */
static void order_walk(pt_plan *plan) {
  size_t moves[PT_MAX_RANK];
  for (int axis = 0; axis < plan->rank; axis++) {
    const size_t move = pt_magnitude(plan->axes[axis].src_stride) * plan->axes[axis].tile_size - 1;
    int at = axis;
    for (; at > 0 && moves[at - 1] > move; at--) {
      moves[at] = moves[at - 1];
      plan->walk[at] = plan->walk[at - 1];
    }
    moves[at] = move;
    plan->walk[at] = axis;
  }
}

void pt_plan_make(const pt_copy_job *job, bool may_allocate, pt_plan *out_plan) {
  pt_plan *plan = out_plan;
  /* Which write wins depends on their order, so such a copy is always made the same way. */
  const bool writes_collide = pt_plan_order_axes(job, plan);
  plan->kernels = writes_collide ? &pt_scalar_kernels : pt_kernels_active();
  pt_chain_build(job, plan->kernels, &plan->chain);

  uint64_t element_count = 1;
  for (int axis = 0; axis < plan->rank; axis++) element_count *= plan->axes[axis].size;
  const uint64_t useful_threads =
      element_count * (plan->chain.src_size + plan->chain.dst_size) / THREAD_BYTES;
  plan->thread_count = useful_threads < 2 || writes_collide
                           ? 1
                           : pt_lesser((size_t)useful_threads, (size_t)pt_copy_thread_count());
  plan->streams =
      plan->kernels->moves->stream && element_count * plan->chain.dst_size >= STREAM_BYTES;

  plan->interleaves = false;
  plan->pitch = 0;
  planner state = {.plan = plan,
                   .size_bytes = (size_t)element_count * plan->chain.src_size,
                   .may_allocate = may_allocate,
                   .columns.count = 1,
                   .rows.count = 1};
  limit_columns(&state);
  choose_gather(&state);
  arrange(&state);
  order_walk(plan);
}
