/* Crops a camera's BGR frame and normalises it into one slot of a model's batch, in one pass. */
#include <stdio.h>

#include <pytensor/pytensor.h>

enum { HEIGHT = 480, WIDTH = 640, SIDE = 224, SLOT = 2 };

static uint8_t pixels[HEIGHT][WIDTH][3];

static void draw_test_pattern(void) {
  for (int y = 0; y < HEIGHT; y++)
    for (int x = 0; x < WIDTH; x++)
      for (int c = 0; c < 3; c++) pixels[y][x][c] = (uint8_t)(x + 2 * y + 50 * c);
}

static pt_status normalise_into(const pt_tensor *batch) {
  const pt_tensor_spec frame_spec = {.struct_size = sizeof frame_spec,
                                     .dtype = PT_UINT8,
                                     .rank = 3,
                                     .shape = (int64_t[]){HEIGHT, WIDTH, 3},
                                     .layout = "HWC"};
  /* frame[128:352, 208:432, ::-1] */
  const pt_index centre_as_rgb[] = {{PT_INDEX_SLICE, 128, 128 + SIDE, 1},
                                    {PT_INDEX_SLICE, 208, 208 + SIDE, 1},
                                    {PT_INDEX_SLICE, INT64_MAX, INT64_MIN, -1}};
  const pt_copy_options imagenet = {.struct_size = sizeof imagenet,
                                    .scale = (double[]){1.0 / 255},
                                    .scale_count = 1,
                                    .mean = (double[]){0.485, 0.456, 0.406},
                                    .mean_count = 3,
                                    .std = (double[]){0.229, 0.224, 0.225},
                                    .std_count = 3};
  pt_tensor *frame = NULL;
  pt_tensor *crop = NULL;
  pt_tensor *slot = NULL;
  pt_status status = pt_tensor_wrap(&frame_spec, pixels, NULL, true, NULL, &frame);
  if (status == PT_OK) status = pt_tensor_index(frame, 3, centre_as_rgb, &crop);
  if (status == PT_OK)
    status =
        pt_tensor_window(batch, (int64_t[]){1, 3, SIDE, SIDE}, (int64_t[]){SLOT, 0, 0, 0}, &slot);
  if (status == PT_OK) status = pt_tensor_copy(slot, crop, &imagenet);
  pt_tensor_release(slot);
  pt_tensor_release(crop);
  pt_tensor_release(frame);
  return status;
}

int main(void) {
  draw_test_pattern();
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = PT_FLOAT32,
                               .rank = 4,
                               .shape = (int64_t[]){4, 3, SIDE, SIDE},
                               .layout = "NCHW"};
  const pt_tensor_options options = {
      .struct_size = sizeof options, .name = "batch", .zeroed = true};
  pt_tensor *batch = NULL;
  pt_status status = pt_tensor_allocate(&spec, &options, &batch);
  if (status == PT_OK) status = normalise_into(batch);
  if (status == PT_OK) {
    float (*images)[3][SIDE][SIDE] = pt_tensor_data(batch);
    printf("pixel (10, 20): %.4f %.4f %.4f\n", images[SLOT][0][10][20], images[SLOT][1][10][20],
           images[SLOT][2][10][20]);
  }
  pt_tensor_release(batch);

  pt_memory_stats stats = {.struct_size = sizeof stats};
  if (status == PT_OK) status = pt_memory_get_stats(NULL, &stats);
  if (status != PT_OK) {
    fprintf(stderr, "%s: %s\n", pt_status_name(status), pt_error_message());
    return 1;
  }
  printf("peak %lld bytes, %lld in use\n", (long long)stats.peak_bytes_in_use,
         (long long)stats.bytes_in_use);
  return 0;
}
