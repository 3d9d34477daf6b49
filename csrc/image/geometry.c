#include "image/geometry.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/fail.h"
#include "image/size_rules.h"

/* The limit on a coordinate, and on a side that is resized before it is cropped. */
enum { MAX_REACH = 1 << 24 };

enum { X, Y };

/* A region, as a rectangle of its own and the map from that to the frame. */
typedef struct outline {
  pt_region_kind kind;
  double sides[2];
  double to_source[9];
} outline;

static pt_status outline_box(const double *box, outline *out) {
  const double left = nearbyint(box[0]);
  const double top = nearbyint(box[1]);
  *out = (outline){PT_REGION_BOX,
                   {nearbyint(box[2]) - left, nearbyint(box[3]) - top},
                   {1, 0, left, 0, 1, top, 0, 0, 1}};
  if (out->sides[X] >= 1 && out->sides[Y] >= 1) return PT_OK;
  return PT_FAIL(PT_ERROR_ARGUMENT,
                 "the box (%g, %g, %g, %g) is empty. It is (x0, y0, x1, y1), rounded to whole "
                 "pixels",
                 box[0], box[1], box[2], box[3]);
}

static double cross(const double *a, const double *b) {
  return a[X] * b[Y] - a[Y] * b[X];
}

static pt_status outline_quadrilateral(const double *corners, outline *out) {
  double edges[4][2]; /* the top, right, bottom and left, each pointing clockwise */
  double lengths[4];
  for (int i = 0; i < 4; i++) {
    for (int axis = X; axis <= Y; axis++)
      edges[i][axis] = corners[(i + 1) % 4 * 2 + axis] - corners[i * 2 + axis];
    lengths[i] = sqrt(edges[i][X] * edges[i][X] + edges[i][Y] * edges[i][Y]);
  }
  double turns[4]; /* at each corner; positive if clockwise, since y points down */
  int clockwise = 0;
  int anticlockwise = 0;
  for (int i = 0; i < 4; i++) {
    turns[i] = cross(edges[(i + 3) % 4], edges[i]);
    clockwise += turns[i] > 1e-9;
    anticlockwise += turns[i] < -1e-9;
  }
  if (clockwise < 4) {
    const char *fault = clockwise + anticlockwise < 4 ? "empty, or has three corners in a line"
                        : clockwise == 2              ? "crossed"
                        : clockwise == 0              ? "anticlockwise"
                                                      : "not convex";
    return PT_FAIL(PT_ERROR_ARGUMENT,
                   "the quadrilateral (%g, %g), (%g, %g), (%g, %g), (%g, %g) is %s. Its corners "
                   "go clockwise from the top left",
                   corners[0], corners[1], corners[2], corners[3], corners[4], corners[5],
                   corners[6], corners[7], fault);
  }

  /* In perspective, each corner's weight is in proportion to the turn at the opposite one. */
  const double right = turns[3] / turns[2];
  const double bottom = turns[1] / turns[2];
  const double width = fmax(lengths[0], lengths[2]);
  const double height = fmax(lengths[1], lengths[3]);
  *out = (outline){PT_REGION_QUADRILATERAL,
                   {width, height},
                   {(corners[2] * right - corners[0]) / width,
                    (corners[6] * bottom - corners[0]) / height, corners[0],
                    (corners[3] * right - corners[1]) / width,
                    (corners[7] * bottom - corners[1]) / height, corners[1], (right - 1) / width,
                    (bottom - 1) / height, 1}};
  return PT_OK;
}

