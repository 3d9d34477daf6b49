/* Carries a plan out, tile by tile. */
#include <stdatomic.h>
#include <string.h>

#include "copy/plan.h"
#include "copy/threads.h"
#include "memory/heap.h"

/* The coefficients of one step, kept from tile to tile for as long as they stay the same. */
typedef struct step_state {
  int axis;      /* of the plan, or -1 */
  size_t inner;  /* the entries of its group's earlier axes */
  size_t loaded; /* the first entry of the axis that they are for */
  char *factors;
  char *offsets;
} step_state;

/* One thread's place in the copy, and its scratch space. */
typedef struct worker {
  const pt_plan *plan;
  size_t starts[PT_MAX_RANK];
  char *dst;
  const char *src;
  size_t width;
  size_t height;
  bool rows_convert_alike; /* no coefficient changes within a tile */
  step_state steps[PT_STEP_COUNT];
  pt_coefficients coefficients[PT_STEP_COUNT + 1];
  char *tile;
  ptrdiff_t src_columns[PT_TILE_MAX_OFFSETS];
  ptrdiff_t src_rows[PT_TILE_MAX_OFFSETS];
  ptrdiff_t dst_rows[PT_TILE_MAX_OFFSETS];
  ptrdiff_t tile_rows[PT_TILE_MAX_OFFSETS];
  _Alignas(64) char small_tile[PT_TILE_BYTES];
  _Alignas(64) char row[PT_ROW_BYTES];
  _Alignas(64) char coefficient_space[PT_COEFFICIENT_BYTES + PT_STEP_COUNT * 16];
} worker;

static void list_offsets(const pt_axis *axes, int rank, bool in_src, ptrdiff_t *out_offsets) {
  size_t count = 1;
  out_offsets[0] = 0;
  for (const pt_axis *axis = axes; axis < axes + rank; axis++) {
    const ptrdiff_t stride = in_src ? axis->src_stride : axis->dst_stride;
    for (size_t entry = 1; entry < axis->tile_size; entry++) {
      for (size_t i = 0; i < count; i++)
        out_offsets[entry * count + i] = out_offsets[i] + (ptrdiff_t)entry * stride;
    }
    count *= axis->tile_size;
  }
}

static void prepare_steps(worker *self) {
  const pt_plan *plan = self->plan;
  char *space = self->coefficient_space;
  self->rows_convert_alike = true;
  memset(self->coefficients, 0, sizeof self->coefficients);
  for (int step = 0; step < PT_STEP_COUNT; step++) {
    step_state *state = &self->steps[step];
    *state = (step_state){.axis = -1, .loaded = SIZE_MAX};
    const size_t size = plan->chain.coefficient_sizes[step];
    if (!size) continue;
    size_t inner = 1;
    for (int axis = 0; axis < plan->rank && state->axis < 0; axis++) {
      if (axis == plan->column_rank) inner = 1;
      if (plan->axes[axis].steps >> step & 1) state->axis = axis;
      state->inner = inner;
      inner *= plan->axes[axis].tile_size;
    }
    const bool vary = state->axis >= 0 && state->axis < plan->column_rank;
    const size_t array_bytes = vary ? plan->width * size : 8;
    state->factors = space;
    state->offsets = space + array_bytes;
    space += 2 * array_bytes;
    self->coefficients[step] =
        (pt_coefficients){state->factors, state->offsets, vary, plan->chain.src_spacing};
    if (state->axis < 0) {
      pt_chain_fold(&plan->chain, (pt_step)step, 0, 0, state->factors, state->offsets);
    } else if (state->axis < plan->column_rank + plan->row_rank) {
      self->rows_convert_alike = false;
    }
  }
}

static void prepare(worker *self, const pt_plan *plan) {
  self->plan = plan;
  const pt_axis *rows = plan->axes + plan->column_rank;
  list_offsets(rows, plan->row_rank, true, self->src_rows);
  list_offsets(rows, plan->row_rank, false, self->dst_rows);
  if (plan->gather == PT_GATHER_TRANSPOSE || plan->gather == PT_GATHER_RUNS)
    list_offsets(plan->axes + plan->run_rank, plan->column_rank - plan->run_rank, true,
                 self->src_columns);
  for (size_t y = 0; y < plan->height; y++) self->tile_rows[y] = (ptrdiff_t)(y * plan->pitch);
  prepare_steps(self);
}

/* The entries of an axis that the current tile has. */
static size_t extent_of(const worker *self, int axis) {
  const pt_axis *axes = self->plan->axes;
  return pt_lesser(axes[axis].tile_size, axes[axis].size - self->starts[axis]);
}

/* Repeats the first `done` of an array's `count` entries to its end. */
static void extend(char *array, size_t size, size_t done, size_t count) {
  if (count > done) pt_repeat_run(array + done * size, array, count / done - 1, done * size);
}

