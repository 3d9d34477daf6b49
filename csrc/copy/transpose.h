/* Transposing one tile: its whole strips with one kernel, and what is left with another. */
#ifndef PYTENSOR_COPY_TRANSPOSE_H
#define PYTENSOR_COPY_TRANSPOSE_H

#include "copy/plan.h"

/* The tile may have any size. */
void pt_transpose_tile(const pt_plan *plan, char *dst, const char *src, pt_transposition tile);

#endif
