#include "copy/planner.h"

#include "copy/tile.h"

enum {
  KB = 1024,
  MB = 1024 * KB,
  LONG_RUN_BYTES = 256,       /* a run that is worth a conversion of its own */
  LONG_RUN_COUNT = 32,        /* likewise, and a row of pixels that is worth a shuffle */
  MEMCPY_RUN_BYTES = 4 * KB,  /* a run that memcpy moves faster than a plain loop does */
  MIN_SHUFFLED_COUNT = 512,   /* elements that repay working out a shuffle */
  MIN_TRANSPOSED_COUNT = 256, /* in a tile */
  FOLLOWED_COLUMNS = 48,      /* as many as the CPU prefetches side by side */
  BAND_BYTES = 128,           /* of each row, that a transpose writes before it moves down */
  SQUARE_BAND_BYTES = KB,     /* likewise, for one that leaves no cache line half done */
  COLLIDING_BYTES = 2 * KB, /* rows a multiple of this apart compete for a few lines of the cache */
  SHARE_BYTES = 256 * KB,   /* the most in one tile, so that threads can share the work */
  THREAD_BYTES = 2 * MB,    /* reads and writes that repay waking one more thread */
  LARGE_BYTES = 4 * MB,     /* a transpose whose source has left the cache by its end */
  LARGE_TILE_BYTES = 128 * KB, /* twice this when streaming */
  SCRATCH_BYTES = 256 * KB,    /* for the tiles of all the threads */
  STREAM_BYTES = 32 * MB,      /* an output that would not stay in the cache anyway */
  MIN_STREAMED_BYTES = 256,    /* in a row, whose first and last lines cannot be streamed */
  /* A transpose's scattered writes gain from streaming sooner. */
  TRANSPOSED_STREAM_BYTES = 12 * MB
};

static bool should_stream(const pt_planner *state, size_t least_bytes) {
  const pt_plan *plan = state->plan;
  return state->may_stream && plan->kernels->moves->stream &&
         state->size_bytes / plan->chain.src_size * plan->chain.dst_size >= least_bytes;
}

static void start_streaming(pt_planner *state) {
  state->plan->streams = true;
  state->plan->in_place = false;
  state->max_width = pt_lesser(state->max_width, PT_ROW_BYTES / state->plan->chain.dst_size);
}

static pt_transpose_fn square_transpose(const pt_plan *plan) {
  return plan->kernels->square_transpose[pt_transpose_index(plan->chain.src_size)];
}

/* A tile in the second cache is read a few columns at a time, and written in long rows. */
static void enlarge_for_heap(pt_planner *state) {
  pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  pt_shape_block(
      state, pt_lesser(PT_TILE_MAX_OFFSETS * size, KB),
      pt_lesser((size_t)LARGE_TILE_BYTES << plan->streams, SCRATCH_BYTES / plan->thread_count));
  plan->pitch = (state->columns.count * size) % 256 ? 0 : PT_LINE_BYTES;
  plan->band = (size_t)(square_transpose(plan) ? PT_LINE_BYTES : 2 * PT_LANE_BYTES) / size;
  plan->collides = false;
}

/* A narrow tile reads from few places at once. A wide one has fewer rows to convert or to find. */
static size_t transposed_width_bytes(const pt_planner *state) {
  const pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  for (const pt_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++) {
    if (pt_magnitude(axis->src_stride) == size && axis->size * size < PT_LINE_BYTES)
      return SIZE_MAX;
  }
  if (plan->in_place && square_transpose(plan) && !should_stream(state, TRANSPOSED_STREAM_BYTES))
    return SQUARE_BAND_BYTES;
  if (plan->in_place && state->size_bytes <= LARGE_BYTES)
    return plan->axes[0].size * size > (size_t)2 * BAND_BYTES ? BAND_BYTES : 2 * BAND_BYTES;
  return size == 8 ? 8 * BAND_BYTES : 4 * BAND_BYTES;
}

