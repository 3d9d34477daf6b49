/* Regions and fits: which part of a frame goes to which part of an input. */
#ifndef PYTENSOR_IMAGE_GEOMETRY_H
#define PYTENSOR_IMAGE_GEOMETRY_H

#include "image/source.h"

/* One axis of a resize. Of the region's `source_size` pixels, the span from `begin` to `end`
 * becomes `size` pixels, and `count` of those are kept, from `first` on. */
typedef struct pt_scaling {
  double begin;
  double end;
  int32_t source_size;
  int32_t size;
  int32_t first;
  int32_t count;
  /* No pixel before `low` or after `high` is read. Those two stand for them, as all are padding. */
  int32_t low;
  int32_t high;
  bool is_upright_y; /* which axis it is in the upright picture */
  bool is_reversed;  /* both the pixels and those kept lie the other way round in memory */
} pt_scaling;

static inline int32_t pt_scaling_read_count(const pt_scaling *scaling) {
  return scaling->high - scaling->low + 1;
}

/* The placement is upright. The rest is along the source's own rows and columns, so that only the
 * result is turned, unless `turns_source`. */
typedef struct pt_geometry {
  pt_region_kind kind;
  int32_t left; /* a box's corner in the frame */
  int32_t top;
  pt_scaling x; /* a quadrilateral needs only the counts */
  pt_scaling y;
  pt_placement placement;
  bool turns_source; /* it is transposed, and that is less work than turning the result */
} pt_geometry;

static inline bool pt_geometry_is_transposed(const pt_geometry *geometry) {
  return geometry->x.is_upright_y;
}

static inline bool pt_geometry_is_inside(const pt_geometry *geometry, const pt_source *source) {
  return geometry->left >= 0 && geometry->left + geometry->x.source_size <= source->width &&
         geometry->top >= 0 && geometry->top + geometry->y.source_size <= source->height;
}

pt_status pt_check_input_size(int64_t height, int64_t width);

/* For an input of `height` by `width`. `region` may be NULL. */
pt_status pt_geometry_make(const pt_recipe_spec *spec, const pt_source *source,
                           const pt_region *region, int32_t height, int32_t width,
                           pt_geometry *out_geometry);

/* As pt_recipe_calc_size. */
pt_status pt_geometry_calc_size(const pt_recipe_spec *spec, const pt_source *source,
                                const pt_region *region, int64_t *out_height, int64_t *out_width);

#endif
