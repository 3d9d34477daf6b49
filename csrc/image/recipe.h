/* The inside of a recipe. */
#ifndef PYTENSOR_IMAGE_RECIPE_H
#define PYTENSOR_IMAGE_RECIPE_H

#include "image/workspace.h"
#include "pytensor/image.h"

struct pt_recipe {
  atomic_size_t references;
  /* It has passed its checks, its arrays are `values`, and its `background_colour` is whole. */
  pt_recipe_spec spec;
  double values[3][3];
  pt_workspace_shelf shelf; /* the one part that calls change */
};

static inline int pt_channel_count(const pt_recipe_spec *spec) {
  return spec->channels == PT_CHANNELS_GREY ? 1 : 3;
}

#endif