static bool try_transpose(pt_planner *state) {
  pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  if (plan->run_count > 1 || size > 8) return false;
  plan->transpose = square_transpose(plan);
  if (!plan->transpose) plan->transpose = plan->kernels->moves->transpose[pt_transpose_index(size)];
  if (!plan->transpose) return false;
  const pt_planner before = *state;
  plan->gather = PT_GATHER_TRANSPOSE;
  pt_shape_block(state, transposed_width_bytes(state), PT_TILE_BYTES);
  if (!pt_can_transpose(state->columns.count, state->rows.count, size) ||
      state->columns.count * state->rows.count < MIN_TRANSPOSED_COUNT) {
    *state = before;
    for (pt_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++) {
      axis->tile_size = 1;
      if (axis->dst_stride < 0) pt_plan_flip_axis(plan, axis);
    }
    return false;
  }
  if (state->rows.rank > 1) plan->in_place = false;
  plan->band = (size_t)(square_transpose(plan) ? SQUARE_BAND_BYTES : BAND_BYTES) / size;
  plan->collides =
      pt_last_axis(state, &state->columns)->src_stride % COLLIDING_BYTES == 0 ||
      (plan->in_place && pt_last_axis(state, &state->rows)->dst_stride % COLLIDING_BYTES == 0);
  /* Only a tile that is tall as well as wide scatters its writes. */
  if (state->rows.count * size <= PT_LINE_BYTES) {
    plan->band = PT_TILE_MAX_OFFSETS;
    return true;
  }
  if (!state->may_allocate) return true;
  if (state->columns.count * plan->chain.dst_size <= PT_ROW_BYTES &&
      should_stream(state, TRANSPOSED_STREAM_BYTES))
    start_streaming(state);
  const size_t column_count = state->columns.inner * pt_last_axis(state, &state->columns)->size;
  if (plan->streams ||
      (!plan->in_place && state->size_bytes >= LARGE_BYTES && column_count > FOLLOWED_COLUMNS))
    enlarge_for_heap(state);
  return true;
}

/* Planes that shrink on their way to pixels are converted first, which leaves less to shuffle. */
static bool try_interleave(pt_planner *state) {
  pt_plan *plan = state->plan;
  pt_axis *axes = plan->axes;
  const size_t size = plan->chain.dst_size;
  if (!plan->kernels->moves->shuffle || size >= plan->chain.src_size || state->dense_rank < 2 ||
      axes[0].size > PT_MAX_CHANNELS || axes[1].size < MIN_SHUFFLED_COUNT / 4 ||
      axes[1].src_stride != (ptrdiff_t)plan->chain.src_size || axes[1].steps)
    return false;
  const size_t width = pt_lesser(axes[1].size, PT_TILE_BYTES / PT_MAX_CHANNELS / size);
  if (!pt_shuffle_make(size, axes[0].size, (ptrdiff_t)(width * size), (ptrdiff_t)size,
                       &plan->shuffle))
    return false;
  const pt_axis channels = axes[0];
  axes[0] = axes[1];
  axes[1] = channels;
  axes[0].tile_size = width;
  axes[1].tile_size = channels.size;
  state->columns = (pt_axis_group){1, {0}, 1, width};
  state->rows = (pt_axis_group){1, {1}, 1, channels.size};
  state->taken = 3;
  plan->gather = PT_GATHER_NONE;
  plan->interleaves = true;
  plan->streams = false;
  return true;
}

static bool try_pixels(pt_planner *state) {
  pt_plan *plan = state->plan;
  const pt_axis *axes = plan->axes;
  const size_t size = plan->chain.src_size;
  const int pixel_axis = axes[0].size <= PT_MAX_CHANNELS;
  const size_t channel_count = pixel_axis ? axes[0].size : 1;
  if (!plan->kernels->moves->shuffle || plan->run_count > PT_MAX_CHANNELS ||
      state->size_bytes < MIN_SHUFFLED_COUNT * size || pixel_axis >= state->column_limit ||
      axes[pixel_axis].size < LONG_RUN_COUNT ||
      !pt_shuffle_make(size, channel_count, axes[0].src_stride, axes[pixel_axis].src_stride,
                       &plan->shuffle))
    return false;
  plan->gather = PT_GATHER_PIXELS;
  plan->run_rank = pixel_axis;
  plan->run_count = channel_count;
  pt_shape_rows(state, pixel_axis + 1, PT_TILE_BYTES / 4, PT_TILE_BYTES);
  return true;
}

