/* From a model's map back to the picture.
 *
 * The picture is made in tiles of columns, row by row. A row is a blend of two lines, each of which
 * has every channel sampled at the tile's columns. Unless the picture was warped, those are two
 * rows of the map, and serve all the rows between them. */
#include <string.h>

#include "base/fail.h"
#include "core/format.h"
#include "image/geometry.h"
#include "image/kernels/kernels.h"
#include "image/workspace.h"
#include "memory/heap.h"
#include "pytensor/copy.h"

enum { X, Y, CHANNELS };
enum { LINE_FLOATS = 16384 }; /* so that two lines stay in the second cache */

/* A tensor's axes, from the last. */
typedef struct grid {
  char *data;
  int64_t sizes[3];
  ptrdiff_t strides[3];
} grid;

/* Two neighbours in the map along one axis, in bytes, and their weights. */
typedef struct tap {
  ptrdiff_t offsets[2];
  float weights[2];
  bool is_seen;
} tap;

typedef struct mapper {
  const pt_placement *placement;
  double input[2];
  grid map;
  grid out;
  size_t label_bytes; /* 0 unless the winning channel is wanted */
  size_t pitch;       /* the columns that a tile has room for */
  size_t left;
  size_t width;
  tap *columns;
  float *lines[2];
  ptrdiff_t held[2]; /* the offset of the map's row that each line has */
  int32_t *winners;
  void *results; /* a row of 64-bit numbers, or of narrower ones */
} mapper;

#define NO_ROW PTRDIFF_MIN

#define REFUSE(status, map, format, ...)                                                           \
  PT_FAIL(status, "cannot map %s to the picture: " format, pt_format_tensor(map).text, __VA_ARGS__)

static grid grid_of(const pt_tensor *tensor) {
  grid made = {pt_tensor_data(tensor), {1, 1, 1}, {0}};
  const int32_t rank = pt_tensor_rank(tensor);
  for (int32_t i = 0; i < rank; i++) {
    made.sizes[i] = pt_tensor_shape(tensor)[rank - 1 - i];
    made.strides[i] = (ptrdiff_t)pt_tensor_strides_bytes(tensor)[rank - 1 - i];
  }
  return made;
}

static tap find_tap(const mapper *self, int axis, double position) {
  const pt_placement *content = self->placement;
  const double begin = (double)(axis == X ? content->left : content->top);
  const double end = begin + (double)(axis == X ? content->width : content->height);
  if (!(position >= begin && position < end)) return (tap){0};
  const double size = (double)self->map.sizes[axis];
  const double at = position * size / self->input[axis] - 0.5;
  const double inside = at < 0 ? 0 : at < size - 1 ? at : size - 1;
  const ptrdiff_t index = (ptrdiff_t)inside;
  const ptrdiff_t offset = index * self->map.strides[axis];
  const float fraction = (float)(inside - (double)index);
  /* A weight of 0 would turn an infinity into NaN. */
  if (fraction == 0) return (tap){{offset, offset}, {0.5F, 0.5F}, true};
  return (tap){{offset, offset + self->map.strides[axis]}, {1 - fraction, fraction}, true};
}

/* Where the centre of one of the picture's pixels is in the map. */
static tap locate(const mapper *self, int axis, size_t column, size_t row) {
  const double *m = self->placement->to_input;
  const double x = (double)column + 0.5;
  const double y = (double)row + 0.5;
  const double *own = axis == X ? m : m + 3;
  return find_tap(self, axis, (own[0] * x + own[1] * y + own[2]) / (m[6] * x + m[7] * y + m[8]));
}

static float sample_across(const char *row, const tap *column) {
  float values[2];
  for (int i = 0; i < 2; i++) memcpy(&values[i], row + column->offsets[i], sizeof(float));
  return values[0] * column->weights[0] + values[1] * column->weights[1];
}

