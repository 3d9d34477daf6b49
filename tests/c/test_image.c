/* The image stage's C API: worked figures, batches, threads and refusals. The Python tests compare
 * its filters with their libraries. */
#include <math.h>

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

static void threads_give_the_same_batch(void) {
  const pt_tensor *picture = MAKE(allocate, SPEC(PT_UINT8, DIMS(600, 800, 3)), NULL);
  fill_randomly(pt_tensor_data(picture), (size_t)pt_tensor_size_bytes(picture), PT_UINT64);
  const pt_frame *frame = FRAME(.planes = {picture});
  const pt_frame *frames[] = {frame, frame, frame};
  const pt_region regions[] = {{PT_REGION_WHOLE, {0}},
                               {PT_REGION_BOX, {-5, 100, 700, 500}},
                               {PT_REGION_QUADRILATERAL, {9, 9, 790, 60, 700, 620, 0, 500}}};
  pt_recipe *recipe = created(RECIPE(.fit = PT_FIT_LETTERBOX, .pad = {1, 2, 3}));
  const pt_tensor *batches[2];
  for (int i = 0; i < 2; i++) {
    batches[i] = MAKE(allocate, SPEC(PT_UINT8, DIMS(4, 3, 101, 99), .layout = "NCHW"),
                      OPTIONS(.zeroed = true));
    CHECK_OK(pt_copy_set_thread_count(i ? 4 : 1));
    CHECK_OK(pt_recipe_write_batch(recipe, batches[i], frames, regions, 3, NULL));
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

int main(void) {
  RUN_WITH_TENSORS(a_letterbox_is_padded_normalised_and_placed);
  RUN_WITH_TENSORS(red_in_yuv_is_red);
  RUN_WITH_TENSORS(threads_give_the_same_batch);
  RUN_WITH_TENSORS(bad_arguments_are_refused_and_write_nothing);
}
