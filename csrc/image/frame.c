#include "image/frame.h"

#include <inttypes.h>
#include <string.h>

#include "base/fail.h"
#include "core/format.h"

static const char *const format_names[] = {"",     "RGB",  "BGR",  "RGBA", "BGRA",
                                           "GREY", "YUYV", "I420", "NV12", "NV21"};

enum { ROWS, COLUMNS, CHANNELS };

typedef struct plane {
  const pt_tensor *tensor;
  int64_t sizes[3];
  ptrdiff_t strides[3]; /* 0 on an axis of size 1 */
} plane;

#define REFUSE(status, tensor, format, ...)                                                        \
  PT_FAIL(status, "cannot read %s as a picture: " format, pt_format_tensor(tensor).text,           \
          __VA_ARGS__)

static pt_status find_axes(const pt_tensor *tensor, plane *out_plane) {
  const int32_t rank = pt_tensor_rank(tensor);
  const char *layout = pt_tensor_layout(tensor);
  if (!layout && rank != 2 && rank != 3)
    return REFUSE(PT_ERROR_SHAPE, tensor, "%s",
                  "with no layout, its axes must be HW or HWC. For many pictures, give a list");
  if (!layout) layout = "HWC";
  if (!strchr(layout, 'H') || !strchr(layout, 'W'))
    return REFUSE(PT_ERROR_SHAPE, tensor, "its layout, '%s', must have H and W", layout);

  static const char letters[] = "HWC";
  *out_plane = (plane){tensor, {1, 1, 1}, {0}};
  for (int32_t axis = 0; axis < rank; axis++) {
    const int64_t size = pt_tensor_shape(tensor)[axis];
    const char *letter = strchr(letters, layout[axis]);
    if (size == 1) continue;
    if (!letter)
      return REFUSE(PT_ERROR_SHAPE, tensor,
                    "its axis '%c' must have size 1. For many pictures, give a list", layout[axis]);
    out_plane->sizes[letter - letters] = size;
    out_plane->strides[letter - letters] = (ptrdiff_t)pt_tensor_strides_bytes(tensor)[axis];
  }
  return PT_OK;
}

static pt_status read_plane(const pt_tensor *tensor, plane *out_plane) {
  if (pt_tensor_dtype(tensor) != PT_UINT8)
    return REFUSE(PT_ERROR_DTYPE, tensor, "its dtype must be uint8, not %s",
                  pt_dtype_name(pt_tensor_dtype(tensor)));
  if (pt_tensor_quantization(tensor))
    return REFUSE(PT_ERROR_DTYPE, tensor, "%s",
                  "it is quantized. If its stored bytes are pixels, give its view(\"uint8\")");
  if (pt_tensor_device(tensor).kind != PT_DEVICE_CPU)
    return REFUSE(PT_ERROR_TARGET, tensor, "%s", "it is not in host memory ('cpu')");
  if (pt_tensor_element_count(tensor) == 0)
    return REFUSE(PT_ERROR_SHAPE, tensor, "%s", "it is empty");
  return find_axes(tensor, out_plane);
}

static pt_component component_of(const plane *from, int64_t row, int64_t column, int channel) {
  const ptrdiff_t *strides = from->strides;
  const uint8_t *data = pt_tensor_data(from->tensor);
  return (pt_component){data + row * strides[ROWS] + column * strides[COLUMNS] +
                            channel * strides[CHANNELS],
                        strides[COLUMNS], strides[ROWS], 2 * strides[ROWS]};
}

static pt_component every_other_pixel(pt_component component) {
  component.pixel_stride *= 2;
  return component;
}