static void load_coefficients(worker *self, pt_step step, size_t y) {
  const pt_plan *plan = self->plan;
  step_state *state = &self->steps[step];
  const pt_axis *axis = &plan->axes[state->axis];
  const bool vary = self->coefficients[step].vary;
  size_t first = self->starts[state->axis];
  if (!vary && axis->tile_size > 1) first += y / state->inner % axis->tile_size;
  if (first == state->loaded) return;
  state->loaded = first;

  const size_t offset_size = plan->chain.coefficient_sizes[step];
  const size_t factor_size = pt_factor_size(&plan->chain, step);
  const size_t entry_count = vary ? extent_of(self, state->axis) : 1;
  const size_t inner = vary ? state->inner : 1;
  for (size_t i = 0; i < entry_count; i++) {
    const size_t entry = axis->flipped ? axis->size - 1 - (first + i) : first + i;
    pt_chain_fold(&plan->chain, step, entry, i * inner, state->factors, state->offsets);
    extend(state->factors + i * inner * factor_size, factor_size, 1, inner);
    extend(state->offsets + i * inner * offset_size, offset_size, 1, inner);
  }
  if (vary && state->axis < plan->column_rank - 1) {
    extend(state->factors, factor_size, entry_count * inner, plan->width);
    extend(state->offsets, offset_size, entry_count * inner, plan->width);
  }
}

static void shuffle_pixels(const pt_plan *plan, char *dst, const char *src, size_t pixel_count) {
  const pt_shuffle *how = &plan->shuffle;
  const size_t size = plan->interleaves ? plan->chain.dst_size : plan->chain.src_size;
  const size_t pixel_bytes = how->lane_count * size;
  const size_t period = PT_LANE_BYTES / size;
  if (pixel_count < period) {
    for (size_t channel = 0; channel < how->lane_count; channel++)
      pt_stride_runs(dst + channel * size, (ptrdiff_t)pixel_bytes,
                     src + (ptrdiff_t)channel * how->channel_stride, how->pixel_stride, pixel_count,
                     size);
    return;
  }
  plan->kernels->moves->shuffle(dst, src, pixel_count / period, how);
  if (pixel_count % period) {
    const size_t last = pixel_count - period;
    plan->kernels->moves->shuffle(dst + last * pixel_bytes,
                                  src + (ptrdiff_t)last * how->pixel_stride, 1, how);
  }
}

static void gather(const worker *self, char *base, const ptrdiff_t *rows) {
  const pt_plan *plan = self->plan;
  const size_t size = plan->chain.src_size;
  if (plan->gather == PT_GATHER_TRANSPOSE &&
      pt_lesser(self->width, self->height) * size >= PT_LANE_BYTES) {
    plan->transpose(base, rows, self->src, self->src_columns, self->width, self->height,
                    plan->in_place);
    return;
  }
  const size_t count = self->width / plan->run_count;
  for (size_t y = 0; y < self->height; y++) {
    char *dst = base + rows[y];
    const char *src = self->src + self->src_rows[y];
    if (plan->gather == PT_GATHER_PIXELS) {
      shuffle_pixels(plan, dst, src, count);
    } else if (plan->gather == PT_GATHER_REPEAT) {
      pt_repeat_run(dst, src, count, plan->run_count * size);
    } else {
      pt_gather_runs(dst, src, self->src_columns, count, plan->run_count * size);
    }
  }
}

static void write_row(worker *self, char *dst, const char *src, size_t count) {
  const pt_plan *plan = self->plan;
  const size_t size = plan->chain.dst_size;
  if (plan->chain.stage_count) {
    const bool waits = plan->scatters || plan->streams;
    pt_chain_run(&plan->chain, waits ? self->row : dst, src, count, self->coefficients);
    if (!waits) return;
    src = self->row;
  }
  if (plan->scatters) {
    const pt_axis *across = &plan->axes[plan->column_rank - 1];
    const size_t run_count = plan->width / across->tile_size;
    pt_stride_runs(dst, across->dst_stride, src, (ptrdiff_t)(run_count * size), count / run_count,
                   run_count * size);
  } else if (plan->streams) {
    plan->kernels->moves->stream(dst, src, count * size);
  } else {
    memcpy(dst, src, count * size);
  }
}

static void load_all_coefficients(worker *self, size_t y) {
  for (int step = 0; step < PT_STEP_COUNT; step++) {
    if (self->steps[step].axis >= 0) load_coefficients(self, (pt_step)step, y);
  }
}

static void interleave_tile(worker *self) {
  const pt_plan *plan = self->plan;
  for (size_t y = 0; y < self->height; y++) {
    load_all_coefficients(self, y);
    pt_chain_run(&plan->chain, self->tile + (ptrdiff_t)y * plan->shuffle.channel_stride,
                 self->src + self->src_rows[y], self->width, self->coefficients);
  }
  shuffle_pixels(plan, self->dst, self->tile, self->width);
}

