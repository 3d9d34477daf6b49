/* Offset calculation on plain arrays of `rank` entries, with no memory behind them. Axes are in
 * NumPy's order. Every result is checked for overflow (PT_ERROR_SHAPE). Every array, for results
 * too, is the caller's. */
#ifndef PYTENSOR_SHAPE_H
#define PYTENSOR_SHAPE_H

#include "pytensor/dtype.h"
#include "pytensor/status.h"

PT_BEGIN_DECLS

/* The size of the elements, without any gaps between them. */
PT_API pt_status pt_shape_calc_size(pt_dtype dtype, int32_t rank, const int64_t *shape,
                                    int64_t *out_size_bytes);

/* The strides of dense memory. `minor_to_major` lists the axes from the fastest-varying to the
 * slowest; NULL is row-major. */
PT_API pt_status pt_shape_calc_strides(pt_dtype dtype, int32_t rank, const int64_t *shape,
                                       const int32_t *minor_to_major, int64_t *out_strides_bytes);

/* From the first element to the one at `coords`, each in [0, dimension) or PT_ERROR_BOUNDS. */
PT_API pt_status pt_shape_calc_offset(int32_t rank, const int64_t *shape,
                                      const int64_t *strides_bytes, const int64_t *coords,
                                      int64_t *out_offset_bytes);

/* The bytes that the elements span, as [begin, end) from the first element. `begin` is negative
 * if a stride is. Both are 0 if there are no elements. */
PT_API pt_status pt_shape_calc_extent(pt_dtype dtype, int32_t rank, const int64_t *shape,
                                      const int64_t *strides_bytes, int64_t *out_begin_bytes,
                                      int64_t *out_end_bytes);

/* PT_ERROR_BOUNDS unless the window of `window_shape` at `coords` lies inside `shape`. A negative
 * entry of `shape` is a dimension that is not known yet, which any window fits. */
PT_API pt_status pt_shape_check_window(int32_t rank, const int64_t *shape,
                                       const int64_t *window_shape, const int64_t *coords);

PT_END_DECLS

#endif