static void sample_line(const mapper *self, ptrdiff_t row_offset, float *restrict line) {
  for (int64_t c = 0; c < self->map.sizes[CHANNELS]; c++, line += self->pitch) {
    const char *row = self->map.data + c * self->map.strides[CHANNELS] + row_offset;
    for (size_t i = 0; i < self->width; i++) line[i] = sample_across(row, &self->columns[i]);
  }
}

/* Gives a row's two lines. One that the row before had is kept, whichever of the two it was. */
static pt_blend blend_for_row(mapper *self, const tap *row) {
  pt_blend blend = {.weights = {row->weights[0], row->weights[1]}};
  for (int i = 0; i < 2; i++) {
    const ptrdiff_t wanted = row->offsets[i];
    int slot = self->held[1] == wanted;
    if (self->held[slot] != wanted) {
      slot = self->held[0] == row->offsets[!i];
      sample_line(self, wanted, self->lines[slot]);
      self->held[slot] = wanted;
    }
    blend.lines[i] = self->lines[slot];
  }
  return blend;
}

/* Each pixel has taps of its own, so the first line gets the results, and is blended with itself.
 */
static pt_blend blend_for_warped_row(const mapper *self, size_t y) {
  for (size_t i = 0; i < self->width; i++) {
    tap *column = &self->columns[i];
    const tap row = locate(self, Y, self->left + i, y);
    *column = row.is_seen ? locate(self, X, self->left + i, y) : row;
    for (int64_t c = 0; column->is_seen && c < self->map.sizes[CHANNELS]; c++) {
      const char *plane = self->map.data + c * self->map.strides[CHANNELS];
      self->lines[0][(size_t)c * self->pitch + i] =
          sample_across(plane + row.offsets[0], column) * row.weights[0] +
          sample_across(plane + row.offsets[1], column) * row.weights[1];
    }
  }
  return (pt_blend){{self->lines[0], self->lines[0]}, {0.5F, 0.5F}};
}

/* Stores `results` with the given size. Every byte of an unseen one is `filler`. */
static void store(const mapper *self, int64_t channel, size_t y, size_t item_bytes, int filler,
                  bool is_all_seen) {
  char *results = self->results;
  for (size_t i = 0; !is_all_seen && i < self->width; i++) {
    if (!self->columns[i].is_seen) memset(results + i * item_bytes, filler, item_bytes);
  }
  const ptrdiff_t *strides = self->out.strides;
  char *dst = self->out.data + channel * strides[CHANNELS] + (ptrdiff_t)y * strides[Y] +
              (ptrdiff_t)self->left * strides[X];
  if (strides[X] == (ptrdiff_t)item_bytes) {
    memcpy(dst, results, self->width * item_bytes);
  } else {
    pt_stride_runs(dst, strides[X], results, (ptrdiff_t)item_bytes, self->width, item_bytes);
  }
}

/* A blend with no lines is a row that the model did not see. */
static void write_values(const mapper *self, size_t y, pt_blend blend, bool is_all_seen) {
  if (!blend.lines[0]) memset(self->results, 0, self->width * sizeof(float));
  for (int64_t c = 0; c < self->map.sizes[CHANNELS]; c++) {
    if (blend.lines[0]) {
      pt_row_kernels_active()->blend_lines(self->results, &blend, self->width);
      for (int i = 0; i < 2; i++) blend.lines[i] += self->pitch;
    }
    store(self, c, y, sizeof(float), 0, is_all_seen || !blend.lines[0]);
  }
}

static void convert_labels(void *restrict dst, const int32_t *src, size_t count, size_t size) {
  for (size_t i = 0; size == 1 && i < count; i++) ((uint8_t *)dst)[i] = (uint8_t)src[i];
  for (size_t i = 0; size == 2 && i < count; i++) ((int16_t *)dst)[i] = (int16_t)src[i];
  if (size == 4) memcpy(dst, src, count * size);
  for (size_t i = 0; size == 8 && i < count; i++) ((int64_t *)dst)[i] = src[i];
}

