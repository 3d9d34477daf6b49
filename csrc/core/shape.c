#include "core/shape.h"

#include <string.h>

#include "base/checked.h"
#include "base/fail.h"
#include "core/dtype.h"
#include "core/format.h"

pt_status pt_check_dtype(pt_dtype dtype) {
  if (pt_dtype_find(dtype)) return PT_OK;
  return PT_FAIL(PT_ERROR_DTYPE, "%d is not a dtype: use a pt_dtype constant, such as PT_FLOAT32",
                 (int)dtype);
}

pt_status pt_check_rank(int32_t rank) {
  if (rank >= 0 && rank <= PT_MAX_RANK) return PT_OK;
  return PT_FAIL(PT_ERROR_SHAPE, "a tensor has 0 to %d axes, not %d", PT_MAX_RANK, (int)rank);
}

pt_status pt_check_letters(const char *layout) {
  for (size_t i = 0; layout[i]; i++) {
    if (layout[i] < 'A' || layout[i] > 'Z')
      return PT_FAIL(PT_ERROR_SHAPE,
                     "layout %s must be capital letters, one for each axis, such as 'NCHW'",
                     pt_format_quoted(layout).text);
    if (memchr(layout, layout[i], i))
      return PT_FAIL(PT_ERROR_SHAPE, "layout %s has '%c' twice: each axis needs its own letter",
                     pt_format_quoted(layout).text, layout[i]);
  }
  return PT_OK;
}

pt_status pt_check_layout(const char *layout, pt_dtype dtype, int32_t rank, const int64_t *shape) {
  if (!layout || !*layout) return PT_OK;
  PT_TRY(pt_check_letters(layout));
  if (strlen(layout) == (size_t)rank) return PT_OK;
  return PT_FAIL(PT_ERROR_SHAPE, "layout '%s' is for rank %zu, but %s has rank %d", layout,
                 strlen(layout), pt_format_shape(dtype, rank, shape).text, (int)rank);
}

bool pt_is_permutation(int32_t rank, const int32_t *axes) {
  bool seen[PT_MAX_RANK] = {false};
  for (int32_t i = 0; i < rank; i++) {
    if (axes[i] < 0 || axes[i] >= rank || seen[axes[i]]) return false;
    seen[axes[i]] = true;
  }
  return true;
}

static pt_status check_array(int32_t rank, const void *array, const char *name) {
  PT_TRY(pt_check_rank(rank));
  if (array || rank == 0) return PT_OK;
  return PT_FAIL(PT_ERROR_ARGUMENT, "'%s' is NULL, but rank %d needs an entry for each axis", name,
                 (int)rank);
}

pt_status pt_shape_calc_size(pt_dtype dtype, int32_t rank, const int64_t *shape,
                             int64_t *out_size_bytes) {
  PT_REQUIRE(out_size_bytes);
  PT_TRY(pt_check_dtype(dtype));
  PT_TRY(check_array(rank, shape, "shape"));
  bool empty = false;
  for (int32_t axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0)
      return PT_FAIL(PT_ERROR_SHAPE, "shape %s has a negative dimension: axis %d is %lld",
                     pt_format_tuple(rank, shape).text, (int)axis, (long long)shape[axis]);
    empty |= shape[axis] == 0;
  }
  /* As in NumPy, a zero does not excuse the other dimensions, since the strides multiply them. */
  int64_t size = pt_dtype_size_bytes(dtype);
  for (int32_t axis = 0; axis < rank; axis++) {
    if (shape[axis] && !pt_checked_multiply(size, shape[axis], &size))
      return PT_FAIL(PT_ERROR_SHAPE, "%s is too large: its size in bytes overflows 64 bits",
                     pt_format_shape(dtype, rank, shape).text);
  }
  *out_size_bytes = empty ? 0 : size;
  return PT_OK;
}

pt_status pt_shape_calc_strides(pt_dtype dtype, int32_t rank, const int64_t *shape,
                                const int32_t *minor_to_major, int64_t *out_strides_bytes) {
  int64_t size;
  PT_TRY(pt_shape_calc_size(dtype, rank, shape, &size));
  PT_TRY(check_array(rank, out_strides_bytes, "out_strides_bytes"));
  if (minor_to_major && !pt_is_permutation(rank, minor_to_major))
    return PT_FAIL(PT_ERROR_SHAPE, "minor_to_major %s must name each axis of %s once, from 0 to %d",
                   pt_format_axes(rank, minor_to_major).text,
                   pt_format_shape(dtype, rank, shape).text, (int)rank - 1);
  int64_t stride = pt_dtype_size_bytes(dtype);
  for (int32_t i = 0; i < rank; i++) {
    const int32_t axis = minor_to_major ? minor_to_major[i] : rank - 1 - i;
    out_strides_bytes[axis] = stride;
    if (shape[axis]) stride *= shape[axis];
  }
  return PT_OK;
}

