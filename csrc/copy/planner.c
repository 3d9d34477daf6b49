#include "copy/planner.h"

#include "copy/tile.h"
#include "copy/walk.h"

enum {
  KB = 1024,
  MB = 1024 * KB,
  LONG_RUN_BYTES = 256,         /* a run that is worth a conversion of its own */
  MEMCPY_RUN_BYTES = 4 * KB,    /* a run that memcpy moves faster than a plain loop does */
  MIN_SHUFFLED_COUNT = 512,     /* elements that repay working out a shuffle */
  MIN_TRANSPOSED_COUNT = 256,   /* in a tile */
  MIN_TRANSPOSED_ROW = 16,      /* elements, below which a row costs more to write than to gather */
  MAX_SHORT_ROW = 255,          /* elements, up to which a transpose is quicker than a shuffle */
  TRANSPOSED_WIDTH_BYTES = 512, /* of a tile that is tall as well */
  MAX_STRIP_HEIGHT = 4096,      /* whose lines stay in the second cache until the next strip */
  COLLIDING_BYTES = 2 * KB,     /* columns a multiple of this apart compete for the cache */
  SHARE_BYTES = 256 * KB,       /* the most in one tile, so that threads can share the work */
  THREAD_BYTES = 2 * MB,        /* reads and writes that repay waking one more thread */
  FREE_TILE_BYTES = 128 * KB,   /* a tile that need not stay in the first cache */
  PREFETCH_BYTES = 14 * MB,     /* reads and writes of which some come from main memory */
  SCRATCH_BYTES = 256 * KB,     /* for the tiles of all the threads */
  STREAM_BYTES = 32 * MB,       /* an output that would not stay in the cache anyway */
  MIN_STREAMED_BYTES = 256,     /* in a row, whose first and last lines cannot be streamed */
  /* A permutation's scattered writes gain from streaming sooner. */
  PERMUTED_STREAM_BYTES = 12 * MB
};

static bool should_stream(const pt_planner *state, size_t least_bytes) {
  const pt_plan *plan = state->plan;
  return state->may_stream && plan->kernels->moves->stream &&
         state->size_bytes / plan->chain.src_size * plan->chain.dst_size >= least_bytes;
}

static void start_streaming(pt_planner *state) {
  state->plan->streams = true;
  state->plan->gathers_into_dst = false;
  state->max_width = pt_lesser(state->max_width, PT_ROW_BYTES / state->plan->chain.dst_size);
}

/* Whether the source has its axes in another order. Repeated ones have no place in it. */
static bool is_permuted(const pt_plan *plan) {
  for (const pt_axis *axis = plan->axes + 1; axis < plan->axes + plan->rank; axis++) {
    if (axis->src_stride && pt_magnitude(axis->src_stride) < pt_magnitude(axis[-1].src_stride))
      return true;
  }
  return false;
}

/* A narrow tile reads from few places at once. A wide one has fewer rows to convert or to find. */
static size_t transposed_width_bytes(const pt_plan *plan) {
  const size_t size = plan->chain.src_size;
  for (const pt_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++) {
    if (pt_magnitude(axis->src_stride) == size && axis->size * size < PT_LINE_BYTES)
      return SIZE_MAX;
  }
  return size == 8 ? 2 * TRANSPOSED_WIDTH_BYTES : TRANSPOSED_WIDTH_BYTES;
}

static bool is_worth_transposing(const pt_planner *state) {
  const pt_plan *plan = state->plan;
  const size_t width = state->columns.count;
  if (!pt_can_transpose(width, state->rows.count, plan->chain.src_size) ||
      width * state->rows.count < MIN_TRANSPOSED_COUNT)
    return false;
  const pt_axis *rows = &plan->axes[state->rows.members[0]];
  const bool rows_join = rows->dst_stride == (ptrdiff_t)(width * plan->chain.dst_size);
  return state->rows.rank == 1 || width * (rows_join ? rows->tile_size : 1) >= MIN_TRANSPOSED_ROW;
}

