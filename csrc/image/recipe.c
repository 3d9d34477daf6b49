#include "image/recipe.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/fail.h"
#include "image/size_rules.h"
#include "memory/heap.h"

static pt_status check_side(const char *name, int64_t side) {
  if (side >= 0 && side <= PT_MAX_IMAGE_SIDE) return PT_OK;
  return PT_FAIL(PT_ERROR_SHAPE,
                 "a recipe's %s is %" PRId64 ", outside the limit of 1 to %d pixels", name, side,
                 PT_MAX_IMAGE_SIDE);
}

static pt_status check_values(const pt_recipe_spec *spec, const char *name, const double *values,
                              int64_t count) {
  if (count < 0 || (count > 0 && !values))
    return PT_FAIL(PT_ERROR_ARGUMENT, "'%s' is NULL or has a negative count (%" PRId64 ")", name,
                   count);
  if (count > 1 && count != pt_channel_count(spec))
    return PT_FAIL(PT_ERROR_SHAPE,
                   "'%s' has %" PRId64 " values. Give one number, or one per channel (%d)", name,
                   count, pt_channel_count(spec));
  for (int64_t i = 0; i < count; i++) {
    if (!isfinite(values[i]))
      return PT_FAIL(PT_ERROR_ARGUMENT, "'%s' must be finite, but has %g", name, values[i]);
  }
  return PT_OK;
}

static pt_status check_spec(const pt_recipe_spec *spec) {
  if ((unsigned)spec->fit > PT_FIT_SQUASH || (unsigned)spec->filter > PT_FILTER_OPENCV_NEAREST ||
      (unsigned)spec->crop_rounding > PT_CROP_DOWN || (unsigned)spec->channels > PT_CHANNELS_BGRA)
    return PT_FAIL(
        PT_ERROR_ARGUMENT,
        "a recipe's fit (%d), filter (%d), crop_rounding (%d) or channels (%d) is unknown",
        (int)spec->fit, (int)spec->filter, (int)spec->crop_rounding, (int)spec->channels);
  if ((unsigned)spec->background > PT_BACKGROUND_NONE)
    return PT_FAIL(PT_ERROR_ARGUMENT, "a recipe's background (%d) is unknown",
                   (int)spec->background);
  const uint8_t *colour = spec->background_colour;
  if (spec->background != PT_BACKGROUND_COLOUR && (colour[0] || colour[1] || colour[2]))
    return PT_FAIL(PT_ERROR_ARGUMENT,
                   "'background_colour' has a meaning only with PT_BACKGROUND_COLOUR");
  PT_TRY(check_side("height", spec->height));
  PT_TRY(check_side("width", spec->width));
  PT_TRY(check_side("short_side", spec->short_side));
  PT_TRY(check_side("long_side", spec->long_side));
  PT_TRY(check_side("target_height", spec->target_height));
  PT_TRY(check_side("target_width", spec->target_width));
  PT_TRY(check_side("multiple_of", spec->multiple_of));
  PT_TRY(pt_size_rule_check(spec));
  PT_TRY(check_values(spec, "scale", spec->scale, spec->scale_count));
  PT_TRY(check_values(spec, "mean", spec->mean, spec->mean_count));
  PT_TRY(check_values(spec, "std", spec->std, spec->std_count));
  for (int64_t i = 0; i < spec->std_count; i++) {
    if (spec->std[i] == 0)
      return PT_FAIL(PT_ERROR_ARGUMENT, "'std' has a 0, and the recipe would divide by it");
  }
  return PT_OK;
}

static const double *keep(double *kept, const double *values, int64_t count) {
  return count ? memcpy(kept, values, (size_t)count * sizeof *values) : NULL;
}

pt_status pt_recipe_create(const pt_recipe_spec *spec, pt_recipe **out_recipe) {
  PT_REQUIRE(out_recipe);
  *out_recipe = NULL;
  pt_recipe_spec whole;
  PT_TRY(pt_read_sized(spec, "pt_recipe_spec", sizeof whole, &whole));
  PT_TRY(check_spec(&whole));

  pt_recipe *recipe = pt_heap_allocate_zeroed(sizeof *recipe);
  if (!recipe) return PT_ERROR_OUT_OF_MEMORY;
  atomic_init(&recipe->references, 1);
  whole.scale = keep(recipe->values[0], whole.scale, whole.scale_count);
  whole.mean = keep(recipe->values[1], whole.mean, whole.mean_count);
  whole.std = keep(recipe->values[2], whole.std, whole.std_count);
  uint8_t *colour = whole.background_colour;
  if (whole.background == PT_BACKGROUND_WHITE) memset(colour, UINT8_MAX, 3);
  if (whole.channels == PT_CHANNELS_GREY) memset(colour, colour[0], 3);
  recipe->spec = whole;
  *out_recipe = recipe;
  return PT_OK;
}

void pt_recipe_retain(pt_recipe *recipe) {
  if (recipe) atomic_fetch_add(&recipe->references, 1);
}

void pt_recipe_release(pt_recipe *recipe) {
  if (!recipe || atomic_fetch_sub(&recipe->references, 1) > 1) return;
  pt_workspace_clear_shelf(&recipe->shelf);
  pt_heap_free(recipe);
}
