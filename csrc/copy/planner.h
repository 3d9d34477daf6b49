/* Makes the plan of a copy: chooses how its tiles are gathered, and their shape. */
#ifndef PYTENSOR_COPY_PLANNER_H
#define PYTENSOR_COPY_PLANNER_H

#include "copy/plan.h"

/* Unless `may_allocate`, a gathered tile fits in PT_TILE_BYTES. */
void pt_plan_make(const pt_copy_job *job, bool may_allocate, pt_plan *out_plan);

#endif
