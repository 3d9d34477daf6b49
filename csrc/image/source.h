/* A frame that has passed its checks: addresses and strides, with no handles. */
#ifndef PYTENSOR_IMAGE_SOURCE_H
#define PYTENSOR_IMAGE_SOURCE_H

#include "pytensor/image.h"

/* The bytes of one colour, or of Y, U or V. */
typedef struct pt_component {
  const uint8_t *data;
  ptrdiff_t pixel_stride;
  /* Rows go in pairs, since an I420 frame in one array has two rows of chroma to each of its own.
   */
  ptrdiff_t odd_row_offset;
  ptrdiff_t row_pair_stride;
} pt_component;

static inline const uint8_t *pt_component_at(const pt_component *component, int32_t x, int32_t y) {
  return component->data + (y >> 1) * component->row_pair_stride +
         (y & 1) * component->odd_row_offset + x * component->pixel_stride;
}

typedef enum pt_colours { PT_GREY, PT_RGB, PT_YUV_422, PT_YUV_420 } pt_colours;

/* The upright picture before any reduction. Along each axis, (x, y), its position p is at
 * lead + p * scale in the pixels that there are. */
typedef struct pt_whole {
  int32_t sides[2];
  double scale;
  double leads[2];
} pt_whole;

/* All of it is as the pixels lie in memory, but for the last three fields. */
typedef struct pt_source {
  int32_t height;
  int32_t width;
  pt_colours colours;
  pt_yuv_matrix matrix;
  pt_yuv_range range;
  pt_component components[3]; /* R, G and B, or Y, U and V; grey is in all three */
  pt_component alpha;         /* its `data` is NULL if there is none */
  int32_t chroma_lead[2]; /* for x and y: 1 if the first pixel shares its chroma with no other */
  bool is_mirrored;       /* for the upright picture, each row is reversed */
  bool is_transposed;     /* and then the rows become columns */
  pt_whole whole;
} pt_source;

static inline int32_t pt_source_upright_height(const pt_source *source) {
  return source->is_transposed ? source->width : source->height;
}

static inline int32_t pt_source_upright_width(const pt_source *source) {
  return source->is_transposed ? source->height : source->width;
}

enum { PT_MAX_ORIENTATION = 8 };

/* Describes the source anew, with rows that run forwards through memory, and notes how the upright
 * picture differs from that. So a turned view and a frame that says it is turned are read alike.
 * `orientation` is from 0 to PT_MAX_ORIENTATION. No pixel moves. */
void pt_source_orient(pt_source *source, int orientation);

/* Sets `whole`, once the source is oriented, or refuses a size that its pixels are not of. */
pt_status pt_source_find_whole(pt_source *source, const pt_frame *frame);

/* Refuses an alpha that is 0 everywhere. */
pt_status pt_source_check_alpha(const pt_source *source);

#endif
