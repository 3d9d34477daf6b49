/* The image stage's C API: worked figures, batches, threads and refusals. The Python tests compare
 * its filters with their libraries. */
#include <math.h>
#include <stddef.h>

#include "copy_fixtures.h"
#include "tensors.h"

#define RECIPE(...) (&(pt_recipe_spec){.struct_size = sizeof(pt_recipe_spec), __VA_ARGS__})
#define FRAME(...) (&(pt_frame){.struct_size = sizeof(pt_frame), __VA_ARGS__})
#define BYTES(data, ...) MAKE(wrap, SPEC(PT_UINT8, DIMS(__VA_ARGS__)), data, NULL, true, NULL)

static pt_recipe *created(const pt_recipe_spec *spec) {
  pt_recipe *recipe = NULL;
  CHECK_OK(pt_recipe_create(spec, &recipe));
  return recipe;
}

static void a_letterbox_is_padded_normalised_and_placed(void) {
  uint8_t pixels[] = {0, 20, 100, 200, 40, 60, 100, 0};
  pt_recipe *recipe = created(RECIPE(.fit = PT_FIT_LETTERBOX, .filter = PT_FILTER_PILLOW_BOX,
                                     .channels = PT_CHANNELS_GREY, .pad = {8}, .scale = F64(0.5),
                                     .scale_count = 1));
  const pt_tensor *dst = MAKE(allocate, SPEC(PT_FLOAT32, DIMS(4, 2), .layout = "HW"), NULL);
  pt_placement place;
  CHECK_OK(pt_recipe_write(recipe, dst, FRAME(.planes = {BYTES(pixels, 2, 4)}), NULL, &place));
  const float expected[] = {4, 4, 15, 50, 4, 4, 4, 4};
  for (int i = 0; i < 8; i++) CHECK(((const float *)pt_tensor_data(dst))[i] == expected[i]);
  CHECK(place.top == 1 && place.left == 0 && place.height == 1 && place.width == 2);

  double corner[] = {2, 2};
  pt_placement_to_source(&place, corner, 1, corner);
  CHECK(corner[0] == 4 && corner[1] == 2);
  pt_placement_to_input(&place, corner, 1, corner);
  CHECK(corner[0] == 2 && corner[1] == 2);
  pt_recipe_retain(recipe);
  pt_recipe_release(recipe);
  pt_recipe_release(recipe);
}

static void red_in_yuv_is_red(void) {
  uint8_t nv12[] = {81, 81, 81, 81, 90, 240};
  const pt_frame *frame = FRAME(.planes = {BYTES(nv12, 3, 2)}, .format = PT_PIXELS_NV12);
  pt_recipe *recipe = created(RECIPE(.height = 5, .channels = PT_CHANNELS_BGR));
  int64_t size[2];
  CHECK_OK(pt_frame_calc_size(frame, &size[0], &size[1]));
  CHECK(size[0] == 2 && size[1] == 2);
  CHECK_OK(pt_recipe_calc_size(recipe, frame, NULL, &size[0], &size[1]));
  CHECK(size[0] == 5 && size[1] == 5);
  const pt_tensor *dst = MAKE(allocate, SPEC(PT_UINT8, DIMS(5, 5, 3), .layout = "HWC"), NULL);
  CHECK_OK(pt_recipe_write(recipe, dst, frame, NULL, NULL));
  CHECK(!memcmp(pt_tensor_data(dst), (uint8_t[]){0, 0, 254}, 3));
  pt_recipe_release(recipe);
}

static void a_frame_and_a_view_on_their_sides_are_read_upright(void) {
  uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
  const pt_frame *frames[] = {FRAME(.planes = {BYTES(pixels, 2, 3)}, .orientation = 6),
                              FRAME(.planes = {MAKE(wrap, SPEC(PT_UINT8, DIMS(3, 2)), pixels + 3,
                                                    I64(1, -3), true, NULL)})};
  pt_recipe *recipe = created(RECIPE(.channels = PT_CHANNELS_GREY));
  for (int i = 0; i < 2; i++) {
    int64_t size[2];
    CHECK_OK(pt_recipe_calc_size(recipe, frames[i], NULL, &size[0], &size[1]));
    CHECK(size[0] == 3 && size[1] == 2);
    const pt_tensor *dst = MAKE(allocate, SPEC(PT_UINT8, DIMS(3, 2), .layout = "HW"), NULL);
    CHECK_OK(pt_recipe_write(recipe, dst, frames[i], NULL, NULL));
    CHECK(!memcmp(pt_tensor_data(dst), (uint8_t[]){4, 1, 5, 2, 6, 3}, 6));
    CHECK_FAILS(pt_recipe_write(recipe, dst, FRAME(.planes = {dst}, .orientation = 90), NULL, NULL),
                PT_ERROR_ARGUMENT, "orientation is 90");
  }
  pt_recipe_release(recipe);
}