static void gather_by_table(pt_planner *state) {
  pt_plan *plan = state->plan;
  const size_t run_bytes = plan->run_count * plan->chain.src_size;
  plan->gather = PT_GATHER_RUNS;
  /* Runs of whole lines that go straight to the destination need not wait in the first cache. */
  const bool is_free = plan->in_place && run_bytes >= PT_LINE_BYTES;
  pt_shape_block(state, SIZE_MAX, is_free ? LARGE_TILE_BYTES : PT_TILE_BYTES);
}

static void choose_gather(pt_planner *state) {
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
  const bool is_long = plan->in_place && plan->kernels->moves->gather_runs
                           ? count * size >= MEMCPY_RUN_BYTES
                           : count * size >= LONG_RUN_BYTES || count >= LONG_RUN_COUNT;
  if (is_long || rank == state->column_limit) {
    plan->gather = PT_GATHER_NONE;
    pt_shape_rows(state, rank, share_bytes, SHARE_BYTES);
  } else if (axes[rank].src_stride == 0 && axes[rank].size >= LONG_RUN_COUNT &&
             2 * count <= state->max_width) {
    plan->gather = PT_GATHER_REPEAT;
    pt_shape_rows(state, rank + 1, plan->in_place ? share_bytes : PT_TILE_BYTES, PT_TILE_BYTES);
  } else if (!try_interleave(state)) {
    /* A shuffle makes one row at a time, which suits long rows of small elements. */
    const bool transposes_first =
        axes[0].size > PT_MAX_CHANNELS && (size == 8 || axes[0].size < PT_TILE_MAX_OFFSETS);
    if (transposes_first ? !try_transpose(state) && !try_pixels(state)
                         : !try_pixels(state) && !try_transpose(state))
      gather_by_table(state);
  }
}

/* A row that is dense for only a few elements goes on across the gap, and is scattered. */
static void limit_columns(pt_planner *state) {
  pt_plan *plan = state->plan;
  size_t count = 1;
  int rank = 0;
  while (rank < plan->rank &&
         plan->axes[rank].dst_stride == (ptrdiff_t)(count * plan->chain.dst_size))
    count *= plan->axes[rank++].size;
  const bool may_scatter = rank < plan->rank && count < 16;
  state->dense_rank = rank;
  state->column_limit = rank + may_scatter;
  plan->in_place = !plan->chain.stage_count && !may_scatter;

  state->max_width = SIZE_MAX;
  if (may_scatter) state->max_width = PT_ROW_BYTES / plan->chain.dst_size;
  if (should_stream(state, STREAM_BYTES)) start_streaming(state);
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

/* Tiles follow the source: the CPU waits for reads, and not for writes. */
static void order_walk(pt_plan *plan) {
  size_t moves[PT_MAX_RANK];
  plan->tile_count = 1;
  plan->walk_rank = 0;
  for (int axis = 0; axis < plan->rank; axis++) {
    const pt_axis *along = &plan->axes[axis];
    if (along->tile_size == along->size) continue;
    plan->tile_count *= (along->size - 1) / along->tile_size + 1;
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

static void make(const pt_copy_job *job, bool may_allocate, bool may_stream, pt_plan *plan) {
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
  plan->image_kernel = NULL;
  plan->gather = PT_GATHER_NONE;
  plan->streams = plan->interleaves = false;
  plan->height = plan->pitch = 0;
  if (!pt_plan_as_image(plan, SHARE_BYTES)) {
    pt_planner state = {.plan = plan,
                        .size_bytes = (size_t)element_count * plan->chain.src_size,
                        .may_allocate = may_allocate,
                        .may_stream = may_stream,
                        .columns.count = 1,
                        .rows.count = 1};
    limit_columns(&state);
    choose_gather(&state);
    pt_arrange_axes(&state);
  }
  order_walk(plan);
}

void pt_plan_make(const pt_copy_job *job, bool may_allocate, pt_plan *out_plan) {
  make(job, may_allocate, true, out_plan);
  if (out_plan->streams &&
      (out_plan->scatters || out_plan->width * out_plan->chain.dst_size < MIN_STREAMED_BYTES))
    make(job, may_allocate, false, out_plan);
}
