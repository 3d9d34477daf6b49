#include "tensors.h"

static const int64_t huge = (int64_t)1 << 62;

static int64_t dense_offset(pt_dtype dtype, int32_t rank, const int64_t *shape,
                            const int32_t *minor_to_major, const int64_t *coords) {
  int64_t strides[PT_MAX_RANK];
  int64_t offset;
  CHECK_OK(pt_shape_calc_strides(dtype, rank, shape, minor_to_major, strides));
  CHECK_OK(pt_shape_calc_offset(rank, shape, strides, coords, &offset));
  return offset;
}

static void offsets_match_the_worked_figures(void) {
  CHECK_EQUAL(dense_offset(PT_UINT8, DIMS(10, 20), NULL, I64(3, 5)), 65);
  CHECK_EQUAL(dense_offset(PT_UINT8, DIMS(10, 20), I32(0, 1), I64(3, 5)), 53);
  CHECK_EQUAL(dense_offset(PT_UINT8, DIMS(10, 20, 30), NULL, I64(3, 5, 7)), 1957);
  CHECK_EQUAL(dense_offset(PT_UINT8, DIMS(10, 20, 30), I32(1, 2, 0), I64(3, 5, 7)), 1945);
  CHECK_EQUAL(dense_offset(PT_UINT8, DIMS(10, 20, 30, 40), NULL, I64(3, 5, 7, 9)), 78289);
  CHECK_EQUAL(dense_offset(PT_FLOAT32, DIMS(70000, 70000), NULL, I64(69999, 69999)), 19599999996);
  CHECK_EQUAL(dense_offset(PT_FLOAT32, 0, NULL, NULL, NULL), 0);
}

static void sizes_are_checked(void) {
  int64_t size;
  CHECK_OK(pt_shape_calc_size(PT_FLOAT64, 0, NULL, &size));
  CHECK_EQUAL(size, 8);
  CHECK_OK(pt_shape_calc_size(PT_FLOAT64, DIMS(1, 8, 0, 128), &size));
  CHECK_EQUAL(size, 0);
  CHECK_OK(pt_shape_calc_size(PT_UINT8, DIMS(INT64_MAX), &size));
  CHECK_FAILS(pt_shape_calc_size(PT_INT16, DIMS(huge), &size), PT_ERROR_SHAPE,
              "i16[4611686018427387904] is too large");
  CHECK_FAILS(pt_shape_calc_size(PT_INT8, DIMS(0, huge, 2), &size), PT_ERROR_SHAPE, "overflows");
  CHECK_FAILS(pt_shape_calc_size(PT_INT8, DIMS(2, -3), &size), PT_ERROR_SHAPE, "axis 1 is -3");
  CHECK_FAILS(pt_shape_calc_size((pt_dtype)18, DIMS(2), &size), PT_ERROR_DTYPE, "18 is not");
  CHECK_FAILS(pt_shape_calc_size(PT_INT8, 1, NULL, &size), PT_ERROR_ARGUMENT, "'shape' is NULL");
  CHECK_FAILS(pt_shape_calc_size(PT_INT8, DIMS(1), NULL), PT_ERROR_ARGUMENT, "out_size_bytes");
  CHECK_EQUAL(size, INT64_MAX);
}

static void strides_skip_empty_axes_and_need_a_permutation(void) {
  int64_t strides[3];
  CHECK_OK(pt_shape_calc_strides(PT_FLOAT32, DIMS(2, 0, 3), NULL, strides));
  CHECK(same_numbers(strides, DIMS(12, 12, 4)));
  CHECK_FAILS(pt_shape_calc_strides(PT_INT8, DIMS(2, 3), I32(1, 1), strides), PT_ERROR_SHAPE,
              "minor_to_major (1, 1) must name each axis of i8[2,3] once");
  CHECK_FAILS(pt_shape_calc_strides(PT_INT8, DIMS(2, 3), I32(0, 2), strides), PT_ERROR_SHAPE, "2)");
  CHECK_FAILS(pt_shape_calc_strides(PT_INT8, DIMS(2), I32(-1), strides), PT_ERROR_SHAPE, "(-1,)");
  CHECK_FAILS(pt_shape_calc_strides(PT_INT8, DIMS(2), NULL, NULL), PT_ERROR_ARGUMENT, "NULL");
}