static void a_frame_that_is_declared_without_an_orientation_has_none(void) {
  uint8_t pixels[6] = {0};
  pt_frame frame;
  memset(&frame, 6, sizeof frame); /* its padding too */
  frame.struct_size = offsetof(pt_frame, orientation);
  frame.planes[0] = BYTES(pixels, 2, 3);
  frame.planes[1] = frame.planes[2] = NULL;
  frame.format = PT_PIXELS_GREY;
  frame.matrix = PT_YUV_BT601;
  frame.range = PT_YUV_LIMITED;
  int64_t size[2];
  CHECK_OK(pt_frame_calc_size(&frame, &size[0], &size[1]));
  CHECK(size[0] == 2 && size[1] == 3);
}

/* Writes one pixel of four bytes, and checks the three that it becomes. */
static pt_status write_pixel(const pt_recipe_spec *spec, pt_pixel_format format, uint8_t alpha,
                             const uint8_t *expected) {
  uint8_t pixel[] = {10, 20, 30, alpha};
  const pt_tensor *dst =
      MAKE(allocate, SPEC(PT_UINT8, DIMS(1, 1, 3), .layout = "HWC"), OPTIONS(.zeroed = true));
  pt_recipe *recipe = created(spec);
  const pt_status status = pt_recipe_write(
      recipe, dst, FRAME(.planes = {BYTES(pixel, 1, 1, 4)}, .format = format), NULL, NULL);
  CHECK(!memcmp(pt_tensor_data(dst), expected, 3));
  pt_recipe_release(recipe);
  return status;
}

static void alpha_is_laid_over_the_background(void) {
  const pt_recipe_spec *blue =
      RECIPE(.background = PT_BACKGROUND_COLOUR, .background_colour = {0, 0, 200});
  const pt_recipe_spec *none = RECIPE(.background = PT_BACKGROUND_NONE);
  CHECK_OK(write_pixel(NULL, PT_PIXELS_BY_CHANNELS, 51, (uint8_t[]){206, 208, 210}));
  CHECK_OK(write_pixel(blue, PT_PIXELS_BY_CHANNELS, 51, (uint8_t[]){2, 4, 166}));
  CHECK_OK(write_pixel(blue, PT_PIXELS_WITH_ALPHA, 0, (uint8_t[]){0, 0, 200}));
  CHECK_OK(write_pixel(blue, PT_PIXELS_RGBA, 0, (uint8_t[]){10, 20, 30}));
  CHECK_OK(write_pixel(none, PT_PIXELS_BY_CHANNELS, 0, (uint8_t[]){10, 20, 30}));
  CHECK_FAILS(write_pixel(NULL, PT_PIXELS_BY_CHANNELS, 0, (uint8_t[3]){0}), PT_ERROR_ARGUMENT,
              "alpha is 0 everywhere");

  uint8_t pixel[3] = {0};
  int64_t size[2];
  const pt_frame *opaque = FRAME(.planes = {BYTES(pixel, 1, 1, 3)}, .format = PT_PIXELS_WITH_ALPHA);
  CHECK_FAILS(pt_frame_calc_size(opaque, &size[0], &size[1]), PT_ERROR_SHAPE, "2 or 4");
  pt_recipe *recipe = NULL;
  CHECK_FAILS(pt_recipe_create(RECIPE(.background = (pt_background)3), &recipe), PT_ERROR_ARGUMENT,
              "background (3)");
  CHECK_FAILS(pt_recipe_create(RECIPE(.background_colour = {0, 9}), &recipe), PT_ERROR_ARGUMENT,
              "PT_BACKGROUND_COLOUR");
}