static pt_status outline_region(const pt_source *source, const pt_region *region, outline *out) {
  if (!region || region->kind == PT_REGION_WHOLE) {
    *out = (outline){PT_REGION_WHOLE,
                     {source->whole.sides[X], source->whole.sides[Y]},
                     {1, 0, 0, 0, 1, 0, 0, 0, 1}};
    return PT_OK;
  }
  const bool is_box = region->kind == PT_REGION_BOX;
  if (!is_box && region->kind != PT_REGION_QUADRILATERAL)
    return PT_FAIL(PT_ERROR_ARGUMENT, "a region's kind, %d, is unknown", (int)region->kind);
  for (int i = 0; i < (is_box ? 4 : 8); i++) {
    if (!(fabs(region->coordinates[i]) <= MAX_REACH))
      return PT_FAIL(PT_ERROR_ARGUMENT,
                     "a region has the coordinate %g. Each must be finite, and within the limit of "
                     "%d from 0",
                     region->coordinates[i], MAX_REACH);
  }
  PT_TRY((is_box ? outline_box : outline_quadrilateral)(region->coordinates, out));
  if (fmax(out->sides[X], out->sides[Y]) <= PT_MAX_IMAGE_SIDE) return PT_OK;
  return PT_FAIL(PT_ERROR_SHAPE, "a region is %.0f wide and %.0f high, past the limit of %d pixels",
                 out->sides[X], out->sides[Y], PT_MAX_IMAGE_SIDE);
}

static double side_for_crop(pt_fit fit, const double *sides, int axis, double short_side) {
  if (fit == PT_FIT_SQUASH || sides[axis] <= sides[!axis]) return short_side;
  return trunc(short_side * sides[axis] / sides[!axis]);
}

/* Where the input starts in the resized picture, which has `spare` more pixels, or fewer. */
static double input_offset(const pt_recipe_spec *spec, double spare) {
  if (spec->fit == PT_FIT_PAD) return 0;
  if (pt_fit_cuts_centre(spec->fit) && spec->crop_rounding == PT_CROP_DOWN) return floor(spare / 2);
  return spare < 0 ? ceil(spare / 2) : nearbyint(spare / 2);
}

static double resized_side(const pt_recipe_spec *spec, const double *sides, const double *input,
                           int axis) {
  if (pt_fit_cuts_centre(spec->fit))
    return side_for_crop(spec->fit, sides, axis,
                         spec->short_side ? (double)spec->short_side : fmax(input[X], input[Y]));
  if (spec->fit == PT_FIT_STRETCH || spec->fit == PT_FIT_COVER) return input[axis];
  return fmax(1, nearbyint(sides[axis] * fmin(input[X] / sides[X], input[Y] / sides[Y])));
}

/* The arithmetic is in the order of Pillow's ImageOps.fit, whose roundings reach the pixels. */
static double covered_side(const double *sides, const double *input, int axis) {
  const double aspect = sides[X] / sides[Y];
  const double wanted = input[X] / input[Y];
  if (axis == X) return aspect > wanted ? wanted * sides[Y] : sides[X];
  return aspect < wanted ? sides[X] / wanted : sides[Y];
}

/* The size that the region is resized to, before any of it is cut or padded. */
static pt_status find_resized(const pt_recipe_spec *spec, const double *sides, const double *input,
                              double *out_sizes) {
  if (!spec->size_rule) {
    for (int axis = X; axis <= Y; axis++) out_sizes[axis] = resized_side(spec, sides, input, axis);
    return PT_OK;
  }
  pt_ruled_size size;
  PT_TRY(pt_size_rule_apply(spec, sides, &size));
  if (spec->size_rule == PT_SIZE_PADDLEOCR)
    size.resized[X] = size.padded[X] = fmin(size.resized[X], input[X]);
  const bool pads = spec->fit != PT_FIT_STRETCH;
  for (int axis = X; axis <= Y; axis++) {
    out_sizes[axis] = size.resized[axis];
    if (spec->fit == PT_FIT_CROP || input[axis] == size.padded[axis]) continue;
    if (pads && input[axis] > size.padded[axis]) continue;
    return PT_FAIL(PT_ERROR_SHAPE,
                   "a picture %g wide and %g high needs an input %s%.0f wide and %.0f high, but "
                   "this one is %g wide and %g high%s",
                   sides[X], sides[Y], pads ? "at least " : "", size.padded[X], size.padded[Y],
                   input[X], input[Y], pads ? "" : ". With the fit \"pad\", it may be larger");
  }
  return PT_OK;
}

