#include "image/source.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fail.h"

enum { X, Y };

/* What makes a picture upright: each axis may be reversed, and then the two may be swapped. */
typedef struct turn {
  bool reverses[2];
  bool transposes;
} turn;

static const turn exif_turns[PT_MAX_ORIENTATION + 1] = {
    [2] = {{true, false}, false}, [3] = {{true, true}, false}, [4] = {{false, true}, false},
    [5] = {{false, false}, true}, [6] = {{false, true}, true}, [7] = {{true, true}, true},
    [8] = {{true, false}, true}};

static bool has_even_rows(const pt_component *component) {
  return component->row_pair_stride == 2 * component->odd_row_offset;
}

/* Whether pixels are closer down a column than along a row, and the axes can be swapped. */
static bool lies_on_its_side(const pt_source *source) {
  const pt_component *first = source->components;
  return first->odd_row_offset && llabs(first->odd_row_offset) < llabs(first->pixel_stride) &&
         source->colours != PT_YUV_422 && has_even_rows(first + 1) && has_even_rows(first + 2);
}

static void swap_axes(pt_component *component) {
  *component = (pt_component){component->data, component->odd_row_offset, component->pixel_stride,
                              2 * component->pixel_stride};
}

static void reverse_axis(pt_component *component, int axis, int32_t length) {
  if (length == 1) return;
  if (axis == X) {
    component->data = pt_component_at(component, length - 1, 0);
    component->pixel_stride = -component->pixel_stride;
    return;
  }
  const uint8_t *last = pt_component_at(component, 0, length - 1);
  component->odd_row_offset = pt_component_at(component, 0, length - 2) - last;
  component->row_pair_stride = -component->row_pair_stride;
  component->data = last;
}

static void reverse_source(pt_source *source, int axis) {
  const int32_t length = axis == X ? source->width : source->height;
  const bool shares_chroma = source->colours >= (axis == X ? PT_YUV_422 : PT_YUV_420);
  for (int i = 0; i < 3; i++)
    reverse_axis(&source->components[i], axis, i && shares_chroma ? (length + 1) / 2 : length);
  if (source->alpha.data) reverse_axis(&source->alpha, axis, length);
  source->chroma_lead[axis] = length % 2;
}

void pt_source_orient(pt_source *source, int orientation) {
  turn left = exif_turns[orientation];
  if (lies_on_its_side(source)) {
    for (int i = 0; i < 3; i++) swap_axes(&source->components[i]);
    swap_axes(&source->alpha);
    const int32_t width = source->width;
    source->width = source->height;
    source->height = width;
    left = (turn){{left.reverses[Y], left.reverses[X]}, !left.transposes};
  }
  const bool runs_backwards = source->components->pixel_stride < 0;
  if (runs_backwards) reverse_source(source, X);
  if (left.reverses[Y]) reverse_source(source, Y);
  source->is_mirrored = left.reverses[X] != runs_backwards;
  source->is_transposed = left.transposes;
}

pt_status pt_source_find_whole(pt_source *source, const pt_frame *frame) {
  const int32_t sides[2] = {pt_source_upright_width(source), pt_source_upright_height(source)};
  const int64_t whole[2] = {frame->whole_width, frame->whole_height};
  source->whole = (pt_whole){{sides[X], sides[Y]}, 1, {0, 0}};
  if (!whole[X] && !whole[Y]) return PT_OK;
  if ((uint64_t)whole[X] > PT_MAX_IMAGE_SIDE || (uint64_t)whole[Y] > PT_MAX_IMAGE_SIDE)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "a picture is %" PRId64 " wide and %" PRId64
                   " high: a side is past the limit of %d pixels",
                   whole[X], whole[Y], PT_MAX_IMAGE_SIDE);
  const turn *upright = &exif_turns[frame->orientation];
  for (int64_t by = 1; by <= PT_MAX_IMAGE_SIDE + 1; by *= 2) {
    if ((whole[X] + by - 1) / by != sides[X] || (whole[Y] + by - 1) / by != sides[Y]) continue;
    source->whole.scale = 1 / (double)by;
    for (int axis = X; axis <= Y; axis++) {
      source->whole.sides[axis] = (int32_t)whole[axis];
      /* The pixel that is only partly there is the last that is stored. */
      if (upright->reverses[axis ^ upright->transposes])
        source->whole.leads[axis] = sides[axis] - (double)whole[axis] / (double)by;
    }
    return PT_OK;
  }
  return PT_FAIL(PT_ERROR_SHAPE,
                 "a frame %d wide and %d high is not a whole picture of %" PRId64 " by %" PRId64
                 " over a power of two",
                 (int)sides[X], (int)sides[Y], whole[X], whole[Y]);
}

/* It starts at the middle row, where a picture on a transparent ground has its subject. */
pt_status pt_source_check_alpha(const pt_source *source) {
  const pt_component *alpha = &source->alpha;
  const int32_t height = alpha->odd_row_offset ? source->height : 1;
  const int32_t width = alpha->pixel_stride ? source->width : 1;
  for (int32_t i = 0; i < height; i++) {
    const uint8_t *row = pt_component_at(alpha, 0, (height / 2 + i) % height);
    for (int32_t x = 0; x < width; x++) {
      if (row[x * alpha->pixel_stride]) return PT_OK;
    }
  }
  return PT_FAIL(PT_ERROR_ARGUMENT,
                 "this picture's alpha is 0 everywhere, so only the background would be left. If "
                 "its last channel is unset, as a camera's or a screen's is, give a Frame with a "
                 "format, such as RGBA or BGRA");
}