static void an_unscaled_recipe_is_refused_where_it_does_not_fit(void) {
  uint8_t pixels[] = {0, 100, 255};
  const pt_frame *frame = FRAME(.planes = {BYTES(pixels, 1, 3)});
  const pt_quantization unit = {-1, 1, F64(1.0 / 255), I64(-128)};
  const pt_tensor *dst =
      MAKE(allocate, SPEC(PT_INT8, DIMS(1, 3), .layout = "HW", .quantization = &unit), NULL);
  pt_recipe *scaled =
      created(RECIPE(.channels = PT_CHANNELS_GREY, .scale = F64(1.0 / 255), .scale_count = 1));
  CHECK_OK(pt_recipe_check_destination(scaled, dst, false));
  CHECK_OK(pt_recipe_write(scaled, dst, frame, NULL, NULL));
  pt_recipe *unscaled = created(RECIPE(.channels = PT_CHANNELS_GREY));
  CHECK_FAILS(pt_recipe_check_destination(unscaled, dst, false), PT_ERROR_DTYPE, "holds 0 to 1,");
  CHECK_FAILS(pt_recipe_write(unscaled, dst, frame, NULL, NULL), PT_ERROR_DTYPE, "0 to 255");
  CHECK(!memcmp(pt_tensor_data(dst), (int8_t[]){-128, -28, 127}, 3));
  pt_recipe_release(scaled);
  pt_recipe_release(unscaled);
}

static void threads_give_the_same_batch(void) {
  const pt_tensor *picture = MAKE(allocate, SPEC(PT_UINT8, DIMS(600, 800, 3)), NULL);
  fill_randomly(pt_tensor_data(picture), (size_t)pt_tensor_size_bytes(picture), PT_UINT64);
  const pt_frame *frame = FRAME(.planes = {picture});
  const pt_frame *turned = FRAME(.planes = {picture}, .orientation = 8);
  const pt_frame *frames[] = {frame, frame, frame, turned, turned};
  const pt_region regions[] = {{PT_REGION_WHOLE, {0}},
                               {PT_REGION_BOX, {-5, 100, 700, 500}},
                               {PT_REGION_QUADRILATERAL, {9, 9, 790, 60, 700, 620, 0, 500}},
                               {PT_REGION_WHOLE, {0}},
                               {PT_REGION_BOX, {9, 9, 50, 70}}};
  pt_recipe *recipe = created(RECIPE(.fit = PT_FIT_LETTERBOX, .pad = {1, 2, 3}));
  const pt_tensor *batches[2];
  for (int i = 0; i < 2; i++) {
    batches[i] = MAKE(allocate, SPEC(PT_UINT8, DIMS(6, 3, 101, 99), .layout = "NCHW"),
                      OPTIONS(.zeroed = true));
    CHECK_OK(pt_copy_set_thread_count(i ? 4 : 1));
    CHECK_OK(pt_recipe_write_batch(recipe, batches[i], frames, regions, 5, NULL));
  }
  const size_t size_bytes = (size_t)pt_tensor_size_bytes(batches[0]);
  const uint8_t *bytes = pt_tensor_data(batches[0]);
  CHECK(!memcmp(bytes, pt_tensor_data(batches[1]), size_bytes));
  CHECK(bytes[0] == 1 && bytes[size_bytes - 1] == 0);
  pt_recipe_release(recipe);
}

