/* The coefficients that one thread gives to the kernels, as it moves from tile to tile. */
#ifndef PYTENSOR_COPY_STEPS_H
#define PYTENSOR_COPY_STEPS_H

#include "copy/plan.h"

/* Those of one step, kept for as long as they stay the same. */
typedef struct pt_step_state {
  int axis;      /* of the plan, or -1 */
  size_t inner;  /* the entries of its group's earlier axes */
  size_t loaded; /* the first entry of the axis that they are for */
  char *factors;
  char *offsets;
} pt_step_state;

typedef struct pt_steps {
  const pt_plan *plan;
  bool uniform; /* no coefficient changes within a tile */
  pt_step_state states[PT_STEP_COUNT];
  pt_coefficients coefficients[PT_STEP_COUNT + 1]; /* as pt_chain_run takes them */
  _Alignas(PT_LINE_BYTES) char space[PT_COEFFICIENT_BYTES + PT_STEP_COUNT * 16];
} pt_steps;

void pt_steps_prepare(pt_steps *self, const pt_plan *plan);

/* Makes the coefficients those of row `y` of the tile that begins at `starts`. */
void pt_steps_load(pt_steps *self, const size_t *starts, size_t y);

#endif