static void write_labels(const mapper *self, size_t y, pt_blend blend, bool is_all_seen) {
  const size_t size = self->label_bytes;
  if (blend.lines[0]) {
    int32_t *winners = self->winners;
    pt_row_kernels_active()->find_winners(winners, &blend, self->width, self->pitch,
                                          (int32_t)self->map.sizes[CHANNELS]);
    convert_labels(self->results, winners, self->width, size);
  } else {
    memset(self->results, UINT8_MAX, self->width * size);
  }
  store(self, 0, y, size, UINT8_MAX, is_all_seen || !blend.lines[0]);
}

static void write_tile(mapper *self) {
  const double *m = self->placement->to_input;
  const bool is_warped = m[1] != 0 || m[3] != 0 || m[6] != 0 || m[7] != 0;
  size_t seen_count = 0;
  for (size_t i = 0; !is_warped && i < self->width; i++) {
    self->columns[i] = locate(self, X, self->left + i, 0);
    seen_count += self->columns[i].is_seen;
  }
  self->held[0] = self->held[1] = NO_ROW;
  for (size_t y = 0; y < (size_t)self->out.sizes[Y]; y++) {
    const tap row = locate(self, Y, 0, y);
    pt_blend blend = {0};
    if (is_warped) blend = blend_for_warped_row(self, y);
    if (seen_count && row.is_seen) blend = blend_for_row(self, &row);
    (self->label_bytes ? write_labels : write_values)(self, y, blend, seen_count == self->width);
  }
}

static void carve(pt_carver *carver, mapper *self) {
  self->columns = pt_carve(carver, self->pitch, sizeof(tap));
  for (int i = 0; i < 2; i++)
    self->lines[i] =
        pt_carve(carver, (uint64_t)self->map.sizes[CHANNELS], self->pitch * sizeof(float));
  self->winners = pt_carve(carver, self->pitch, sizeof(int32_t));
  self->results = pt_carve(carver, self->pitch, sizeof(int64_t));
}

static size_t choose_pitch(const mapper *self) {
  const int64_t fitting = LINE_FLOATS / self->map.sizes[CHANNELS];
  const int64_t width = self->out.sizes[X] < fitting ? self->out.sizes[X] : fitting;
  return (size_t)(width / PT_BLEND_BLOCK + 1) * PT_BLEND_BLOCK;
}

static void write_tiles(mapper *self) {
  const size_t width = (size_t)self->out.sizes[X];
  for (self->left = 0; self->left < width; self->left += self->pitch) {
    self->width = width - self->left < self->pitch ? width - self->left : self->pitch;
    write_tile(self);
  }
}

/* The caller releases the copy, after a failure too. */
static pt_status copy_as_floats(const pt_tensor *map, pt_tensor **out_copy) {
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = PT_FLOAT32,
                               .rank = pt_tensor_rank(map),
                               .shape = pt_tensor_shape(map)};
  const pt_tensor_options options = {.struct_size = sizeof options, .name = "map as float32"};
  PT_TRY(pt_tensor_allocate(&spec, &options, out_copy));
  return pt_tensor_copy(*out_copy, map, NULL);
}

static bool ends_with_rows(const pt_tensor *tensor) {
  const char *layout = pt_tensor_layout(tensor);
  return !layout || strcmp(layout + pt_tensor_rank(tensor) - 2, "HW") == 0;
}

static pt_status check_map(const pt_tensor *map) {
  const int32_t rank = pt_tensor_rank(map);
  if (rank < 2 || rank > 3 || !ends_with_rows(map))
    return REFUSE(PT_ERROR_SHAPE, map, "%s",
                  "its axes must be HW or CHW. Of a batch, give one entry");
  if (pt_tensor_element_count(map) == 0) return REFUSE(PT_ERROR_SHAPE, map, "%s", "it is empty");
  if (grid_of(map).sizes[CHANNELS] > INT32_MAX)
    return REFUSE(PT_ERROR_SHAPE, map, "its channels are past the limit of %d", INT32_MAX);
  if (pt_dtype_find(pt_tensor_dtype(map))->kind != PT_KIND_FLOAT && !pt_tensor_quantization(map))
    return REFUSE(PT_ERROR_DTYPE, map, "%s",
                  "it must be floats, or quantized. Labels cannot be blended: give their scores");
  return PT_OK;
}

