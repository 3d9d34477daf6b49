/* The inside of a recipe. */
#ifndef PYTENSOR_IMAGE_RECIPE_H
#define PYTENSOR_IMAGE_RECIPE_H

#include "copy/kernels/kernels.h"
#include "image/workspace.h"
#include "pytensor/image.h"

struct pt_recipe {
  atomic_size_t references;
  /* It has passed its checks, its arrays are `values`, and its `background_colour` is whole. */
  pt_recipe_spec spec;
  double values[3][PT_MAX_CHANNELS];
  pt_workspace_shelf shelf; /* the one part that calls change */
};

static inline int pt_channel_count(const pt_recipe_spec *spec) {
  return spec->channels == PT_CHANNELS_GREY ? 1 : spec->channels < PT_CHANNELS_GREY ? 3 : 4;
}

static inline uint8_t pt_pad_of(const pt_recipe_spec *spec, size_t channel) {
  return channel < 3 ? spec->pad[channel] : spec->pad_alpha;
}

#endif
