/* The copy engine's checks and worked figures, through the public API. */
#include <math.h>

#include "check.h"

static pt_tensor *held[64];
static int held_count;

static pt_tensor *hold(pt_tensor *tensor) {
  return held[held_count++] = tensor;
}

static void release_all(void) {
  while (held_count) pt_tensor_release(held[--held_count]);
}

static pt_tensor *wrap(pt_dtype dtype, void *data, const char *layout, int32_t rank,
                       const int64_t *shape, const int64_t *strides_bytes) {
  const pt_tensor_spec spec = {sizeof spec, dtype, rank, shape, layout, NULL};
  pt_tensor *tensor = NULL;
  CHECK_OK(pt_tensor_wrap(&spec, data, strides_bytes, false, NULL, &tensor));
  return hold(tensor);
}

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define TENSOR(dtype, data, layout, ...)                                                           \
  wrap(dtype, data, layout, (int32_t)(sizeof LIST(__VA_ARGS__) / sizeof(int64_t)),                 \
       LIST(__VA_ARGS__), NULL)
#define VECTOR(dtype, array) TENSOR(dtype, array, NULL, (int64_t)(sizeof array / sizeof *array))
#define OPTIONS(...) (&(pt_copy_options){.struct_size = sizeof(pt_copy_options), __VA_ARGS__})
#define CHECK_HOLDS(array, type, ...)                                                              \
  CHECK(memcmp(array, (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})) == 0)

static pt_tensor *quantized(pt_tensor *tensor, pt_quantization quantization) {
  pt_tensor *view = NULL;
  CHECK_OK(pt_tensor_relabel(tensor, pt_tensor_layout(tensor), &quantization, &view));
  return hold(view);
}

static pt_tensor *with_scale(pt_tensor *tensor, double scale, int64_t zero_point) {
  return quantized(tensor, (pt_quantization){-1, 1, &scale, &zero_point});
}

static void axes_match_by_letter_and_values_follow_the_channels(void) {
  uint8_t pixels[] = {10, 20, 30, 40, 50, 60};
  float planes[6];
  const double mean[] = {1, 2, 3};
  CHECK_OK(pt_tensor_copy(
      TENSOR(PT_FLOAT32, planes, "NCHW", 1, 3, 1, 2), TENSOR(PT_UINT8, pixels, NULL, 1, 2, 3),
      OPTIONS(.src_layout = "HWC", .scale = &(double){0.5}, .scale_count = 1, .mean = mean,
              .mean_count = 3, .std = &(double){2}, .std_count = 1)));
  CHECK_HOLDS(planes, float, 2, 9.5F, 4, 11.5F, 6, 13.5F);
}

static void a_source_without_a_layout_broadcasts(void) {
  int16_t column[] = {1, 2};
  int64_t out[6];
  CHECK_OK(pt_tensor_copy(TENSOR(PT_INT64, out, "HW", 2, 3),
                          TENSOR(PT_INT16, column, NULL, 1, 2, 1), NULL));
  CHECK_HOLDS(out, int64_t, 1, 1, 1, 2, 2, 2);
}

static void floats_round_half_to_even_and_saturate(void) {
  double in[] = {0.5, 1.5, 2.5, -1, 300, NAN, 2.5000000001};
  uint8_t out[7];
  CHECK_OK(pt_tensor_copy(VECTOR(PT_UINT8, out), VECTOR(PT_FLOAT64, in), NULL));
  CHECK_HOLDS(out, uint8_t, 0, 2, 2, 0, 255, 0, 3);
}

static void narrow_floats_are_rounded_only_once(void) {
  double in[] = {1 + 0x1p-11 + 0x1p-40, 1 + 0x1p-11, 65520, 0x1p-25 + 0x1p-70};
  uint16_t out[4];
  CHECK_OK(pt_tensor_copy(VECTOR(PT_FLOAT16, out), VECTOR(PT_FLOAT64, in), NULL));
  CHECK_HOLDS(out, uint16_t, 0x3C01, 0x3C00, 0x7C00, 0x0001);
}

static void quantized_tensors_hold_real_values(void) {
  float real[] = {-100, -0.8F, 0.3F, 100};
  int8_t stored[4];
  pt_tensor *tensor = with_scale(VECTOR(PT_INT8, stored), 0.5, -3);
  CHECK_OK(pt_tensor_copy(tensor, VECTOR(PT_FLOAT32, real), NULL));
  CHECK_HOLDS(stored, int8_t, -128, -5, -2, 127);
  CHECK_OK(pt_tensor_copy(VECTOR(PT_FLOAT32, real), tensor, NULL));
  CHECK_HOLDS(real, float, -62.5F, -1, 0.5F, 65);
}

static void equal_quantization_copies_the_bits(void) {
  int32_t in[] = {16777217, INT32_MIN + 1};
  int32_t out[2];
  CHECK_OK(pt_tensor_copy(with_scale(VECTOR(PT_INT32, out), 0.1, 0),
                          with_scale(VECTOR(PT_INT32, in), (float)0.1, 0), NULL));
  CHECK_HOLDS(out, int32_t, 16777217, INT32_MIN + 1);
}