static pt_status read_packed(const plane *only, pt_pixel_format format, pt_source *source) {
  static const int channel_counts[] = {0, 3, 3, 4, 4, 1, 2};
  const int64_t channel_count = only->sizes[CHANNELS];
  if (format == PT_PIXELS_BY_CHANNELS && channel_count > 4)
    return REFUSE(PT_ERROR_SHAPE, only->tensor,
                  "it has %" PRId64 " channels, and a picture has 1 to 4. If its axes are not HWC, "
                  "give it a layout",
                  channel_count);
  if (format == PT_PIXELS_WITH_ALPHA && channel_count != 2 && channel_count != 4)
    return REFUSE(PT_ERROR_SHAPE, only->tensor,
                  "its channels number %" PRId64 ", and a picture with alpha has 2 or 4",
                  channel_count);
  const bool goes_by_channels = format == PT_PIXELS_BY_CHANNELS || format == PT_PIXELS_WITH_ALPHA;
  if (!goes_by_channels && channel_count != channel_counts[format])
    return REFUSE(PT_ERROR_SHAPE, only->tensor, "its channels number %" PRId64 ", and %s has %d",
                  channel_count, format_names[format], channel_counts[format]);

  if (format == PT_PIXELS_YUYV) {
    if (only->sizes[COLUMNS] % 2)
      return REFUSE(PT_ERROR_SHAPE, only->tensor, "%s", "the width of YUYV must be even");
    source->colours = PT_YUV_422;
    source->components[0] = component_of(only, 0, 0, 0);
    source->components[1] = every_other_pixel(component_of(only, 0, 0, 1));
    source->components[2] = every_other_pixel(component_of(only, 0, 1, 1));
    return PT_OK;
  }
  const bool blue_first = format == PT_PIXELS_BGR || format == PT_PIXELS_BGRA;
  source->colours = channel_count < 3 ? PT_GREY : PT_RGB;
  for (int i = 0; i < 3; i++)
    source->components[i] = component_of(only, 0, 0,
                                         channel_count < 3 ? 0
                                         : blue_first      ? 2 - i
                                                           : i);
  if (goes_by_channels && channel_count % 2 == 0)
    source->alpha = component_of(only, 0, 0, (int)channel_count - 1);
  return PT_OK;
}

/* The chroma that starts after `half_rows` halves of the array's rows. */
static pt_component in_half_rows(const plane *only, int64_t half_rows) {
  const int64_t half = only->sizes[COLUMNS] / 2;
  pt_component component = component_of(only, half_rows / 2, half_rows % 2 * half, 0);
  const ptrdiff_t across = (ptrdiff_t)half * only->strides[COLUMNS];
  component.row_pair_stride = only->strides[ROWS];
  component.odd_row_offset = half_rows % 2 ? only->strides[ROWS] - across : across;
  return component;
}

static pt_status read_stacked(const plane *only, pt_pixel_format format, pt_source *source) {
  if (only->sizes[CHANNELS] != 1 || only->sizes[ROWS] % 3 || only->sizes[COLUMNS] % 2)
    return REFUSE(PT_ERROR_SHAPE, only->tensor,
                  "%s in one array is [3H/2, W], where H and W are even. For other sizes, give "
                  "its planes",
                  format_names[format]);
  const int64_t height = only->sizes[ROWS] / 3 * 2;
  for (int i = 0; i < 2; i++) {
    source->components[1 + i] =
        format == PT_PIXELS_I420
            ? in_half_rows(only, 2 * height + i * height / 2)
            : every_other_pixel(component_of(only, height, (format == PT_PIXELS_NV21) != i, 0));
  }
  return PT_OK;
}

static pt_status read_chroma(const plane *planes, pt_pixel_format format, pt_source *source) {
  if (planes->sizes[CHANNELS] != 1)
    return REFUSE(PT_ERROR_SHAPE, planes->tensor, "the Y plane of %s is [H, W]",
                  format_names[format]);
  const bool apart = format == PT_PIXELS_I420;
  const int64_t wanted[3] = {(planes->sizes[ROWS] + 1) / 2, (planes->sizes[COLUMNS] + 1) / 2,
                             apart ? 1 : 2};
  for (int i = 0; i < 2; i++) {
    const plane *chroma = &planes[apart ? 1 + i : 1];
    if (memcmp(chroma->sizes, wanted, sizeof wanted) != 0)
      return PT_FAIL(PT_ERROR_SHAPE,
                     "the %s plane is %s, but beside a Y plane of %s, %s needs [%" PRId64
                     ",%" PRId64 "%s]",
                     apart ? (i ? "V" : "U") : "chroma", pt_format_tensor(chroma->tensor).text,
                     pt_format_tensor(planes->tensor).text, format_names[format], wanted[ROWS],
                     wanted[COLUMNS], apart ? "" : ",2");
    source->components[1 + i] =
        component_of(chroma, 0, 0, !apart && (format == PT_PIXELS_NV21) != i);
  }
  return PT_OK;
}

