/* The nine filters, as tables: for each output along an axis, which pixels it sums, and how. */
#ifndef PYTENSOR_IMAGE_TAPS_H
#define PYTENSOR_IMAGE_TAPS_H

#include "image/geometry.h"
#include "image/kernels/kernels.h"
#include "image/workspace.h"

/* Makes room for the table, and sets its `count` and `pitch`. */
void pt_taps_carve(pt_carver *carver, pt_filter filter, const pt_scaling *scaling,
                   pt_taps *out_taps);

/* The most source pixels that the table can span. */
size_t pt_taps_max_span(const pt_taps *taps, const pt_scaling *scaling);

void pt_taps_build(pt_filter filter, const pt_scaling *scaling, pt_taps *taps);

#endif
