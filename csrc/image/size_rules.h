/* Sizes that follow the picture: the size that each library resizes it to. Sides are (x, y). */
#ifndef PYTENSOR_IMAGE_SIZE_RULES_H
#define PYTENSOR_IMAGE_SIZE_RULES_H

#include "pytensor/image.h"

static inline bool pt_fit_cuts_centre(pt_fit fit) {
  return fit == PT_FIT_CROP || fit == PT_FIT_SQUASH;
}

/* Checks that the recipe has what its rule needs, and nothing that it would ignore. */
pt_status pt_size_rule_check(const pt_recipe_spec *spec);

typedef struct pt_ruled_size {
  double resized[2];
  double padded[2]; /* with the padding that the rule itself asks for */
} pt_ruled_size;

/* For a recipe that has a rule. It refuses a picture that would lose a side altogether. */
pt_status pt_size_rule_apply(const pt_recipe_spec *spec, const double *sides,
                             pt_ruled_size *out_size);

#endif
