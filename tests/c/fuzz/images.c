/* A libFuzzer target. The input is a recipe, and frames and regions for it. Any call may be
 * refused, and then writes nothing. Otherwise it fills the destination, as the scalar kernels do
 * with a new recipe, which has no tables from before. */
#include "image/kernels/kernels.h"
#include "input.h"
#include "oracle.h"

enum { MAX_WRITES = 3, MAX_WORK_PIXELS = 1 << 18 };

static int64_t next_side(void) {
  const uint8_t byte = next_byte();
  return byte < 220 ? 1 + byte % 24 : byte < 250 ? next_byte() : 1 + 20 * (int64_t)next_byte();
}

static double next_coordinate(void) {
  const uint8_t byte = next_byte();
  if (byte < 230) return (int8_t)next_byte() / (double)(1 + byte % 4);
  double reals[MAX_CHANNELS];
  return byte < 245 ? (double)next_number() : next_reals(reals)[0];
}

/* It is from the system's allocator, so that ASan sees both of its ends. NULL if it is too large.
 */
static pt_tensor *allocate(pt_dtype dtype, const char *layout, const int64_t *shape) {
  const pt_tensor_spec spec = {sizeof spec, dtype, 3, shape, layout, NULL};
  const pt_tensor_options options = {sizeof options, .allocator = pt_allocator_system()};
  pt_tensor *tensor = NULL;
  if (shape[0] * shape[1] * shape[2] <= MAX_WORK_PIXELS)
    (void)pt_tensor_allocate(&spec, &options, &tensor);
  return tensor;
}

static pt_tensor *next_plane(int64_t height, int64_t width, int64_t channels) {
  pt_tensor *dense = next_byte() < 200
                         ? allocate(PT_UINT8, "HWC", (int64_t[]){height, width, channels})
                         : allocate(PT_UINT8, "WHC", (int64_t[]){width, height, channels});
  if (!dense) return NULL;
  uint8_t *bytes = pt_tensor_data(dense);
  for (int64_t i = 0, size = pt_tensor_size_bytes(dense); i < size; i++)
    bytes[i] = (uint8_t)(i * i >> 2);
  const uint8_t flips = next_byte();
  pt_index indices[3];
  for (int axis = 0; axis < 3; axis++)
    indices[axis] = flips >> (5 + axis) & 1 ? (pt_index){PT_INDEX_SLICE, INT64_MAX, INT64_MIN, -1}
                                            : (pt_index){PT_INDEX_SLICE, 0, INT64_MAX, 1};
  pt_tensor *view = NULL;
  MUST(pt_tensor_index(dense, 3, indices, &view) == PT_OK);
  pt_tensor_release(dense);
  return view;
}

static pt_frame next_frame(void) {
  pt_frame frame = {.struct_size = sizeof frame};
  frame.format = (pt_pixel_format)(next_byte() % (PT_PIXELS_WITH_ALPHA + 2));
  frame.matrix = (pt_yuv_matrix)next_flag();
  frame.range = (pt_yuv_range)next_flag();
  frame.orientation = next_byte() % 10;
  const int64_t height = next_side();
  const int64_t width = next_side();
  if (next_byte() > 220) {
    const int64_t reduction = next_byte() % 9;
    frame.whole_height = (frame.orientation < 5 ? height : width) * reduction - next_flag();
    frame.whole_width = next_flag()
                            ? (frame.orientation < 5 ? width : height) * reduction - next_flag()
                            : next_number();
  }
  frame.planes[0] = next_plane(height, width, 1 + next_byte() % 5);
  for (int i = 1, count = next_byte() % 4; i < count; i++)
    frame.planes[i] = next_plane((height + 1) / 2, (width + 1) / 2, 1 + next_flag());
  return frame;
}

static pt_region next_region(void) {
  pt_region region = {(pt_region_kind)(next_byte() % 4), {0}};
  for (int i = 0; i < 4 * (int)region.kind && i < 8; i++) region.coordinates[i] = next_coordinate();
  return region;
}