static void a_fill_is_a_real_value_for_each_scale(void) {
  int8_t stored[4];
  const pt_quantization rows = {0, 2, (const double[]){0.5, 2}, LIST(1, -1)};
  pt_tensor *plain = TENSOR(PT_INT8, stored, NULL, 2, 2);
  CHECK_OK(pt_tensor_fill(quantized(plain, rows), PT_INT64, &(int64_t){4}));
  CHECK_HOLDS(stored, int8_t, 9, 9, 1, 1);
  CHECK_OK(pt_tensor_fill(with_scale(plain, 0.25, 0), PT_INT64, &(int64_t){4}));
  CHECK_HOLDS(stored, int8_t, 16, 16, 16, 16);
}

static void the_mean_shifts_only_the_real_part(void) {
  float in[] = {1, 2};
  double out[2];
  pt_tensor *dst = TENSOR(PT_COMPLEX128, out, NULL, 1);
  CHECK_OK(pt_tensor_copy(
      dst, TENSOR(PT_COMPLEX64, in, NULL, 1),
      OPTIONS(.scale = &(double){3}, .scale_count = 1, .mean = &(double){1}, .mean_count = 1)));
  CHECK_HOLDS(out, double, 2, 6);
  CHECK_OK(pt_tensor_fill(dst, PT_UINT8, &(uint8_t){7}));
  CHECK_HOLDS(out, double, 7, 0);
}

static void an_overlapping_source_is_read_first(void) {
  int32_t values[] = {1, 2, 3, 4};
  pt_tensor *reversed = wrap(PT_INT32, values + 3, NULL, 1, LIST(4), LIST(-4));
  CHECK_OK(pt_tensor_copy(VECTOR(PT_INT32, values), reversed, NULL));
  CHECK_HOLDS(values, int32_t, 4, 3, 2, 1);

  pt_memory_trim();
  pt_memory_set_limit(0);
  CHECK_EQUAL(pt_tensor_copy(VECTOR(PT_INT32, values), reversed, NULL), PT_ERROR_OUT_OF_MEMORY);
  CHECK_OK(pt_tensor_copy(reversed, reversed, NULL));
  pt_memory_set_limit(-1);
  CHECK_HOLDS(values, int32_t, 4, 3, 2, 1);
}

static void mismatched_axes_are_refused_with_both_sides(void) {
  uint8_t in[24] = {0};
  float out[24] = {5};
  pt_tensor *chw = TENSOR(PT_FLOAT32, out, "CHW", 3, 2, 2);
  pt_tensor *plain = TENSOR(PT_UINT8, in, NULL, 2, 2, 3);
  CHECK_FAILS(pt_tensor_copy(chw, plain, NULL), PT_ERROR_SHAPE,
              "cannot copy u8[2,2,3] into f32[3,2,2] CHW: axis 2 of the source is 3");
  CHECK_FAILS(pt_tensor_copy(chw, TENSOR(PT_UINT8, in, "HWC", 2, 2, 4), NULL), PT_ERROR_SHAPE,
              "axis 'C' is 4 in the source and 3 in the destination");
  CHECK_FAILS(pt_tensor_copy(chw, TENSOR(PT_UINT8, in, "NHWC", 2, 2, 2, 3), NULL), PT_ERROR_SHAPE,
              "only the source has axis 'N'");
  CHECK_FAILS(pt_tensor_copy(chw, TENSOR(PT_UINT8, in, "HW", 2, 2), NULL), PT_ERROR_SHAPE,
              "only the destination has axis 'C'");
  CHECK_FAILS(pt_tensor_copy(chw, plain, OPTIONS(.src_layout = "HW")), PT_ERROR_SHAPE, "'HW'");
  CHECK_FAILS(pt_tensor_copy(chw, plain, OPTIONS(.src_layout = "HHC")), PT_ERROR_SHAPE, "HHC");
  CHECK_FAILS(
      pt_tensor_copy(TENSOR(PT_FLOAT32, out, NULL, 2, 2, 3), plain, OPTIONS(.src_layout = "HWC")),
      PT_ERROR_SHAPE, "the destination has no layout");
  CHECK(out[0] == 5);
}