static void choose_transpose_kernels(const pt_planner *state) {
  pt_plan *plan = state->plan;
  const size_t index = pt_transpose_index(plan->chain.src_size);
  const pt_transpose_fn wide = plan->kernels->wide_strips[index];
  plan->transpose = plan->kernels->moves->transpose[index];
  plan->transpose_strips = wide ? wide : plan->kernels->moves->transpose_strips[index];
  plan->spacing = state->columns.rank == 1 ? PT_SPACING_EVEN : PT_SPACING_UNEVEN;
  if (plan->axes[0].src_stride % COLLIDING_BYTES == 0) plan->spacing = PT_SPACING_COLLIDING;
}

/* A tile that is tall as well as wide scatters its writes, which a larger one makes up for. */
static void enlarge_tall_tile(pt_planner *state) {
  pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  if (plan->streams && state->may_allocate) {
    /* It waits in the second cache, and is streamed out in long rows. */
    pt_shape_block(state, KB, pt_lesser(FREE_TILE_BYTES, SCRATCH_BYTES / plan->thread_count));
    plan->pitch = (state->columns.count * size) % 256 ? 0 : PT_LINE_BYTES;
  } else if (plan->gathers_into_dst) {
    /* A long strip reads a few long runs, which the CPU prefetches. */
    pt_shape_block(state, SIZE_MAX, SHARE_BYTES);
    pt_axis *rows = pt_last_axis(state, &state->rows);
    const size_t most = plan->thread_count > 1 ? MAX_STRIP_HEIGHT / 4 : MAX_STRIP_HEIGHT;
    state->rows.count = rows->tile_size = pt_lesser(rows->size, most);
  }
}

static bool try_transpose(pt_planner *state) {
  pt_plan *plan = state->plan;
  const size_t size = plan->chain.src_size;
  if (plan->run_length > 1 || size > 8 || !plan->kernels->moves->transpose[0]) return false;
  const pt_planner before = *state;
  plan->gather = PT_GATHER_TRANSPOSE;
  pt_shape_block(state, transposed_width_bytes(plan), PT_TILE_BYTES);
  if (!is_worth_transposing(state)) {
    *state = before;
    for (pt_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++) {
      axis->tile_size = 1;
      if (axis->dst_stride < 0) pt_plan_flip_axis(plan, axis);
    }
    return false;
  }
  if (state->rows.rank > 1) plan->gathers_into_dst = false;
  if (state->rows.count * size > PT_LINE_BYTES) enlarge_tall_tile(state);
  choose_transpose_kernels(state);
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
  if (!plan->kernels->moves->shuffle || plan->run_length > PT_MAX_CHANNELS ||
      state->size_bytes < MIN_SHUFFLED_COUNT * size || pixel_axis >= state->column_limit ||
      axes[pixel_axis].size < PT_LONG_RUN_COUNT ||
      !pt_shuffle_make(size, channel_count, axes[0].src_stride, axes[pixel_axis].src_stride,
                       &plan->shuffle))
    return false;
  plan->gather = PT_GATHER_PIXELS;
  plan->run_rank = pixel_axis;
  plan->run_length = channel_count;
  pt_shape_rows(state, pixel_axis + 1, PT_TILE_BYTES / 4, PT_TILE_BYTES);
  return true;
}