/* A map of ones comes back as ones, and as zeros where it was not seen. */
static void check_map(const pt_placement *placement, int64_t height, int64_t width,
                      const pt_frame *frame) {
  const int64_t map_shape[] = {1 + next_byte() % 3, next_side(), next_side()};
  int64_t shape[3] = {map_shape[0]};
  MUST(pt_frame_calc_size(frame, &shape[1], &shape[2]) == PT_OK);
  pt_tensor *map = allocate(PT_FLOAT32, "CHW", map_shape);
  pt_tensor *dst = allocate(PT_FLOAT32, "CHW", shape);
  if (map && dst && pt_tensor_fill(map, PT_FLOAT32, &(float){1}) == PT_OK &&
      pt_placement_map_to_source(placement, height, width, map, false, dst) == PT_OK) {
    const float *values = pt_tensor_data(dst);
    for (int64_t i = 0, count = pt_tensor_element_count(dst); i < count; i++)
      MUST(values[i] == 0 || fabsf(values[i] - 1) < 1e-6F);
  }
  pt_tensor_release(map);
  pt_tensor_release(dst);
}

static void check_write(const pt_recipe_spec *spec, const pt_recipe *recipe, const pt_frame *frame,
                        const pt_region *region) {
  const pt_dtype dtype = next_flag() ? PT_UINT8 : next_dtype();
  const int64_t channels = (const int64_t[]){3, 3, 1, 4, 4}[spec->channels];
  const int64_t height = next_side();
  const int64_t width = next_side();
  const bool planar = next_flag();
  const int64_t shapes[2][3] = {{height, width, channels}, {channels, height, width}};
  pt_tensor *results[2];
  for (int i = 0; i < 2; i++) results[i] = allocate(dtype, planar ? "CHW" : "HWC", shapes[planar]);
  if (results[0] && pt_tensor_size_bytes(results[0])) {
    const size_t size_bytes = (size_t)pt_tensor_size_bytes(results[0]);
    char *data = memset(pt_tensor_data(results[0]), 1, size_bytes);
    char *expected = memset(pt_tensor_data(results[1]), 0, size_bytes);
    pt_recipe *fresh = NULL;
    MUST(pt_recipe_create(spec, &fresh) == PT_OK);
    pt_placement placement;
    const pt_status status = pt_recipe_write(recipe, results[0], frame, region, &placement);
    if (status == PT_OK && next_byte() > 200) check_map(&placement, height, width, frame);
    pt_row_kernels_activate(&pt_scalar_rows);
    MUST(pt_recipe_write(fresh, results[1], frame, region, NULL) == status);
    pt_row_kernels_activate(NULL);
    if (status != PT_OK) memset(expected, 1, size_bytes);
    MUST(!memcmp(data, expected, size_bytes));
    pt_recipe_release(fresh);
  }
  for (int i = 0; i < 2; i++) pt_tensor_release(results[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  input = data;
  input_end = data + size;
  double scales[MAX_CHANNELS];
  pt_recipe_spec spec = {.struct_size = sizeof spec, .scale = next_reals(scales), .pad = {7, 7}};
  spec.scale_count = next_byte() % 4;
  spec.fit = (pt_fit)(next_byte() % (PT_FIT_SQUASH + 2));
  spec.filter = (pt_filter)(next_byte() % (PT_FILTER_OPENCV_NEAREST + 2));
  spec.short_side = next_flag() ? next_side() : 0;
  spec.crop_rounding = (pt_crop_rounding)next_flag();
  spec.channels = (pt_channels)(next_byte() % (PT_CHANNELS_BGRA + 2));
  spec.zero_padding = next_flag();
  if (next_byte() > 180) {
    spec.size_rule = (pt_size_rule)(next_byte() % (PT_SIZE_PADDLEOCR + 2));
    int64_t *lengths[] = {&spec.height, &spec.long_side, &spec.target_height, &spec.multiple_of};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) *lengths[i] = next_flag() ? next_side() : 0;
    spec.target_width = spec.target_height ? next_side() : 0;
  }
  spec.pad[2] = next_byte();
  spec.background = (pt_background)(next_byte() % (PT_BACKGROUND_NONE + 1));
  if (spec.background == PT_BACKGROUND_COLOUR) spec.background_colour[0] = next_byte();
  pt_recipe *recipe = NULL;
  if (pt_recipe_create(&spec, &recipe) != PT_OK) return 0;

  for (int i = 0; i < MAX_WRITES && input < input_end; i++) {
    const pt_frame frame = next_frame();
    const pt_region region = next_region();
    check_write(&spec, recipe, &frame, &region);
    for (int plane = 0; plane < 3; plane++) pt_tensor_release((pt_tensor *)frame.planes[plane]);
  }
  pt_recipe_release(recipe);
  return 0;
}