/* The most channels that a dtype can tell apart, besides the unseen. */
static int64_t label_capacity(pt_dtype dtype) {
  if (dtype == PT_UINT8) return UINT8_MAX;
  if (dtype == PT_INT16) return INT16_MAX + 1;
  return dtype == PT_INT32 || dtype == PT_INT64 ? INT32_MAX : 0;
}

static pt_status check_result(const pt_tensor *map, bool argmax, const pt_tensor *dst) {
  const int64_t channel_count = grid_of(map).sizes[CHANNELS];
  if (argmax && pt_tensor_rank(map) == 2)
    return REFUSE(PT_ERROR_SHAPE, map, "%s", "an argmax needs an axis of channels");
  if (pt_tensor_rank(dst) != pt_tensor_rank(map) - argmax || !ends_with_rows(dst) ||
      (!argmax && grid_of(dst).sizes[CHANNELS] != channel_count))
    return REFUSE(PT_ERROR_SHAPE, map, "the result needs the axes HW%s, and is %s",
                  argmax ? "" : " after any channels of the map", pt_format_tensor(dst).text);
  const pt_dtype dtype = pt_tensor_dtype(dst);
  if (pt_tensor_quantization(dst) ||
      (argmax ? label_capacity(dtype) < channel_count : dtype != PT_FLOAT32))
    return REFUSE(PT_ERROR_DTYPE, map, "the result must be %s, and is %s",
                  argmax ? "uint8, int16, int32 or int64, with room for each channel and the unseen"
                         : "float32",
                  pt_format_tensor(dst).text);
  if (pt_tensor_is_read_only(dst))
    return REFUSE(PT_ERROR_READ_ONLY, map, "%s", "the result is read-only");
  if (pt_tensor_device(map).kind != PT_DEVICE_CPU || pt_tensor_device(dst).kind != PT_DEVICE_CPU)
    return REFUSE(PT_ERROR_TARGET, map, "%s", "it and the result must be in host memory ('cpu')");
  return PT_OK;
}

pt_status pt_placement_map_to_source(const pt_placement *placement, int64_t input_height,
                                     int64_t input_width, const pt_tensor *map, bool argmax,
                                     const pt_tensor *dst) {
  PT_REQUIRE(placement);
  PT_REQUIRE(map);
  PT_REQUIRE(dst);
  PT_TRY(pt_check_input_size(input_height, input_width));
  PT_TRY(check_map(map));
  PT_TRY(check_result(map, argmax, dst));
  if (pt_tensor_element_count(dst) == 0) return PT_OK;

  mapper self = {.placement = placement,
                 .input = {(double)input_width, (double)input_height},
                 .map = grid_of(map),
                 .out = grid_of(dst),
                 .label_bytes = argmax ? (size_t)pt_dtype_size_bytes(pt_tensor_dtype(dst)) : 0};
  self.pitch = choose_pitch(&self);
  pt_carver measurer = {0};
  carve(&measurer, &self);
  pt_workspace *workspace = pt_workspace_create(measurer.used_bytes);
  if (!workspace) return PT_ERROR_OUT_OF_MEMORY;
  carve(&(pt_carver){workspace->block, 0}, &self);

  const bool is_readable = pt_tensor_dtype(map) == PT_FLOAT32 && !pt_tensor_may_overlap(dst, map);
  pt_tensor *copy = NULL;
  const pt_status status = is_readable ? PT_OK : copy_as_floats(map, &copy);
  if (copy) self.map = grid_of(copy);
  if (status == PT_OK) write_tiles(&self);
  pt_tensor_release(copy);
  pt_heap_free(workspace);
  return status;
}
