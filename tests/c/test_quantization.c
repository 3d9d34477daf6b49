#include <math.h>

#include "tensors.h"

#define QUANTIZED(axis, ...) (&(pt_quantization){axis, __VA_ARGS__})

static const double scales[] = {0.5, 1.5, 2.5, 3.5};
static const int64_t zero_points[] = {0, -1, 2, 3};
static const pt_quantization along_1 = {1, 4, scales, zero_points};

static const pt_tensor *new_weights(void) {
  return MAKE(allocate, SPEC(PT_INT8, DIMS(2, 4, 6), .layout = "OCW", .quantization = &along_1),
              NULL);
}

/* Whether the tensor has these entries of `along_1`, on this axis. */
static bool has_entries(const pt_tensor *tensor, int32_t axis, int32_t count,
                        const int64_t *entries) {
  const pt_quantization *found = pt_tensor_quantization(tensor);
  bool same = found->axis == axis && found->count == count;
  for (int32_t i = 0; same && i < count; i++)
    same =
        found->scales[i] == scales[entries[i]] && found->zero_points[i] == zero_points[entries[i]];
  return same;
}

static void scales_follow_their_axis(void) {
  const pt_tensor *weights = new_weights();
  CHECK(has_entries(INDEX(weights, AT(1)), 0, DIMS(0, 1, 2, 3)));
  CHECK(has_entries(INDEX(weights, NEW_AXIS, ALL, SLICE(1, 4, 2)), 2, DIMS(1, 3)));
  CHECK(has_entries(INDEX(weights, ALL, REVERSED), 1, DIMS(3, 2, 1, 0)));
  CHECK(has_entries(INDEX(weights, ALL, AT(2)), -1, DIMS(2)));
  CHECK(has_entries(INDEX(weights, ALL, SLICE(0, 0, 1)), 1, 0, NULL));
  const pt_tensor *one = MAKE(window, weights, I64(2, 1, 6), I64(0, 3, 0));
  CHECK(has_entries(one, 1, DIMS(3)));
  CHECK(has_entries(MAKE(transpose, weights, I32(0, 2, 1)), 2, DIMS(0, 1, 2, 3)));
  CHECK(has_entries(MAKE(transpose_to, one, "WO"), -1, DIMS(3)));
  CHECK(!pt_tensor_quantization(MAKE(reinterpret, weights, PT_INT8)));
  CHECK(!pt_tensor_quantization(MAKE(relabel, weights, "OCW", NULL)));
}

static void views_share_unchanged_scales(void) {
  const pt_tensor *weights = new_weights();
  const pt_quantization *own = pt_tensor_quantization(weights);
  CHECK(own->scales != scales);
  CHECK(pt_tensor_quantization(INDEX(weights, REVERSED)) == own);
  CHECK(pt_tensor_quantization(MAKE(relabel, weights, NULL, own)) == own);
}

static void reshape_keeps_the_quantized_axis_whole(void) {
  const pt_tensor *weights = new_weights();
  CHECK(has_entries(MAKE(reshape, weights, DIMS(1, 2, 4, 3, 2)), 2, DIMS(0, 1, 2, 3)));
  CHECK_REFUSED(PT_ERROR_SHAPE, "split or merged", reshape, weights, DIMS(8, 6));
  CHECK_REFUSED(PT_ERROR_SHAPE, "split or merged", reshape, weights, DIMS(4, 2, 6));
  const pt_tensor *empty = INDEX(weights, SLICE(0, 0, 1));
  CHECK_REFUSED(PT_ERROR_SHAPE, "split or merged", reshape, empty, DIMS(0, 4, 5));
  const pt_tensor *one = INDEX(weights, AT(0), SLICE(2, 3, 1));
  const pt_tensor *flat = MAKE(reshape, one, DIMS(6));
  CHECK(has_entries(flat, -1, DIMS(2)));
  CHECK(has_entries(MAKE(reshape, flat, DIMS(2, 3)), -1, DIMS(2)));
}

static const void *zeroed(pt_dtype dtype, int64_t zero_point) {
  const pt_quantization *whole = QUANTIZED(-1, 1, F64(1), I64(zero_point));
  return pt_tensor_data(
      MAKE(allocate, SPEC(dtype, DIMS(7), .quantization = whole), OPTIONS(.zeroed = true)));
}

