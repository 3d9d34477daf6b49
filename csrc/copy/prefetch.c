#include "copy/prefetch.h"

enum { FOLLOWED_RUN_BYTES = 2048 }; /* the CPU does as well with longer runs */

static void insert_by_stride(pt_prefetcher *self, size_t size, ptrdiff_t stride) {
  int at = self->rank++;
  for (; at > 0 && self->axes[at - 1].stride > stride; at--) self->axes[at] = self->axes[at - 1];
  self->axes[at].size = size;
  self->axes[at].at = 0;
  self->axes[at].stride = stride;
}

void pt_prefetch_start(pt_prefetcher *self, const pt_plan *plan, const pt_place *place, bool in_src,
                       size_t row_count) {
  self->run = in_src ? place->src : place->dst;
  self->rank = 0;
  for (int axis = 0; axis < plan->column_rank + plan->row_rank; axis++) {
    const size_t size = pt_place_extent(plan, place, axis);
    const ptrdiff_t stride = in_src ? plan->axes[axis].src_stride : plan->axes[axis].dst_stride;
    if (stride < 0) self->run += (ptrdiff_t)(size - 1) * stride;
    insert_by_stride(self, size, (ptrdiff_t)pt_magnitude(stride));
  }

  self->run_bytes = in_src ? plan->chain.src_size : plan->chain.dst_size;
  size_t run_count = 1;
  int kept = 0;
  for (int axis = 0; axis < self->rank; axis++) {
    const size_t stride = (size_t)self->axes[axis].stride;
    if (stride < self->run_bytes + PT_LINE_BYTES) {
      self->run_bytes += stride * (self->axes[axis].size - 1);
    } else {
      run_count *= self->axes[axis].size;
      self->axes[kept++] = self->axes[axis];
    }
  }
  self->rank = kept;
  self->done_bytes = self->lines_due = 0;
  self->lines_per_row = run_count * (self->run_bytes / PT_LINE_BYTES + 1) / row_count + 1;
  /* A lone run would stand still while the gathered tile is written out. */
  const bool pauses = in_src && run_count == 1 && !plan->gathers_into_dst &&
                      (plan->gather == PT_GATHER_TRANSPOSE || plan->gather == PT_GATHER_RUNS);
  if (self->run_bytes > FOLLOWED_RUN_BYTES && !pauses) self->run = NULL;
}

static const char *next_run(pt_prefetcher *self, const char *run) {
  for (int axis = 0; axis < self->rank; axis++) {
    if (++self->axes[axis].at < self->axes[axis].size) return run + self->axes[axis].stride;
    run -= (ptrdiff_t)(self->axes[axis].size - 1) * self->axes[axis].stride;
    self->axes[axis].at = 0;
  }
  return NULL;
}

void pt_prefetch_due(pt_prefetcher *self) {
  size_t line_count = self->lines_due;
  self->lines_due = 0;
  const size_t run_bytes = self->run_bytes;
  const char *run = self->run;
  size_t done = self->done_bytes;
  while (run) {
    const size_t end = pt_lesser(run_bytes, done + line_count * PT_LINE_BYTES);
    for (; done < end; done += PT_LINE_BYTES, line_count--) PT_PREFETCH(run + done);
    if (done < run_bytes) break;
    PT_PREFETCH(run + run_bytes - 1);
    run = next_run(self, run);
    done = 0;
  }
  self->run = run;
  self->done_bytes = done;
}