static void gather_by_table(pt_planner *state) {
  pt_plan *plan = state->plan;
  const size_t run_bytes = plan->run_length * plan->chain.src_size;
  plan->gather = PT_GATHER_RUNS;
  /* Runs of whole lines that go straight to the destination need not wait in the first cache. */
  const bool is_free = plan->gathers_into_dst && run_bytes >= PT_LINE_BYTES;
  pt_shape_block(state, SIZE_MAX, is_free ? FREE_TILE_BYTES : PT_TILE_BYTES);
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
  plan->run_length = count;
  plan->prefetches = state->moved_bytes >= PREFETCH_BYTES;
  if (count * size < MEMCPY_RUN_BYTES && is_permuted(plan) &&
      should_stream(state, PERMUTED_STREAM_BYTES))
    start_streaming(state);

  const size_t share_bytes = plan->thread_count > 1 ? SHARE_BYTES : SIZE_MAX;
  const bool is_long = plan->gathers_into_dst && plan->kernels->moves->gather_runs
                           ? count * size >= MEMCPY_RUN_BYTES
                           : count * size >= LONG_RUN_BYTES ||
                                 (count >= PT_LONG_RUN_COUNT && count * size >= PT_LINE_BYTES);
  if (is_long || rank == state->column_limit) {
    plan->gather = PT_GATHER_NONE;
    pt_shape_rows(state, rank, share_bytes, plan->prefetches ? PT_TILE_BYTES : SHARE_BYTES);
  } else if (axes[rank].src_stride == 0 && axes[rank].size >= PT_LONG_RUN_COUNT &&
             2 * count <= state->max_width) {
    plan->gather = PT_GATHER_REPEAT;
    pt_shape_rows(state, rank + 1, plan->gathers_into_dst ? share_bytes : PT_TILE_BYTES,
                  PT_TILE_BYTES);
  } else if (!try_interleave(state)) {
    /* A shuffle makes one row at a time, which suits long rows of small elements. */
    const bool transposes_first =
        axes[0].size > PT_MAX_CHANNELS && (size == 8 || axes[0].size <= MAX_SHORT_ROW);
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
  plan->gathers_into_dst = !plan->chain.stage_count && !may_scatter;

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

static void make_plan(const pt_copy_job *job, bool may_allocate, bool may_stream, pt_plan *plan) {
  /* Which write wins depends on their order, so such a copy is always made the same way. */
  const bool writes_collide = pt_plan_order_axes(job, plan);
  plan->kernels = writes_collide ? &pt_scalar_kernels : pt_kernels_active();
  pt_chain_build(job, plan->kernels, &plan->chain);

  uint64_t element_count = 1;
  for (int axis = 0; axis < plan->rank; axis++) element_count *= plan->axes[axis].size;
  const uint64_t moved_bytes = element_count * (plan->chain.src_size + plan->chain.dst_size);
  const uint64_t useful_threads = moved_bytes / THREAD_BYTES;
  plan->thread_count = useful_threads < 2 || writes_collide
                           ? 1
                           : pt_lesser((size_t)useful_threads, (size_t)pt_copy_thread_count());
  plan->image_kernel = NULL;
  plan->gather = PT_GATHER_NONE;
  plan->streams = plan->interleaves = plan->prefetches = false;
  plan->height = plan->pitch = 0;
  if (!pt_plan_as_image(plan, plan->thread_count > 1 ? SHARE_BYTES : SIZE_MAX)) {
    pt_planner state = {.plan = plan,
                        .size_bytes = (size_t)element_count * plan->chain.src_size,
                        .moved_bytes = moved_bytes,
                        .may_allocate = may_allocate,
                        .may_stream = may_stream,
                        .columns.count = 1,
                        .rows.count = 1};
    limit_columns(&state);
    choose_gather(&state);
    pt_arrange_axes(&state);
    /* A tile that outgrows the first cache has runs that the CPU follows by itself, unless reading
     * stops while it is streamed out. */
    if (plan->width * plan->height * plan->chain.src_size > PT_TILE_BYTES && !plan->streams)
      plan->prefetches = false;
  }
  pt_walk_plan(plan);
}

void pt_plan_make(const pt_copy_job *job, bool may_allocate, pt_plan *out_plan) {
  make_plan(job, may_allocate, true, out_plan);
  if (out_plan->streams &&
      (out_plan->scatters || out_plan->width * out_plan->chain.dst_size < MIN_STREAMED_BYTES))
    make_plan(job, may_allocate, false, out_plan);
}
