/* Random recipes, frames and regions. Every kernel set gives the scalar one's bytes, and none
 * touches the guard pages that the frame and the destination lie against. A turned frame gives the
 * bytes of its upright copy. */
#include <math.h>

#include "copy_fixtures.h"
#include "image_kernel_sets.h"
#include "tensors.h"

enum { CASE_COUNT = 875, MAX_SIDE = 260, ROOM_BYTES = 5 << 16 };

static fenced rooms[4]; /* for three planes and the destination */

static int64_t random_side(void) {
  return 1 + random_below(random_below(3) ? 40 : MAX_SIDE);
}

/* HWC bytes against a guard, with rows that run either way, and now and then columns too. */
static const pt_tensor *place_plane(int room, int64_t height, int64_t width, int64_t channels) {
  /* Three channels may be of four-byte pixels, of which the last is cut short. */
  const int64_t pixel_bytes = channels + (channels == 3 && random_below(4) == 0);
  const int64_t row_bytes = width * pixel_bytes + random_below(2) * random_below(9);
  const int64_t size_bytes = (height - 1) * row_bytes + (width - 1) * pixel_bytes + channels;
  CHECK(size_bytes <= ROOM_BYTES);
  char *data = fenced_place(rooms[room], (size_t)size_bytes, random_below(4));
  const pt_tensor *plane =
      MAKE(wrap, SPEC(PT_UINT8, DIMS(height, width, channels), .layout = "HWC"), data,
           I64(row_bytes, pixel_bytes, 1), false, NULL);
  return INDEX(plane, random_below(4) ? ALL : REVERSED, random_below(12) ? ALL : REVERSED);
}

static pt_frame random_frame(int64_t height, int64_t width) {
  static const int64_t channel_counts[] = {0, 3, 3, 4, 4, 1, 2};
  pt_frame frame = {sizeof frame, .format = (pt_pixel_format)random_below(PT_PIXELS_WITH_ALPHA + 1),
                    .matrix = (pt_yuv_matrix)random_below(2),
                    .range = (pt_yuv_range)random_below(2),
                    .orientation = random_below(2) ? random_below(9) : 0};
  const int64_t half_height = (height + 1) / 2;
  const int64_t half_width = (width + 1) / 2;
  if (frame.format == PT_PIXELS_WITH_ALPHA) {
    frame.planes[0] = place_plane(0, height, width, 2 + 2 * random_below(2));
  } else if (frame.format < PT_PIXELS_I420) {
    frame.planes[0] =
        place_plane(0, height, frame.format == PT_PIXELS_YUYV ? 2 * half_width : width,
                    frame.format ? channel_counts[frame.format] : 1 + 2 * random_below(2));
  } else if (random_below(2)) {
    frame.planes[0] = place_plane(0, 3 * half_height, 2 * half_width, 1);
  } else {
    const bool apart = frame.format == PT_PIXELS_I420;
    frame.planes[0] = place_plane(0, height, width, 1);
    frame.planes[1] = place_plane(1, half_height, half_width, apart ? 1 : 2);
    if (apart) frame.planes[2] = place_plane(2, half_height, half_width, 1);
  }
  return frame;
}

static pt_region random_region(int64_t height, int64_t width) {
  pt_region region = {(pt_region_kind)random_below(3), {0}};
  const double x = (double)random_below(width + 4) - 2;
  const double y = (double)random_below(height + 4) - 2;
  if (region.kind == PT_REGION_BOX) {
    const double margin = random_below(5) ? 0 : (double)random_below(400);
    const double box[] = {x / 2 - margin, y / 2 - margin / 2,
                          x / 2 + 2 + (double)random_below(width) + margin / 2,
                          y / 2 + 2 + (double)random_below(height) + margin};
    memcpy(region.coordinates, box, sizeof box);
    return region;
  }
  const double radii[] = {1 + (double)random_below(width), 1 + (double)random_below(height)};
  const double turn = (double)random_below(628) / 100;
  for (size_t i = 0; i < 4; i++) {
    const double angle = turn + 1.57 * (double)i + (double)random_below(100) / 100;
    region.coordinates[2 * i] = x + radii[0] * cos(angle);
    region.coordinates[2 * i + 1] = y + radii[1] * sin(angle);
  }
  return region;
}