static void offsets_are_checked(void) {
  int64_t offset;
  CHECK_FAILS(pt_shape_calc_offset(DIMS(2, 3), I64(3, 1), I64(1, 3), &offset), PT_ERROR_BOUNDS,
              "on axis 1, 3 is not in [0, 3)");
  CHECK_FAILS(pt_shape_calc_offset(DIMS(2), I64(1), I64(-1), &offset), PT_ERROR_BOUNDS, "-1");
  CHECK_FAILS(pt_shape_calc_offset(DIMS(3), I64(huge), I64(2), &offset), PT_ERROR_SHAPE,
              "overflow");
  CHECK_FAILS(pt_shape_calc_offset(DIMS(2, 2), I64(huge, huge), I64(1, 1), &offset), PT_ERROR_SHAPE,
              "overflow");
  CHECK_FAILS(pt_shape_calc_offset(1, NULL, I64(1), I64(0), &offset), PT_ERROR_ARGUMENT, "shape");
  CHECK_FAILS(pt_shape_calc_offset(DIMS(1), NULL, I64(0), &offset), PT_ERROR_ARGUMENT, "strides");
  CHECK_FAILS(pt_shape_calc_offset(DIMS(1), I64(1), NULL, &offset), PT_ERROR_ARGUMENT, "coords");
  CHECK_FAILS(pt_shape_calc_offset(DIMS(1), I64(1), I64(0), NULL), PT_ERROR_ARGUMENT, "out_");
}

static void extents_cover_negative_strides(void) {
  int64_t begin;
  int64_t end;
  CHECK_OK(pt_shape_calc_extent(PT_FLOAT32, DIMS(3, 5), I64(-20, 4), &begin, &end));
  CHECK(begin == -40 && end == 20);
  CHECK_OK(pt_shape_calc_extent(PT_FLOAT32, DIMS(3, 0), I64(INT64_MIN, 4), &begin, &end));
  CHECK(begin == 0 && end == 0);
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, DIMS(3), I64(huge), &begin, &end), PT_ERROR_SHAPE,
              "overflow");
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, DIMS(2), I64(INT64_MAX), &begin, &end), PT_ERROR_SHAPE,
              "overflow");
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, DIMS(2), I64(INT64_MIN), &begin, &end), PT_ERROR_SHAPE,
              "overflow");
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, DIMS(2, 2), I64(huge, -huge), &begin, &end),
              PT_ERROR_SHAPE, "overflow");
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, DIMS(-1), I64(1), &begin, &end), PT_ERROR_SHAPE, "-1");
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, DIMS(1), NULL, &begin, &end), PT_ERROR_ARGUMENT, "str");
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, 0, NULL, NULL, NULL, &end), PT_ERROR_ARGUMENT, "begin");
  CHECK_FAILS(pt_shape_calc_extent(PT_INT8, 0, NULL, NULL, &begin, NULL), PT_ERROR_ARGUMENT, "end");
}

static void any_window_fits_an_unknown_dimension(void) {
  CHECK_OK(pt_shape_check_window(DIMS(-1, 4), I64(1000, 4), I64(1000, 0)));
  CHECK_FAILS(pt_shape_check_window(DIMS(-1, 4), I64(1, 4), I64(0, 1)), PT_ERROR_BOUNDS,
              "sticks out of [?,4]: on axis 1 it ends at 5, past 4");
  CHECK_FAILS(pt_shape_check_window(DIMS(-1), I64(INT64_MAX), I64(INT64_MAX)), PT_ERROR_BOUNDS,
              "18446744073709551614");
  CHECK_FAILS(pt_shape_check_window(1, NULL, I64(1), I64(0)), PT_ERROR_ARGUMENT, "'shape'");
  CHECK_FAILS(pt_shape_check_window(DIMS(1), NULL, I64(0)), PT_ERROR_ARGUMENT, "'window_shape'");
  CHECK_FAILS(pt_shape_check_window(DIMS(1), I64(1), NULL), PT_ERROR_ARGUMENT, "'coords'");
}

int main(void) {
  RUN(offsets_match_the_worked_figures);
  RUN(sizes_are_checked);
  RUN(strides_skip_empty_axes_and_need_a_permutation);
  RUN(offsets_are_checked);
  RUN(extents_cover_negative_strides);
  RUN(any_window_fits_an_unknown_dimension);
  return 0;
}