static bool is_420(pt_pixel_format format) {
  return format >= PT_PIXELS_I420 && format <= PT_PIXELS_NV21;
}

static pt_status count_planes(const pt_frame *frame, int *out_count) {
  const int most = frame->format == PT_PIXELS_I420 ? 3 : is_420(frame->format) ? 2 : 1;
  int count = 0;
  for (int i = 0; i < 3; i++) {
    if (!frame->planes[i]) continue;
    if (count++ < i) return PT_FAIL(PT_ERROR_ARGUMENT, "a frame's plane %d is NULL", count - 1);
  }
  *out_count = count;
  if (count == 1 || count == most) return PT_OK;
  if (most == 1) return PT_FAIL(PT_ERROR_ARGUMENT, "this format is one array, not %d", count);
  return PT_FAIL(PT_ERROR_ARGUMENT, "%s is one array or %d planes, not %d",
                 format_names[frame->format], most, count);
}

pt_status pt_source_from_frame(const pt_frame *frame, pt_source *out_source) {
  if ((unsigned)frame->format > PT_PIXELS_WITH_ALPHA || (unsigned)frame->matrix > PT_YUV_BT709 ||
      (unsigned)frame->range > PT_YUV_FULL)
    return PT_FAIL(PT_ERROR_ARGUMENT, "a frame's format (%d), matrix (%d) or range (%d) is unknown",
                   (int)frame->format, (int)frame->matrix, (int)frame->range);
  if (frame->orientation < 0 || frame->orientation > PT_MAX_ORIENTATION)
    return PT_FAIL(PT_ERROR_ARGUMENT,
                   "a frame's orientation is %" PRId64 ", but must be one of EXIF's, 1 to 8",
                   frame->orientation);
  int count = 0;
  PT_TRY(count_planes(frame, &count));
  plane planes[3] = {{0}};
  for (int i = 0; i < count; i++) PT_TRY(read_plane(frame->planes[i], &planes[i]));

  const bool is_stacked = is_420(frame->format) && count == 1;
  const int64_t height = is_stacked ? planes->sizes[ROWS] / 3 * 2 : planes->sizes[ROWS];
  if (height > PT_MAX_IMAGE_SIDE || planes->sizes[COLUMNS] > PT_MAX_IMAGE_SIDE)
    return REFUSE(PT_ERROR_SHAPE, planes->tensor, "a side is past the limit of %d pixels",
                  PT_MAX_IMAGE_SIDE);
  *out_source = (pt_source){.height = (int32_t)height,
                            .width = (int32_t)planes->sizes[COLUMNS],
                            .colours = PT_YUV_420,
                            .matrix = frame->matrix,
                            .range = frame->range,
                            .components = {component_of(planes, 0, 0, 0)}};
  if (is_420(frame->format)) {
    PT_TRY((is_stacked ? read_stacked : read_chroma)(planes, frame->format, out_source));
  } else {
    PT_TRY(read_packed(planes, frame->format, out_source));
  }
  pt_source_orient(out_source, (int)frame->orientation);
  return pt_source_find_whole(out_source, frame);
}

pt_status pt_frame_calc_size(const pt_frame *frame, int64_t *out_height, int64_t *out_width) {
  PT_REQUIRE(frame);
  PT_REQUIRE(out_height);
  PT_REQUIRE(out_width);
  pt_frame whole;
  pt_source source;
  PT_TRY(pt_read_sized(frame, "pt_frame", sizeof whole, &whole));
  PT_TRY(pt_source_from_frame(&whole, &source));
  *out_height = source.whole.sides[1];
  *out_width = source.whole.sides[0];
  return PT_OK;
}