static void bad_arguments_are_refused_and_write_nothing(void) {
  pt_recipe *recipe = NULL;
  CHECK_FAILS(pt_recipe_create(RECIPE(.filter = (pt_filter)15), &recipe), PT_ERROR_ARGUMENT, "15");
  CHECK_FAILS(pt_recipe_create(RECIPE(.width = -1), &recipe), PT_ERROR_SHAPE, "width");
  CHECK_FAILS(pt_recipe_create(RECIPE(.mean_count = 1), &recipe), PT_ERROR_ARGUMENT, "'mean'");
  CHECK(recipe == NULL);

  uint8_t pixels[] = {1, 2, 3, 4};
  const pt_tensor *plane = BYTES(pixels, 2, 2);
  const pt_frame *frames[] = {FRAME(.planes = {plane}), NULL};
  const pt_tensor *dst =
      MAKE(allocate, SPEC(PT_UINT8, DIMS(2, 3, 1, 1), .layout = "NCHW"), OPTIONS(.zeroed = true));
  const pt_tensor *entry = INDEX(dst, AT(0));
  recipe = created(RECIPE(.fit = PT_FIT_STRETCH));
  CHECK_FAILS(pt_recipe_write_batch(recipe, dst, frames, NULL, 2, NULL), PT_ERROR_ARGUMENT,
              "entry 1");
  CHECK_FAILS(pt_recipe_write_batch(recipe, dst, frames, NULL, -1, NULL), PT_ERROR_SHAPE, "-1");
  CHECK_FAILS(pt_recipe_write(recipe, entry, FRAME(.planes = {NULL, plane}), NULL, NULL),
              PT_ERROR_ARGUMENT, "plane 0 is NULL");
  CHECK_FAILS(pt_recipe_write(recipe, entry, frames[0], &(pt_region){PT_REGION_BOX, {NAN}}, NULL),
              PT_ERROR_ARGUMENT, "finite");
  CHECK_FAILS(pt_recipe_write(recipe, entry, &(pt_frame){0}, NULL, NULL), PT_ERROR_ARGUMENT,
              "struct_size");
  CHECK(!memcmp(pt_tensor_data(dst), (uint8_t[6]){0}, 6));
  pt_recipe_release(recipe);
}

static void a_size_rule_sizes_the_input_and_pads_with_zeros(void) {
  uint8_t pixels[] = {10, 10};
  const pt_frame *frame = FRAME(.planes = {BYTES(pixels, 1, 2)});
  pt_recipe *recipe = created(RECIPE(.size_rule = PT_SIZE_SAM, .long_side = 3, .fit = PT_FIT_PAD,
                                     .channels = PT_CHANNELS_GREY, .zero_padding = true,
                                     .mean = F64(4), .mean_count = 1));
  int64_t size[2];
  CHECK_OK(pt_recipe_calc_size(recipe, frame, NULL, &size[0], &size[1]));
  CHECK(size[0] == 2 && size[1] == 3);
  const pt_tensor *dst = MAKE(allocate, SPEC(PT_INT16, DIMS(3, 4), .layout = "HW"), NULL);
  CHECK_OK(pt_recipe_write(recipe, dst, frame, NULL, NULL));
  CHECK(!memcmp(pt_tensor_data(dst), (int16_t[12]){6, 6, 6, 0, 6, 6, 6}, sizeof(int16_t[12])));
  pt_placement place;
  CHECK_FAILS(pt_recipe_calc_placement(recipe, frame, NULL, 1, 4, &place), PT_ERROR_SHAPE,
              "at least 3 wide and 2 high");
  CHECK_FAILS(pt_recipe_calc_placement(recipe, frame, NULL, 0, 4, &place), PT_ERROR_SHAPE, "limit");
  pt_recipe_release(recipe);
  CHECK_FAILS(pt_recipe_create(RECIPE(.size_rule = (pt_size_rule)99), &recipe), PT_ERROR_ARGUMENT,
              "size_rule (99)");
}

/* Of the three stored pixels, the last stands for one of the picture's, and the others for two. */
static void a_reduced_frame_stands_for_the_whole_picture(void) {
  uint8_t pixels[] = {10, 20, 30};
  const pt_tensor *plane = BYTES(pixels, 1, 3);
  pt_recipe *recipe =
      created(RECIPE(.filter = PT_FILTER_PILLOW_NEAREST, .channels = PT_CHANNELS_GREY));
  for (int orientation = 1; orientation <= 8; orientation++) {
    const int64_t height = orientation < 5 ? 1 : 5;
    const int64_t width = 6 - height;
    const pt_frame *frame = FRAME(.planes = {plane}, .orientation = orientation,
                                  .whole_height = height, .whole_width = width);
    const pt_tensor *dst =
        MAKE(allocate, SPEC(PT_UINT8, DIMS(height, width), .layout = "HW"), NULL);
    pt_placement place;
    CHECK_OK(pt_recipe_write(recipe, dst, frame, NULL, &place));
    CHECK(place.to_source[0] == 1 && place.to_source[4] == 1);
    const bool is_reversed = orientation == 2 || orientation == 3 || orientation >= 7;
    const uint8_t expected[2][5] = {{10, 10, 20, 20, 30}, {30, 20, 20, 10, 10}};
    CHECK(!memcmp(pt_tensor_data(dst), expected[is_reversed], 5));
  }
  int64_t size[2];
  CHECK_FAILS(pt_frame_calc_size(FRAME(.planes = {plane}, .whole_height = 1, .whole_width = 7),
                                 size, size + 1),
              PT_ERROR_SHAPE, "power of two");
  pt_recipe_release(recipe);
}