PT_COLD static pt_status fail_strides(pt_dtype dtype, int32_t rank, const int64_t *shape,
                                      const int64_t *strides_bytes) {
  return PT_FAIL(PT_ERROR_SHAPE, "%s with strides %s is too large: its offsets overflow 64 bits",
                 pt_format_shape(dtype, rank, shape).text,
                 pt_format_tuple(rank, strides_bytes).text);
}

pt_status pt_shape_calc_offset(int32_t rank, const int64_t *shape, const int64_t *strides_bytes,
                               const int64_t *coords, int64_t *out_offset_bytes) {
  PT_REQUIRE(out_offset_bytes);
  PT_TRY(check_array(rank, shape, "shape"));
  PT_TRY(check_array(rank, strides_bytes, "strides_bytes"));
  PT_TRY(check_array(rank, coords, "coords"));
  int64_t offset = 0;
  for (int32_t axis = 0; axis < rank; axis++) {
    if (coords[axis] < 0 || coords[axis] >= shape[axis])
      return PT_FAIL(PT_ERROR_BOUNDS,
                     "coords %s are outside shape %s: on axis %d, %lld is not in [0, %lld)",
                     pt_format_tuple(rank, coords).text, pt_format_tuple(rank, shape).text,
                     (int)axis, (long long)coords[axis], (long long)shape[axis]);
    int64_t distance;
    if (!pt_checked_multiply(coords[axis], strides_bytes[axis], &distance) ||
        !pt_checked_add(offset, distance, &offset))
      return fail_strides(PT_DTYPE_INVALID, rank, shape, strides_bytes);
  }
  *out_offset_bytes = offset;
  return PT_OK;
}

pt_status pt_shape_calc_extent(pt_dtype dtype, int32_t rank, const int64_t *shape,
                               const int64_t *strides_bytes, int64_t *out_begin_bytes,
                               int64_t *out_end_bytes) {
  PT_REQUIRE(out_begin_bytes);
  PT_REQUIRE(out_end_bytes);
  int64_t size;
  PT_TRY(pt_shape_calc_size(dtype, rank, shape, &size));
  PT_TRY(check_array(rank, strides_bytes, "strides_bytes"));
  int64_t begin = 0;
  int64_t end = size ? pt_dtype_size_bytes(dtype) : 0;
  for (int32_t axis = 0; size && axis < rank; axis++) {
    int64_t *edge = strides_bytes[axis] < 0 ? &begin : &end;
    int64_t reach;
    if (!pt_checked_multiply(shape[axis] - 1, strides_bytes[axis], &reach) ||
        !pt_checked_add(*edge, reach, edge))
      return fail_strides(dtype, rank, shape, strides_bytes);
  }
  /* Callers rely on `end - begin` too. */
  if (end > INT64_MAX + begin) return fail_strides(dtype, rank, shape, strides_bytes);
  *out_begin_bytes = begin;
  *out_end_bytes = end;
  return PT_OK;
}

pt_status pt_shape_check_window(int32_t rank, const int64_t *shape, const int64_t *window_shape,
                                const int64_t *coords) {
  PT_TRY(check_array(rank, shape, "shape"));
  PT_TRY(check_array(rank, window_shape, "window_shape"));
  PT_TRY(check_array(rank, coords, "coords"));
  for (int32_t axis = 0; axis < rank; axis++) {
    if (coords[axis] < 0 || window_shape[axis] < 0)
      return PT_FAIL(PT_ERROR_BOUNDS,
                     "window %s at %s is negative on axis %d: unlike a slice, a window does not "
                     "count from the end",
                     pt_format_tuple(rank, window_shape).text, pt_format_tuple(rank, coords).text,
                     (int)axis);
    const int64_t limit = shape[axis] < 0 ? INT64_MAX : shape[axis];
    if (window_shape[axis] > limit - coords[axis])
      return PT_FAIL(PT_ERROR_BOUNDS,
                     "window %s at %s sticks out of %s: on axis %d it ends at %llu, past %lld. "
                     "Move it, or use a slice, which is clamped.",
                     pt_format_tuple(rank, window_shape).text, pt_format_tuple(rank, coords).text,
                     pt_format_shape(PT_DTYPE_INVALID, rank, shape).text, (int)axis,
                     (unsigned long long)coords[axis] + (unsigned long long)window_shape[axis],
                     (long long)limit);
  }
  return PT_OK;
}
