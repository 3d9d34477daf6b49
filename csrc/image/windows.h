/* Rearranges horizontal taps for the vector kernels. See pt_windows. */
#ifndef PYTENSOR_IMAGE_WINDOWS_H
#define PYTENSOR_IMAGE_WINDOWS_H

#include "image/kernels/kernels.h"
#include "image/workspace.h"

void pt_windows_carve(pt_carver *carver, const pt_taps *taps, size_t lane_count,
                      pt_windows *out_windows);
void pt_windows_build(const pt_taps *taps, const pt_row_kernels *kernels, bool may_be_wide,
                      pt_windows *windows);

#endif
