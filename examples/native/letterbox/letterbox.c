/* Letterboxes a camera's NV12 frame into a detector's input, and maps a box back to the frame. */
#include <stdio.h>

#include <pytensor/pytensor.h>

enum { HEIGHT = 720, WIDTH = 1280, SIDE = 416 };

static uint8_t nv12[HEIGHT * 3 / 2][WIDTH];
static float planes[3][SIDE][SIDE];

static void draw_test_pattern(void) {
  for (int y = 0; y < HEIGHT * 3 / 2; y++)
    for (int x = 0; x < WIDTH; x++) nv12[y][x] = (uint8_t)(x + 2 * y);
}

static pt_status letterbox(const pt_tensor *input, const pt_tensor *pixels, double *box) {
  const pt_recipe_spec spec = {.struct_size = sizeof spec,
                               .fit = PT_FIT_LETTERBOX,
                               .filter = PT_FILTER_OPENCV_LINEAR,
                               .pad = {114, 114, 114},
                               .scale = (double[]){1.0 / 255},
                               .scale_count = 1};
  const pt_frame frame = {
      .struct_size = sizeof frame, .planes = {pixels}, .format = PT_PIXELS_NV12};
  pt_recipe *recipe = NULL; /* a real program keeps it for every frame */
  pt_placement place;
  pt_status status = pt_recipe_create(&spec, &recipe);
  if (status == PT_OK) status = pt_recipe_write(recipe, input, &frame, NULL, &place);
  if (status == PT_OK) pt_placement_to_source(&place, box, 2, box);
  pt_recipe_release(recipe);
  return status;
}

int main(void) {
  draw_test_pattern();
  const pt_tensor_spec pixels_spec = {.struct_size = sizeof pixels_spec,
                                      .dtype = PT_UINT8,
                                      .rank = 2,
                                      .shape = (int64_t[]){HEIGHT * 3 / 2, WIDTH}};
  const pt_tensor_spec input_spec = {.struct_size = sizeof input_spec,
                                     .dtype = PT_FLOAT32,
                                     .rank = 3,
                                     .shape = (int64_t[]){3, SIDE, SIDE},
                                     .layout = "CHW"};
  double box[] = {104, 130, 208, 325}; /* what a detector might find in the input */
  pt_tensor *pixels = NULL;
  pt_tensor *input = NULL;
  pt_status status = pt_tensor_wrap(&pixels_spec, nv12, NULL, true, NULL, &pixels);
  if (status == PT_OK) status = pt_tensor_wrap(&input_spec, planes, NULL, false, NULL, &input);
  if (status == PT_OK) status = letterbox(input, pixels, box);
  pt_tensor_release(input);
  pt_tensor_release(pixels);
  if (status != PT_OK) {
    fprintf(stderr, "%s: %s\n", pt_status_name(status), pt_error_message());
    return 1;
  }
  printf("pixel (100, 20): %.4f %.4f %.4f\n", planes[0][100][20], planes[1][100][20],
         planes[2][100][20]);
  printf("box in the frame: %.0f %.0f %.0f %.0f\n", box[0], box[1], box[2], box[3]);
  return 0;
}
