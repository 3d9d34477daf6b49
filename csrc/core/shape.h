/* The checks and sums on shapes that the rest of the library shares. */
#ifndef PYTENSOR_CORE_SHAPE_H
#define PYTENSOR_CORE_SHAPE_H

#include "pytensor/shape.h"

pt_status pt_check_dtype(pt_dtype dtype);
pt_status pt_check_rank(int32_t rank);

/* Distinct capital letters, however many. */
pt_status pt_check_letters(const char *layout);
/* Such a letter for each of `rank` axes. NULL and "" pass. */
pt_status pt_check_layout(const char *layout, pt_dtype dtype, int32_t rank, const int64_t *shape);

/* Whether `axes` names each of `rank` axes once. */
bool pt_is_permutation(int32_t rank, const int32_t *axes);

/* For a shape that has passed pt_shape_calc_size, no product of whose dimensions overflows. */
static inline int64_t pt_shape_count(int32_t rank, const int64_t *shape) {
  int64_t count = 1;
  for (int32_t axis = 0; axis < rank; axis++) count *= shape[axis];
  return count;
}

#endif