static void zeroed_memory_holds_the_zero_point(void) {
  CHECK_EQUAL(((const int8_t *)zeroed(PT_INT8, 0))[6], 0);
  CHECK_EQUAL(((const uint8_t *)zeroed(PT_UINT8, 255))[6], 255);
  CHECK_EQUAL(((const int16_t *)zeroed(PT_INT16, -300))[6], -300);
  CHECK_EQUAL(((const uint32_t *)zeroed(PT_UINT32, UINT32_MAX))[6], UINT32_MAX);
  CHECK_EQUAL(((const int64_t *)zeroed(PT_INT64, INT64_MIN))[6], INT64_MIN);
}

static void padding_holds_the_nearest_zero_point(void) {
  const pt_tensor *tensor = MAKE(
      allocate, SPEC(PT_INT16, DIMS(2, 4, 3), .quantization = &along_1),
      OPTIONS(.zeroed = true, .padding = I64(1, 0, 1, 2, 0, 2), .minor_to_major = I32(0, 1, 2)));
  const pt_tensor *block = MAKE(padded, tensor);
  CHECK(has_entries(block, 1, DIMS(0, 0, 1, 2, 3, 3, 3)));
  const int16_t expected[7] = {0, 0, -1, 2, 3, 3, 3};
  const int16_t *stored = pt_tensor_data(block);
  for (int i = 0; i < 3 * 7 * 5; i++) CHECK_EQUAL(stored[i], expected[i / 3 % 7]);

  const pt_tensor *hollow =
      MAKE(allocate, SPEC(PT_INT8, DIMS(0), .quantization = QUANTIZED(0, 0, NULL, NULL)),
           OPTIONS(.zeroed = true, .padding = I64(1, 1)));
  CHECK(pt_tensor_quantization(MAKE(padded, hollow))->scales[1] == 1);
  const pt_tensor *vast = MAKE(allocate, SPEC(PT_INT8, DIMS(0, 4), .quantization = &along_1),
                               OPTIONS(.padding = I64(0, 0, 0, INT64_MAX / 2)));
  CHECK_REFUSED(PT_ERROR_OUT_OF_MEMORY, "address space", padded, vast);
}

#define CHECK_BAD(status, words, dtype, ...)                                                       \
  CHECK_REFUSED(status, words, allocate,                                                           \
                SPEC(dtype, DIMS(4), .quantization = QUANTIZED(__VA_ARGS__)), NULL)

static void bad_quantization_is_refused(void) {
  CHECK_BAD(PT_ERROR_DTYPE, "not 'float32'", PT_FLOAT32, -1, 1, F64(1), I64(0));
  CHECK_BAD(PT_ERROR_DTYPE, "not 'bool'", PT_BOOL, -1, 1, F64(1), I64(0));
  CHECK_BAD(PT_ERROR_SHAPE, "axis 1, which i8[4] does not have", PT_INT8, 1, 1, F64(1), I64(0));
  CHECK_BAD(PT_ERROR_SHAPE, "axis -2", PT_INT8, -2, 1, F64(1), I64(0));
  CHECK_BAD(PT_ERROR_SHAPE, "no axis", PT_INT8, -1, 4, scales, zero_points);
  CHECK_BAD(PT_ERROR_SHAPE, "3 scales, but axis 0 of i8[4] is 4", PT_INT8, 0, 3, scales, I64(0));
  CHECK_BAD(PT_ERROR_ARGUMENT, "scales", PT_INT8, -1, 1, NULL, I64(0));
  CHECK_BAD(PT_ERROR_ARGUMENT, "zero_points", PT_INT8, -1, 1, F64(1), NULL);
  const double unusable[] = {0, -1, 1e-50, 1e39, INFINITY, NAN};
  for (int i = 0; i < 6; i++)
    CHECK_BAD(PT_ERROR_DTYPE, "positive and finite", PT_INT8, -1, 1, &unusable[i], I64(0));
  CHECK_BAD(PT_ERROR_DTYPE, "-128 to 127", PT_INT8, -1, 1, F64(1), I64(128));
  CHECK_BAD(PT_ERROR_DTYPE, "zero point -1", PT_UINT64, -1, 1, F64(1), I64(-1));
}

int main(void) {
  RUN_WITH_TENSORS(scales_follow_their_axis);
  RUN_WITH_TENSORS(views_share_unchanged_scales);
  RUN_WITH_TENSORS(reshape_keeps_the_quantized_axis_whole);
  RUN_WITH_TENSORS(zeroed_memory_holds_the_zero_point);
  RUN_WITH_TENSORS(padding_holds_the_nearest_zero_point);
  RUN_WITH_TENSORS(bad_quantization_is_refused);
  return 0;
}