/* The frame's upright picture as plain RGB, turned here one pixel at a time. */
static pt_frame turned_first(const pt_frame *frame, const pt_recipe_spec *spec) {
  pt_frame stored = *frame;
  stored.orientation = 1;
  int64_t height = 0;
  int64_t width = 0;
  CHECK_OK(pt_frame_calc_size(&stored, &height, &width));
  const uint8_t *colour = spec->background_colour;
  const pt_recipe_spec plain = {
      sizeof plain, .background = PT_BACKGROUND_COLOUR,
      .background_colour = {colour[spec->channels == PT_CHANNELS_BGR ? 2 : 0], colour[1],
                            colour[spec->channels == PT_CHANNELS_RGB ? 2 : 0]}};
  pt_recipe *recipe = NULL;
  CHECK_OK(pt_recipe_create(&plain, &recipe));
  const pt_tensor *rgb =
      MAKE(allocate, SPEC(PT_UINT8, DIMS(height, width, 3), .layout = "HWC"), NULL);
  CHECK_OK(pt_recipe_write(recipe, rgb, &stored, NULL, NULL));
  pt_recipe_release(recipe);

  const int64_t turn = frame->orientation;
  const bool swaps = turn >= 5;
  const pt_tensor *upright =
      MAKE(allocate, SPEC(PT_UINT8, DIMS(swaps ? width : height, swaps ? height : width, 3)), NULL);
  const uint8_t *pixel = pt_tensor_data(rgb);
  for (int64_t y = 0; y < height; y++) {
    for (int64_t x = 0; x < width; x++, pixel += 3) {
      const int64_t row = turn == 3 || turn == 4 || turn == 6 || turn == 7 ? height - 1 - y : y;
      const int64_t column = turn == 2 || turn == 3 || turn >= 7 ? width - 1 - x : x;
      const int64_t at = swaps ? column * height + row : row * width + column;
      memcpy((char *)pt_tensor_data(upright) + 3 * at, pixel, 3);
    }
  }
  return (pt_frame){sizeof(pt_frame), .planes = {upright}};
}

static void check_one_case(void) {
  /* Exactly half the size has a kernel of its own. */
  const bool halves = random_below(5) == 0;
  int64_t height = halves ? 2 + 2 * random_below(20) : random_side();
  int64_t width = halves ? 2 + 2 * random_below(MAX_SIDE / 2) : random_side();
  const pt_frame frame = random_frame(height, width);
  CHECK_OK(pt_frame_calc_size(&frame, &height, &width));
  const pt_region region = halves ? (pt_region){0} : random_region(height, width);
  const pt_recipe_spec spec = {sizeof spec,
                               .fit = (pt_fit)random_below(PT_FIT_SQUASH + 1),
                               .filter = !halves && random_below(4)
                                             ? (pt_filter)random_below(PT_FILTER_OPENCV_NEAREST + 1)
                                             : PT_FILTER_OPENCV_LINEAR,
                               .channels = (pt_channels)random_below(random_below(4) ? 3 : 5),
                               .pad = {9, 9, random_below(2) ? 9 : 200},
                               .background = PT_BACKGROUND_COLOUR,
                               .background_colour = {70, 70, random_below(2) ? 70 : 255}};
  pt_recipe *recipe = NULL;
  CHECK_OK(pt_recipe_create(&spec, &recipe));

  const int64_t rows = halves ? height / 2 : 1 + random_below(40);
  const int64_t columns = halves            ? width / 2
                          : random_below(3) ? random_side()
                                            : 1 + random_below(width / 4 + 1);
  const int64_t channels = (const int64_t[]){3, 3, 1, 4, 4}[spec.channels];
  const size_t size_bytes = (size_t)(rows * columns * channels);
  char *data = fenced_place(rooms[3], size_bytes, random_below(4));
  const pt_tensor *dst =
      MAKE(wrap,
           random_below(2) ? SPEC(PT_UINT8, DIMS(rows, columns, channels), .layout = "HWC")
                           : SPEC(PT_UINT8, DIMS(channels, rows, columns), .layout = "CHW"),
           data, NULL, false, NULL);
  static char expected[ROOM_BYTES];
  for (int set = 0; row_kernel_set(set); set++) {
    pt_row_kernels_activate(row_kernel_set(set));
    memset(data, set, size_bytes);
    CHECK_OK(pt_recipe_write(recipe, dst, &frame, &region, NULL));
    if (set == 0) memcpy(expected, data, size_bytes);
    CHECK(!memcmp(data, expected, size_bytes));
  }
  if (frame.orientation > 1 && channels < 4) {
    const pt_frame upright = turned_first(&frame, &spec);
    CHECK_OK(pt_recipe_write(recipe, dst, &upright, &region, NULL));
    CHECK(!memcmp(data, expected, size_bytes));
  }
  pt_recipe_release(recipe);
}

