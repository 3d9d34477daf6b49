/* Why memory has to be copied. */
#ifndef PYTENSOR_RUN_OBSTACLE_H
#define PYTENSOR_RUN_OBSTACLE_H

#include "run/service.h"

/* A service may have its own. They live as long as the process. */
typedef struct pt_obstacle {
  const char *reason;  /* a short clause, such as "the memory is strided" */
  const char *way_out; /* a sentence that says how to avoid the copy */
} pt_obstacle;

typedef enum pt_reason {
  PT_REASON_STRIDED,
  PT_REASON_OTHER_LAYOUT,
  PT_REASON_AT_THE_EDGE,
  PT_REASON_ON_OPENCL,
  PT_REASON_ON_CUDA,
  PT_REASON_ON_ANOTHER_DEVICE,
  PT_REASON_TRANSFERRED,
  PT_REASON_TEXT,
  PT_REASON_OVERLAPS,
  PT_REASON_SHAPE_UNKNOWN,
  PT_REASON_IS_AN_INPUT,
  PT_REASON_COUNT
} pt_reason;

PT_RUN_INTERNAL const pt_obstacle *pt_obstacle_for(pt_reason reason);

/* What keeps the runtime from this memory, or NULL. `ordered` is `given` in the port's order, and
 * `is_read` says whether the runtime may read past its end. */
const pt_obstacle *pt_find_obstacle(const pt_traits *traits, const pt_tensor *given,
                                    const pt_tensor *ordered, bool is_read);

#endif
