/* Sorting and merging a copy's axes, which turns most copies into one or two loops. */
#include "copy/plan.h"

void pt_plan_flip_axis(pt_plan *plan, pt_axis *axis) {
  const ptrdiff_t last = (ptrdiff_t)axis->size - 1;
  plan->dst += last * axis->dst_stride;
  plan->src += last * axis->src_stride;
  axis->dst_stride = -axis->dst_stride;
  axis->src_stride = -axis->src_stride;
  axis->flipped = !axis->flipped;
}

static void insert_sorted(pt_plan *plan, pt_axis axis) {
  if (axis.dst_stride < 0) pt_plan_flip_axis(plan, &axis);
  int at = plan->rank++;
  for (; at > 0 && plan->axes[at - 1].dst_stride > axis.dst_stride; at--)
    plan->axes[at] = plan->axes[at - 1];
  plan->axes[at] = axis;
}

/* Unsigned, since one step past an axis's end need not fit in an address. */
static bool continues(const pt_axis *inner, const pt_axis *outer) {
  return !inner->steps && !outer->steps &&
         (size_t)outer->dst_stride == (size_t)inner->dst_stride * inner->size &&
         (size_t)outer->src_stride == (size_t)inner->src_stride * inner->size;
}

bool pt_plan_order_axes(const pt_copy_job *job, pt_plan *plan) {
  const ptrdiff_t dst_size = pt_dtype_find(job->dst.dtype)->size_bytes;
  plan->dst = job->dst.data;
  plan->src = job->src.data;
  plan->rank = 0;
  for (int32_t i = job->rank - 1; i >= 0; i--) {
    /* Where the destination repeats one element, any one of the writes will do. */
    if (job->shape[i] == 1 || job->dst.strides_bytes[i] == 0) continue;
    pt_axis axis = {.size = (size_t)job->shape[i],
                    .dst_stride = (ptrdiff_t)job->dst.strides_bytes[i],
                    .src_stride = (ptrdiff_t)job->src.strides_bytes[i],
                    .tile_size = 1};
    for (int step = 0; step < PT_STEP_COUNT; step++)
      axis.steps |= (unsigned)(job->step_axes[step] == i) << step;
    insert_sorted(plan, axis);
  }
  if (plan->rank == 0) {
    const ptrdiff_t src_size = pt_dtype_find(job->src.dtype)->size_bytes;
    insert_sorted(plan, (pt_axis){1, dst_size, src_size, 1, 0, false});
  }

  int merged = 1;
  for (int i = 1; i < plan->rank; i++) {
    if (continues(&plan->axes[merged - 1], &plan->axes[i])) {
      plan->axes[merged - 1].size *= plan->axes[i].size;
    } else {
      plan->axes[merged++] = plan->axes[i];
    }
  }
  plan->rank = merged;

  ptrdiff_t span = dst_size;
  for (int i = 0; i < plan->rank; i++) {
    if (plan->axes[i].dst_stride < span) return true;
    span += plan->axes[i].dst_stride * (ptrdiff_t)(plan->axes[i].size - 1);
  }
  return false;
}