static void a_turned_view_may_be_written_over_itself(void) {
  uint8_t pixels[] = {1, 2, 3, 4, 5, 6};
  const pt_tensor *turned =
      MAKE(wrap, SPEC(PT_UINT8, DIMS(3, 2)), pixels + 3, I64(1, -3), true, NULL);
  const pt_tensor *dst =
      MAKE(wrap, SPEC(PT_UINT8, DIMS(3, 2), .layout = "HW"), pixels, NULL, false, NULL);
  pt_recipe *recipe = created(RECIPE(.channels = PT_CHANNELS_GREY));
  CHECK_OK(pt_recipe_write(recipe, dst, FRAME(.planes = {turned}), NULL, NULL));
  CHECK(!memcmp(pixels, (uint8_t[]){4, 1, 5, 2, 6, 3}, 6));
  pt_recipe_release(recipe);
}

static void a_map_comes_back_at_the_pictures_size(void) {
  uint8_t pixels[5] = {0};
  pt_recipe *recipe = created(NULL);
  pt_placement place;
  CHECK_OK(pt_recipe_calc_placement(recipe, FRAME(.planes = {BYTES(pixels, 1, 5)}),
                                    &(pt_region){PT_REGION_BOX, {0, 0, 4, 1}}, 8, 8, &place));
  pt_recipe_release(recipe);
  float scores[] = {0, 8, 5, 5};
  const pt_tensor *map = MAKE(wrap, SPEC(PT_FLOAT32, DIMS(2, 1, 2)), scores, NULL, true, NULL);
  const pt_tensor *values = MAKE(allocate, SPEC(PT_FLOAT32, DIMS(2, 1, 5)), NULL);
  CHECK_OK(pt_placement_map_to_source(&place, 8, 8, map, false, values));
  const float expected[] = {0, 2, 6, 8, 0, 5, 5, 5, 5, 0};
  for (int i = 0; i < 10; i++) CHECK(((const float *)pt_tensor_data(values))[i] == expected[i]);
  const pt_tensor *labels = MAKE(allocate, SPEC(PT_UINT8, DIMS(1, 5)), NULL);
  CHECK_OK(pt_placement_map_to_source(&place, 8, 8, map, true, labels));
  CHECK(!memcmp(pt_tensor_data(labels), (uint8_t[]){1, 1, 0, 0, 255}, 5));
  CHECK_FAILS(pt_placement_map_to_source(&place, 8, 8, map, false, labels), PT_ERROR_SHAPE, "axes");
}

int main(void) {
  RUN_WITH_TENSORS(a_letterbox_is_padded_normalised_and_placed);
  RUN_WITH_TENSORS(red_in_yuv_is_red);
  RUN_WITH_TENSORS(a_frame_and_a_view_on_their_sides_are_read_upright);
  RUN_WITH_TENSORS(a_frame_that_is_declared_without_an_orientation_has_none);
  RUN_WITH_TENSORS(alpha_is_laid_over_the_background);
  RUN_WITH_TENSORS(an_unscaled_recipe_is_refused_where_it_does_not_fit);
  RUN_WITH_TENSORS(a_size_rule_sizes_the_input_and_pads_with_zeros);
  RUN_WITH_TENSORS(a_reduced_frame_stands_for_the_whole_picture);
  RUN_WITH_TENSORS(a_turned_view_may_be_written_over_itself);
  RUN_WITH_TENSORS(a_map_comes_back_at_the_pictures_size);
  RUN_WITH_TENSORS(threads_give_the_same_batch);
  RUN_WITH_TENSORS(bad_arguments_are_refused_and_write_nothing);
}
