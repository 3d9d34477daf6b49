/* Carries a plan out, tile by tile. */
#include <stdatomic.h>
#include <string.h>

#include "copy/planner.h"
#include "copy/prefetch.h"
#include "copy/steps.h"
#include "copy/threads.h"
#include "copy/transpose.h"
#include "memory/heap.h"

/* One thread's place in the copy, and its scratch space. */
typedef struct worker {
  const pt_plan *plan;
  pt_place at;
  pt_prefetcher next_src;
  pt_prefetcher next_dst;
  char *tile;
  ptrdiff_t src_columns[PT_TILE_MAX_OFFSETS];
  ptrdiff_t src_rows[PT_TILE_MAX_OFFSETS];
  ptrdiff_t dst_rows[PT_TILE_MAX_OFFSETS];
  ptrdiff_t tile_rows[PT_TILE_MAX_OFFSETS];
  _Alignas(64) char small_tile[PT_TILE_BYTES];
  _Alignas(64) char row[PT_ROW_BYTES];
  pt_steps steps;
} worker;

static void list_offsets(const pt_axis *axes, int rank, bool in_src, ptrdiff_t *out_offsets) {
  size_t count = 1;
  out_offsets[0] = 0;
  for (const pt_axis *axis = axes; axis < axes + rank; axis++) {
    const ptrdiff_t stride = in_src ? axis->src_stride : axis->dst_stride;
    for (size_t i = 0; i < count; i++) {
      ptrdiff_t offset = out_offsets[i];
      for (size_t entry = 1; entry < axis->tile_size; entry++)
        out_offsets[entry * count + i] = offset += stride;
    }
    count *= axis->tile_size;
  }
}

static void prepare(worker *self, const pt_plan *plan) {
  self->plan = plan;
  self->next_src.run = self->next_dst.run = NULL;
  if (plan->image_kernel) return;
  const pt_axis *rows = plan->axes + plan->column_rank;
  /* A transpose's rows are dense in the source, and evenly spaced where it writes them. */
  if (plan->gather != PT_GATHER_TRANSPOSE) list_offsets(rows, plan->row_rank, true, self->src_rows);
  if (plan->gather != PT_GATHER_TRANSPOSE || !plan->gathers_into_dst)
    list_offsets(rows, plan->row_rank, false, self->dst_rows);
  if (plan->gather == PT_GATHER_TRANSPOSE || plan->gather == PT_GATHER_RUNS)
    list_offsets(plan->axes + plan->run_rank, plan->column_rank - plan->run_rank, true,
                 self->src_columns);
  for (size_t y = 0; y < plan->height && !plan->gathers_into_dst; y++)
    self->tile_rows[y] = (ptrdiff_t)(y * plan->pitch);
  pt_steps_prepare(&self->steps, plan);
}

