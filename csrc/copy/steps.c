#include "copy/steps.h"

#include <string.h>

void pt_steps_prepare(pt_steps *self, const pt_plan *plan) {
  self->plan = plan;
  char *space = self->space;
  self->uniform = true;
  memset(self->coefficients, 0, sizeof self->coefficients);
  for (int step = 0; step < PT_STEP_COUNT; step++) {
    pt_step_state *state = &self->states[step];
    *state = (pt_step_state){.axis = -1, .loaded = SIZE_MAX};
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
    self->coefficients[step] = (pt_coefficients){state->factors, state->offsets, vary};
    if (state->axis < 0) {
      pt_chain_fold(&plan->chain, (pt_step)step, 0, 0, state->factors, state->offsets);
    } else if (state->axis < plan->column_rank + plan->row_rank) {
      self->uniform = false;
    }
  }
}

/* Repeats the first `done` of an array's `count` entries to its end. */
static void extend(char *array, size_t size, size_t done, size_t count) {
  if (done && count > done)
    pt_repeat_run(array + done * size, array, count / done - 1, done * size);
}

static void load_step(pt_steps *self, pt_step step, const size_t *starts, size_t y) {
  const pt_plan *plan = self->plan;
  pt_step_state *state = &self->states[step];
  const pt_axis *axis = &plan->axes[state->axis];
  const bool vary = self->coefficients[step].vary;
  size_t first = starts[state->axis];
  if (!vary && axis->tile_size > 1) first += y / state->inner % axis->tile_size;
  if (first == state->loaded) return;
  state->loaded = first;

  const size_t offset_size = plan->chain.coefficient_sizes[step];
  const size_t factor_size = pt_factor_size(&plan->chain, step);
  const size_t entry_count = vary ? pt_axis_extent(axis, first) : 1;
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

void pt_steps_load(pt_steps *self, const size_t *starts, size_t y) {
  for (int step = 0; step < PT_STEP_COUNT; step++) {
    if (self->states[step].axis >= 0) load_step(self, (pt_step)step, starts, y);
  }
}