/* From the whole picture's pixels to those of a source that was decoded smaller. */
static void follow_reduction(const pt_whole *whole, int axis, int32_t *corner,
                             pt_scaling *scaling) {
  const double start = whole->leads[axis] + *corner * whole->scale;
  const double margin = start - floor(start);
  *corner = (int32_t)floor(start);
  scaling->begin = margin + scaling->begin * whole->scale;
  scaling->end = margin + scaling->end * whole->scale;
  scaling->source_size = (int32_t)ceil(margin + scaling->source_size * whole->scale);
}

/* Of a box that is largely outside the frame, only two pixels of padding on either side are read:
 * a pair of taps. Other boxes are read whole, so that one that moves keeps its tables. */
static void limit_reading(int32_t corner, int32_t frame_side, pt_scaling *scaling) {
  const int32_t last = scaling->source_size - 1;
  const int32_t low = (int32_t)fmax(0, fmin(-corner - 2, last - 1));
  const int32_t high = (int32_t)fmin(last, fmax(frame_side - corner + 1, low + 1));
  const bool is_worth_it = 3 * (high - low) < 2 * last;
  scaling->low = is_worth_it ? low : 0;
  scaling->high = is_worth_it ? high : last;
}

static void invert(const double *m, double *out) {
  for (int row = 0; row < 3; row++) {
    for (int column = 0; column < 3; column++) {
      const double *a = m + (ptrdiff_t)((column + 1) % 3) * 3;
      const double *b = m + (ptrdiff_t)((column + 2) % 3) * 3;
      out[row * 3 + column] =
          a[(row + 1) % 3] * b[(row + 2) % 3] - a[(row + 2) % 3] * b[(row + 1) % 3];
    }
  }
  const double determinant = m[0] * out[0] + m[1] * out[3] + m[2] * out[6];
  for (int i = 0; i < 9; i++) out[i] /= determinant;
}

/* From the upright picture's axes to the source's own. */
static void follow_source(pt_filter filter, const pt_source *source, pt_geometry *geometry) {
  const pt_geometry upright = *geometry;
  if (source->is_transposed) {
    const double growth =
        (double)upright.x.size * upright.y.size / upright.x.source_size / upright.y.source_size;
    /* OpenCV's linear filter is slower with its passes swapped, so it gives that up sooner. */
    const double least_growth = filter == PT_FILTER_OPENCV_LINEAR ? 0.65 : 1;
    geometry->turns_source = upright.kind != PT_REGION_QUADRILATERAL && growth > least_growth;
    if (geometry->turns_source) return;
    geometry->left = upright.top;
    geometry->top = upright.left;
    geometry->x = upright.y;
    geometry->y = upright.x;
  }
  if (!source->is_mirrored) return;
  geometry->left = source->width - geometry->left - geometry->x.source_size;
  geometry->x.is_reversed = true;
}

pt_status pt_check_input_size(int64_t height, int64_t width) {
  if (height >= 1 && height <= PT_MAX_IMAGE_SIDE && width >= 1 && width <= PT_MAX_IMAGE_SIDE)
    return PT_OK;
  return PT_FAIL(PT_ERROR_SHAPE,
                 "an input %" PRId64 " wide and %" PRId64
                 " high is outside the limit of 1 to %d pixels",
                 width, height, PT_MAX_IMAGE_SIDE);
}