/* A picture that shrinks much is read in blocks, straight from a frame of packed colours. */
static void check_one_reduction(void) {
  const int64_t height = 14 + random_below(30);
  const int64_t width = 14 + random_below(4 * MAX_SIDE);
  const int64_t pixel_bytes = 3 + random_below(2);
  const pt_frame frame = {sizeof frame, .planes = {place_plane(0, height, width, pixel_bytes)},
                          .format = pixel_bytes == 3 ? PT_PIXELS_RGB : PT_PIXELS_BGRA};
  const pt_recipe_spec spec = {sizeof spec, .fit = random_below(2) ? PT_FIT_STRETCH : PT_FIT_COVER,
                               .filter = (pt_filter)random_below(PT_FILTER_OPENCV_LINEAR)};
  pt_recipe *recipe = NULL;
  CHECK_OK(pt_recipe_create(&spec, &recipe));
  const int64_t shape[] = {1 + random_below(8), 1 + random_below(width / 4), 3};
  const pt_tensor *dst =
      MAKE(allocate, SPEC(PT_UINT8, DIMS(shape[0], shape[1], 3), .layout = "HWC"), NULL);
  static char expected[8 * (MAX_SIDE + 4) * 3];
  for (int set = 0; row_kernel_set(set); set++) {
    pt_row_kernels_activate(row_kernel_set(set));
    CHECK_OK(pt_recipe_write(recipe, dst, &frame, NULL, NULL));
    if (set == 0) memcpy(expected, pt_tensor_data(dst), (size_t)pt_tensor_size_bytes(dst));
    CHECK(!memcmp(pt_tensor_data(dst), expected, (size_t)pt_tensor_size_bytes(dst)));
  }
  pt_recipe_release(recipe);
}

static void check_one_map(void) {
  const int64_t height = 1 + random_below(12);
  const int64_t width = random_side();
  const pt_frame frame = {sizeof frame, .planes = {place_plane(0, height, width, 1)}};
  const pt_region region = random_region(height, width);
  pt_recipe *recipe = NULL;
  pt_placement place;
  CHECK_OK(pt_recipe_create(NULL, &recipe));
  CHECK_OK(pt_recipe_calc_placement(recipe, &frame, &region, 20, 30, &place));
  pt_recipe_release(recipe);

  const int64_t shape[] = {1 + random_below(24), 1 + random_below(9), 1 + random_below(40)};
  const size_t count = (size_t)(shape[0] * shape[1] * shape[2]);
  char *scores = fenced_place(rooms[1], count * sizeof(float), 0);
  for (size_t i = 0; i < count; i++)
    memcpy(scores + i * sizeof(float), &(float){(float)random_below(9) / 3}, sizeof(float));
  const pt_tensor *map =
      MAKE(wrap, SPEC(PT_FLOAT32, DIMS(shape[0], shape[1], shape[2])), scores, NULL, true, NULL);
  const bool argmax = random_below(2);
  const size_t size_bytes = (size_t)(height * width * (argmax ? 2 : 4 * shape[0]));
  char *data = fenced_place(rooms[3], size_bytes, 0);
  const pt_tensor *dst = MAKE(wrap,
                              argmax ? SPEC(PT_INT16, DIMS(height, width))
                                     : SPEC(PT_FLOAT32, DIMS(shape[0], height, width)),
                              data, NULL, false, NULL);
  static char expected[ROOM_BYTES];
  for (int set = 0; row_kernel_set(set); set++) {
    pt_row_kernels_activate(row_kernel_set(set));
    memset(data, set, size_bytes);
    CHECK_OK(pt_placement_map_to_source(&place, 20, 30, map, argmax, dst));
    if (set == 0) memcpy(expected, data, size_bytes);
    CHECK(!memcmp(data, expected, size_bytes));
  }
}

static void every_set_agrees_within_its_guards(void) {
  for (int room = 0; room < 4; room++) {
    rooms[room] = fenced_map(ROOM_BYTES);
    fill_randomly(rooms[room].start, ROOM_BYTES, PT_UINT64);
  }
  for (int i = 0; i < CASE_COUNT; i++) {
    check_one_case();
    if (i % 8 == 0) check_one_reduction();
    if (i % 20 == 0) check_one_map();
    release_kept();
  }
}

int main(void) {
  RUN_WITH_TENSORS(every_set_agrees_within_its_guards);
}