static inline void prefetch(worker *self, size_t row_count) {
  pt_prefetch_rows(&self->next_src, row_count);
  pt_prefetch_rows(&self->next_dst, row_count);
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

/* Rows go to `base`, `pitch` apart. With no pitch they go to their places in the destination. */
static void gather(worker *self, char *base, ptrdiff_t pitch) {
  const pt_plan *plan = self->plan;
  const size_t size = plan->chain.src_size;
  if (plan->gather == PT_GATHER_TRANSPOSE) {
    if (plan->gathers_into_dst) prefetch(self, self->at.height);
    pt_transpose_tile(plan, base, self->at.src,
                      (pt_transposition){pitch ? pitch : plan->axes[plan->column_rank].dst_stride,
                                         self->src_columns, self->at.width, self->at.height,
                                         plan->spacing});
    return;
  }
  const size_t count = self->at.width / plan->run_length;
  for (size_t y = 0; y < self->at.height; y++) {
    if (plan->gathers_into_dst) prefetch(self, 1);
    char *dst = base + (pitch ? (ptrdiff_t)y * pitch : self->dst_rows[y]);
    const char *src = self->at.src + self->src_rows[y];
    if (plan->gather == PT_GATHER_PIXELS) {
      shuffle_pixels(plan, dst, src, count);
    } else if (plan->gather == PT_GATHER_REPEAT) {
      pt_repeat_run(dst, src, count, plan->run_length * size);
    } else if (plan->kernels->moves->gather_runs &&
               plan->run_length * size > (size_t)2 * PT_LANE_BYTES) {
      plan->kernels->moves->gather_runs(dst, src, self->src_columns, count,
                                        plan->run_length * size);
    } else {
      pt_gather_runs(dst, src, self->src_columns, count, plan->run_length * size);
    }
  }
}

static void write_row(worker *self, char *dst, const char *src, size_t count) {
  const pt_plan *plan = self->plan;
  const size_t size = plan->chain.dst_size;
  if (plan->chain.stage_count) {
    const bool waits = plan->scatters || plan->streams;
    pt_chain_run(&plan->chain, waits ? self->row : dst, src, count, self->steps.coefficients);
    if (!waits) return;
    src = self->row;
  }
  if (plan->scatters) {
    const pt_axis *across = &plan->axes[plan->column_rank - 1];
    const size_t run_length = plan->width / across->tile_size;
    pt_stride_runs(dst, across->dst_stride, src, (ptrdiff_t)(run_length * size), count / run_length,
                   run_length * size);
  } else if (plan->streams) {
    plan->kernels->moves->stream(dst, src, count * size);
  } else {
    memcpy(dst, src, count * size);
  }
}

static void interleave_tile(worker *self) {
  const pt_plan *plan = self->plan;
  for (size_t y = 0; y < self->at.height; y++) {
    pt_steps_load(&self->steps, self->at.starts, y);
    pt_chain_run(&plan->chain, self->tile + (ptrdiff_t)y * plan->shuffle.channel_stride,
                 self->at.src + self->src_rows[y], self->at.width, self->steps.coefficients);
  }
  shuffle_pixels(plan, self->at.dst, self->tile, self->at.width);
}

/* The rows that follow one another on both sides, and so can be converted as one. */
static size_t joined_rows(const worker *self, const ptrdiff_t *src_rows) {
  const pt_plan *plan = self->plan;
  if (self->at.height == 1 || !self->steps.uniform || plan->scatters || plan->streams ||
      src_rows[1] != (ptrdiff_t)(self->at.width * plan->chain.src_size) ||
      self->dst_rows[1] != (ptrdiff_t)(self->at.width * plan->chain.dst_size))
    return 1;
  return pt_place_extent(plan, &self->at, plan->column_rank);
}

static void write_rows(worker *self, const char *src, const ptrdiff_t *src_rows) {
  const pt_plan *plan = self->plan;
  const size_t joined = joined_rows(self, src_rows);
  const size_t count = joined * self->at.width;
  const size_t height = self->at.height;
  char *const dst = self->at.dst;
  pt_steps_load(&self->steps, self->at.starts, 0);
  if (plan->chain.stage_count == 1 && self->steps.uniform && !plan->scatters && !plan->streams) {
    const pt_convert_fn kernel = pt_stage_kernel(&plan->chain, plan->chain.stages, count);
    const pt_coefficients *coefficients = &self->steps.coefficients[plan->chain.stages->step];
    for (size_t y = 0; y < height; y += joined) {
      prefetch(self, joined);
      kernel(dst + self->dst_rows[y], src + src_rows[y], count, coefficients);
    }
    return;
  }
  for (size_t y = 0; y < height; y += joined) {
    prefetch(self, joined);
    if (y && !self->steps.uniform) pt_steps_load(&self->steps, self->at.starts, y);
    write_row(self, dst + self->dst_rows[y], src + src_rows[y], count);
  }
}

static void copy_tile(worker *self) {
  const pt_plan *plan = self->plan;
  if (plan->image_kernel) {
    pt_image image = plan->image;
    image.width = self->at.width;
    image.height = self->at.height / image.channel_count;
    plan->image_kernel(self->at.dst, self->at.src, &image);
  } else if (plan->interleaves) {
    interleave_tile(self);
  } else if (plan->gather == PT_GATHER_NONE) {
    write_rows(self, self->at.src, self->src_rows);
  } else if (plan->gathers_into_dst) {
    gather(self, self->at.dst, 0);
  } else {
    gather(self, self->tile, (ptrdiff_t)plan->pitch);
    write_rows(self, self->tile, self->tile_rows);
  }
}

static void copy_tiles(worker *self, size_t first, size_t count) {
  const pt_plan *plan = self->plan;
  pt_walk_start(plan, first, &self->at);
  pt_place next = self->at;
  for (; count > 1; count--) {
    pt_walk_advance(plan, &next);
    if (plan->prefetches) {
      pt_prefetch_start(&self->next_src, plan, &next, true, self->at.height);
      if (!plan->streams) pt_prefetch_start(&self->next_dst, plan, &next, false, self->at.height);
    }
    copy_tile(self);
    self->at = next;
  }
  copy_tile(self);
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