pt_status pt_geometry_make(const pt_recipe_spec *spec, const pt_source *source,
                           const pt_region *region, int32_t height, int32_t width,
                           pt_geometry *out_geometry) {
  outline shape;
  PT_TRY(outline_region(source, region, &shape));
  *out_geometry = (pt_geometry){
      .kind = shape.kind, .left = (int32_t)shape.to_source[2], .top = (int32_t)shape.to_source[5]};
  pt_placement *placement = &out_geometry->placement;
  double *to_source = memcpy(placement->to_source, shape.to_source, sizeof shape.to_source);

  const double input[2] = {width, height};
  double sizes[2];
  PT_TRY(find_resized(spec, shape.sides, input, sizes));
  for (int axis = X; axis <= Y; axis++) {
    const double size = sizes[axis];
    if (size > MAX_REACH)
      return PT_FAIL(PT_ERROR_SHAPE,
                     "a picture %g wide and %g high would be resized to a side of %.0f before it "
                     "is cropped, past the limit of %d pixels",
                     shape.sides[X], shape.sides[Y], size, MAX_REACH);
    const double side = shape.sides[axis];
    const double span = spec->fit == PT_FIT_COVER ? covered_side(shape.sides, input, axis) : side;
    const double begin = (side - span) * 0.5;
    const double offset = input_offset(spec, size - input[axis]);
    pt_scaling *scaling = axis == X ? &out_geometry->x : &out_geometry->y;
    *scaling = (pt_scaling){.begin = begin,
                            .end = begin + span,
                            .source_size = (int32_t)side,
                            .size = (int32_t)size,
                            .first = (int32_t)fmax(offset, 0),
                            .count = (int32_t)fmin(size, input[axis]),
                            .is_upright_y = axis == Y};
    *(axis == X ? &placement->left : &placement->top) = (int64_t)fmax(-offset, 0);
    int32_t *corner = axis == X ? &out_geometry->left : &out_geometry->top;
    follow_reduction(&source->whole, axis, corner, scaling);
    limit_reading(*corner,
                  axis == X ? pt_source_upright_width(source) : pt_source_upright_height(source),
                  scaling);

    const double step = span / size;
    for (int row = 0; row < 9; row += 3) {
      to_source[row + 2] += to_source[row + axis] * (begin + offset * step);
      to_source[row + axis] *= step;
    }
  }
  placement->height = out_geometry->y.count;
  placement->width = out_geometry->x.count;
  invert(to_source, placement->to_input);
  follow_source(spec->filter, source, out_geometry);
  return PT_OK;
}

pt_status pt_geometry_calc_size(const pt_recipe_spec *spec, const pt_source *source,
                                const pt_region *region, int64_t *out_height, int64_t *out_width) {
  outline shape;
  PT_TRY(outline_region(source, region, &shape));
  const double given[2] = {(double)spec->width, (double)spec->height};
  pt_ruled_size ruled = {0};
  if (spec->size_rule) PT_TRY(pt_size_rule_apply(spec, shape.sides, &ruled));
  double sizes[2];
  for (int axis = X; axis <= Y; axis++) {
    const double side = shape.sides[axis];
    sizes[axis] = given[axis] > 0    ? given[axis]
                  : spec->size_rule  ? ruled.padded[axis]
                  : given[!axis] > 0 ? side * given[!axis] / shape.sides[!axis]
                  : spec->short_side
                      ? side_for_crop(spec->fit, shape.sides, axis, (double)spec->short_side)
                      : side;
    sizes[axis] = fmax(1, nearbyint(sizes[axis]));
  }
  if (fmax(sizes[X], sizes[Y]) > PT_MAX_IMAGE_SIDE)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "in the picture's aspect the input would be %.0f wide and %.0f high, past the "
                   "limit of %d pixels",
                   sizes[X], sizes[Y], PT_MAX_IMAGE_SIDE);
  *out_height = (int64_t)sizes[Y];
  *out_width = (int64_t)sizes[X];
  return PT_OK;
}

static void map_points(const double *m, const double *points, int64_t count, double *out_points) {
  for (int64_t i = 0; i < 2 * count; i += 2) {
    const double x = points[i];
    const double y = points[i + 1];
    const double depth = m[6] * x + m[7] * y + m[8];
    out_points[i] = (m[0] * x + m[1] * y + m[2]) / depth;
    out_points[i + 1] = (m[3] * x + m[4] * y + m[5]) / depth;
  }
}

void pt_placement_to_source(const pt_placement *placement, const double *points,
                            int64_t point_count, double *out_points) {
  map_points(placement->to_source, points, point_count, out_points);
}

void pt_placement_to_input(const pt_placement *placement, const double *points, int64_t point_count,
                           double *out_points) {
  map_points(placement->to_input, points, point_count, out_points);
}
