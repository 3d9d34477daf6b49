/* Reads rows of any frame as planes of the model's channels. */
#ifndef PYTENSOR_IMAGE_READER_H
#define PYTENSOR_IMAGE_READER_H

#include "image/geometry.h"
#include "image/recipe.h"
#include "image/strip.h"

/* What to write into one entry of the destination. */
typedef struct pt_picture {
  pt_source source;
  pt_geometry geometry;
} pt_picture;

static inline bool pt_recipe_reads_alpha(const pt_recipe_spec *spec, const pt_source *source) {
  return source->alpha.data &&
         (pt_channel_count(spec) == 4 || spec->background != PT_BACKGROUND_NONE);
}

enum { PT_MAX_PIXEL_BYTES = 4 };

/* Components that are read together. */
typedef struct pt_group {
  pt_component members[PT_MAX_PIXEL_BYTES];
  size_t count;
  int32_t row_length; /* in pixels */
  /* If they are different bytes of the same small pixels: the first of those bytes, and how far
   * each is from it. Otherwise its `data` is NULL. */
  pt_component pixels;
  int32_t offsets[PT_MAX_PIXEL_BYTES];
} pt_group;

typedef struct pt_reader {
  const pt_source *source;
  const pt_recipe_spec *spec;
  const pt_row_kernels *kernels;
  size_t plane_count; /* 1 if every channel is the same */
  pt_group main;      /* luma, or else the colours and then any alpha */
  pt_group chroma;
  pt_planes yuv;      /* for rows on their way to RGB */
  pt_planes rgb;      /* and on their way to grey */
  uint8_t *alpha;     /* NULL unless rows are laid over the background */
  bool premultiplies; /* the colours of four planes are weighted by their alpha */
} pt_reader;

size_t pt_plane_count(const pt_recipe_spec *spec, const pt_picture *picture);

void pt_reader_carve(pt_carver *carver, const pt_recipe_spec *spec, const pt_picture *picture,
                     size_t max_width, pt_reader *out_reader);

/* Reads `width` pixels from (x, y) on, into a workspace. Those outside the frame are the pad. */
void pt_reader_read(const pt_reader *reader, int32_t x, int32_t y, size_t width,
                    const pt_planes *dst);

/* If the frame already has the planes that reading would give, as bytes of small pixels: the first
 * byte of pixel (0, 0). Otherwise NULL. */
const uint8_t *pt_reader_find_pixels(const pt_reader *reader, pt_interleaving *out_interleaving);

#endif