static void meaningless_values_are_refused(void) {
  uint8_t in[3] = {0};
  float out[6] = {5};
  pt_tensor *src = VECTOR(PT_UINT8, in);
  pt_tensor *dst = TENSOR(PT_FLOAT32, out, "C", 3);
  const double values[] = {1, 0, NAN};
  CHECK_FAILS(pt_tensor_copy(dst, src, OPTIONS(.mean = values, .mean_count = 2)), PT_ERROR_SHAPE,
              "'mean' has 2 values, but axis 'C' is 3");
  CHECK_FAILS(pt_tensor_copy(TENSOR(PT_FLOAT32, out, NULL, 3), src,
                             OPTIONS(.mean = values, .mean_count = 2)),
              PT_ERROR_SHAPE, "no axis 'C'");
  CHECK_FAILS(pt_tensor_copy(dst, src, OPTIONS(.std = values + 1, .std_count = 1)),
              PT_ERROR_ARGUMENT, "'std' has a 0");
  CHECK_FAILS(pt_tensor_copy(dst, src, OPTIONS(.scale = values, .scale_count = 3)),
              PT_ERROR_ARGUMENT, "'scale' must be finite");
  CHECK_FAILS(pt_tensor_copy(dst, src, OPTIONS(.scale_count = 1)), PT_ERROR_ARGUMENT, "'scale'");
  CHECK_FAILS(pt_tensor_copy(dst, NULL, NULL), PT_ERROR_ARGUMENT, "'src'");
  CHECK_FAILS(pt_tensor_fill(dst, PT_DTYPE_INVALID, values), PT_ERROR_DTYPE, "no dtype");
  CHECK_FAILS(pt_copy_set_thread_count(-1), PT_ERROR_ARGUMENT, "-1");
  CHECK(out[0] == 5);
}

static void lossy_or_forbidden_writes_are_refused(void) {
  uint8_t in[3] = {0};
  int8_t stored[3];
  float pairs[6] = {0};
  pt_tensor *src = VECTOR(PT_UINT8, in);
  CHECK_FAILS(pt_tensor_copy(with_scale(VECTOR(PT_INT8, stored), 0.5, 0), src, NULL),
              PT_ERROR_DTYPE, "dst.view(\"int8\")");
  CHECK_FAILS(pt_tensor_copy(src, TENSOR(PT_COMPLEX64, pairs, NULL, 3), NULL), PT_ERROR_DTYPE,
              "imaginary");
  CHECK_FAILS(pt_tensor_fill(src, PT_COMPLEX64, pairs), PT_ERROR_DTYPE, "imaginary");

  pt_tensor *other = NULL;
  CHECK_OK(pt_tensor_as_read_only(src, &other));
  CHECK_FAILS(pt_tensor_copy(hold(other), src, NULL), PT_ERROR_READ_ONLY, "read-only");
  const pt_tensor_spec spec = {sizeof spec, PT_UINT8, 1, LIST(3), NULL, NULL};
  const pt_wrap_options on_gpu = {.struct_size = sizeof on_gpu, .device = {PT_DEVICE_CUDA, 0}};
  CHECK_OK(pt_tensor_wrap(&spec, stored, NULL, false, &on_gpu, &other));
  CHECK_FAILS(pt_tensor_copy(src, hold(other), NULL), PT_ERROR_TARGET, "the source is on 'cuda");
}

static void resolving_gives_the_source_along_the_destinations_axes(void) {
  int8_t in[6];
  float out[12];
  const double three[] = {1, 2, 3};
  pt_tensor *src =
      quantized(TENSOR(PT_INT8, in, "HWC", 1, 2, 3), (pt_quantization){2, 3, three, LIST(0, 0, 0)});
  int32_t channel_axis = 0;
  pt_tensor *view = NULL;
  CHECK_OK(pt_copy_resolve(TENSOR(PT_FLOAT32, out, "NCHW", 1, 3, 2, 2), src,
                           OPTIONS(.std = three, .std_count = 3), &channel_axis, &view));
  CHECK_EQUAL(channel_axis, 1);
  CHECK_HOLDS(pt_tensor_shape(hold(view)), int64_t, 1, 3, 2, 2);
  CHECK_HOLDS(pt_tensor_strides_bytes(view) + 1, int64_t, 1, 0, 3);
  CHECK_EQUAL(pt_tensor_quantization(view)->axis, 1);
}

static void a_copy_of_nothing_is_still_checked(void) {
  float one[] = {1};
  pt_tensor *empty = TENSOR(PT_FLOAT32, NULL, NULL, 0, 3);
  CHECK_OK(pt_tensor_copy(empty, VECTOR(PT_FLOAT32, one), NULL));
  CHECK_OK(pt_tensor_fill(empty, PT_FLOAT32, one));
  CHECK_EQUAL(pt_tensor_copy(empty, TENSOR(PT_FLOAT32, NULL, NULL, 0, 2), NULL), PT_ERROR_SHAPE);
}

int main(void) {
  RUN(axes_match_by_letter_and_values_follow_the_channels);
  RUN(a_source_without_a_layout_broadcasts);
  RUN(floats_round_half_to_even_and_saturate);
  RUN(narrow_floats_are_rounded_only_once);
  RUN(quantized_tensors_hold_real_values);
  RUN(equal_quantization_copies_the_bits);
  RUN(a_fill_is_a_real_value_for_each_scale);
  RUN(the_mean_shifts_only_the_real_part);
  RUN(an_overlapping_source_is_read_first);
  RUN(mismatched_axes_are_refused_with_both_sides);
  RUN(meaningless_values_are_refused);
  RUN(lossy_or_forbidden_writes_are_refused);
  RUN(resolving_gives_the_source_along_the_destinations_axes);
  RUN(a_copy_of_nothing_is_still_checked);
  release_all();
  return 0;
}