/* Rows that follow one another on both sides go as one. */
static void write_rows(worker *self, const char *src, const ptrdiff_t *src_rows) {
  const pt_plan *plan = self->plan;
  const bool may_join = self->rows_convert_alike && !plan->scatters && !plan->streams;
  const ptrdiff_t src_pitch = (ptrdiff_t)(self->width * plan->chain.src_spacing);
  const ptrdiff_t dst_pitch = (ptrdiff_t)(self->width * plan->chain.dst_size);
  for (size_t y = 0, end = 1; y < self->height; y = end++) {
    while (may_join && end < self->height && src_rows[end] == src_rows[end - 1] + src_pitch &&
           self->dst_rows[end] == self->dst_rows[end - 1] + dst_pitch)
      end++;
    if (y == 0 || !self->rows_convert_alike) load_all_coefficients(self, y);
    write_row(self, self->dst + self->dst_rows[y], src + src_rows[y], (end - y) * self->width);
  }
}

static void copy_tile(worker *self) {
  const pt_plan *plan = self->plan;
  if (plan->interleaves) {
    interleave_tile(self);
  } else if (plan->gather == PT_GATHER_NONE) {
    write_rows(self, self->src, self->src_rows);
  } else if (plan->in_place) {
    gather(self, self->dst, self->dst_rows);
  } else {
    gather(self, self->tile, self->tile_rows);
    write_rows(self, self->tile, self->tile_rows);
  }
}

static void copy_tiles(worker *self, size_t first, size_t count) {
  const pt_plan *plan = self->plan;
  for (int i = 0; i < plan->rank; i++) {
    const pt_axis *along = &plan->axes[plan->walk[i]];
    const size_t tiles = first ? (along->size - 1) / along->tile_size + 1 : 1;
    self->starts[plan->walk[i]] = first % tiles * along->tile_size;
    first /= tiles;
  }
  while (count--) {
    self->dst = plan->dst;
    self->src = plan->src;
    self->width = self->height = 1;
    for (int axis = 0; axis < plan->rank; axis++) {
      self->dst += (ptrdiff_t)self->starts[axis] * plan->axes[axis].dst_stride;
      self->src += (ptrdiff_t)self->starts[axis] * plan->axes[axis].src_stride;
      *(axis < plan->column_rank ? &self->width : &self->height) *= extent_of(self, axis);
    }
    copy_tile(self);
    for (int i = 0; i < plan->rank; i++) {
      const int axis = plan->walk[i];
      self->starts[axis] += plan->axes[axis].tile_size;
      if (self->starts[axis] < plan->axes[axis].size) break;
      self->starts[axis] = 0;
    }
  }
}

typedef struct shared_copy {
  pt_plan plan;
  size_t share; /* the tiles that a thread takes at a time */
  atomic_size_t next_tile;
  char *scratch; /* a tile for each thread, or NULL */
  atomic_size_t scratch_used;
} shared_copy;

static void take_shares(void *context) {
  shared_copy *copy = context;
  const pt_plan *plan = &copy->plan;
  worker self;
  prepare(&self, plan);
  self.tile = self.small_tile;
  if (copy->scratch) {
    self.tile = copy->scratch +
                atomic_fetch_add(&copy->scratch_used, pt_plan_scratch_bytes(plan) + PT_LINE_BYTES);
    self.tile += -(uintptr_t)self.tile % PT_LINE_BYTES;
  }
  if (plan->thread_count == 1) {
    copy_tiles(&self, 0, plan->tile_count);
  } else {
    for (size_t first;
         (first = atomic_fetch_add(&copy->next_tile, copy->share)) < plan->tile_count;)
      copy_tiles(&self, first, pt_lesser(copy->share, plan->tile_count - first));
  }
  if (plan->streams) plan->kernels->moves->fence();
}

void pt_job_run(const pt_copy_job *job) {
  shared_copy copy;
  pt_plan *plan = &copy.plan;
  pt_plan_make(job, true, plan);
  copy.scratch = NULL;
  if (pt_plan_scratch_bytes(plan)) {
    copy.scratch =
        pt_heap_allocate(plan->thread_count * (pt_plan_scratch_bytes(plan) + PT_LINE_BYTES));
    if (!copy.scratch) pt_plan_make(job, false, plan);
  }
  atomic_init(&copy.scratch_used, 0);
  atomic_init(&copy.next_tile, 0);
  if (plan->thread_count == 1) {
    take_shares(&copy);
  } else {
    copy.share = plan->tile_count / (16 * plan->thread_count) + 1;
    pt_threads_share(take_shares, &copy, plan->thread_count);
  }
  if (copy.scratch) pt_heap_free(copy.scratch);
}
