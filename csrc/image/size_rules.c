/* The order of the operations in each rule is its library's. A change in the last bit can change a
 * side by a pixel, or by a whole multiple. */
#include "image/size_rules.h"

#include <math.h>

#include "base/fail.h"

enum { X, Y };

enum { SHORT_SIDE = 1, LONG_SIDE = 2, TARGET_SIZE = 4, MULTIPLE_OF = 8, FIELD_COUNT = 4 };
static const char field_names[FIELD_COUNT][12] = {"short_side", "long_side", "target_size",
                                                  "multiple_of"};

static const struct {
  char name[12];
  uint8_t needs;
  uint8_t allows;
} rules[] = {[PT_SIZE_DETR] = {"detr", SHORT_SIDE, LONG_SIDE | MULTIPLE_OF},
             [PT_SIZE_DETR_MAX] = {"detr-max", TARGET_SIZE, MULTIPLE_OF},
             [PT_SIZE_YOLOS] = {"yolos", SHORT_SIDE | MULTIPLE_OF, LONG_SIDE},
             [PT_SIZE_VILT] = {"vilt", SHORT_SIDE | LONG_SIDE, MULTIPLE_OF},
             [PT_SIZE_SAM] = {"sam", LONG_SIDE, 0},
             [PT_SIZE_JANUS] = {"janus", LONG_SIDE, SHORT_SIDE},
             [PT_SIZE_DPT] = {"dpt", TARGET_SIZE, MULTIPLE_OF},
             [PT_SIZE_GLPN] = {"glpn", MULTIPLE_OF, 0},
             [PT_SIZE_PIXTRAL] = {"pixtral", LONG_SIDE, MULTIPLE_OF},
             [PT_SIZE_ULTRALYTICS] = {"ultralytics", TARGET_SIZE | MULTIPLE_OF, 0},
             [PT_SIZE_PADDLEOCR] = {"paddleocr", 0, 0}};

static pt_status check_fields(const pt_recipe_spec *spec) {
  if (!spec->target_height != !spec->target_width)
    return PT_FAIL(PT_ERROR_ARGUMENT, "'target_size' needs both a height and a width");
  const int64_t values[FIELD_COUNT] = {spec->short_side, spec->long_side, spec->target_height,
                                       spec->multiple_of};
  const char *rule = rules[spec->size_rule].name;
  const int needs = rules[spec->size_rule].needs;
  const int allows = needs | rules[spec->size_rule].allows;
  for (int i = 0; i < FIELD_COUNT; i++) {
    const int field = 1 << i;
    if (!values[i] && needs & field)
      return PT_FAIL(PT_ERROR_ARGUMENT, "the size rule \"%s\" needs '%s'", rule, field_names[i]);
    if (!values[i] || allows & field) continue;
    if (spec->size_rule)
      return PT_FAIL(PT_ERROR_ARGUMENT, "'%s' has no meaning with the size rule \"%s\"",
                     field_names[i], rule);
    if (field != SHORT_SIDE || !pt_fit_cuts_centre(spec->fit))
      return PT_FAIL(PT_ERROR_ARGUMENT, "'%s' has a meaning only %swith a 'size_rule'",
                     field_names[i],
                     field == SHORT_SIDE ? "if the fit is \"crop\" or \"squash\", or " : "");
  }
  return PT_OK;
}

/* What the recipe would have to be for its rule, or NULL if it is. */
static const char *find_lack(const pt_recipe_spec *spec) {
  const bool pads = spec->fit == PT_FIT_PAD || spec->fit == PT_FIT_LETTERBOX;
  if (spec->size_rule == PT_SIZE_PADDLEOCR && !spec->height) return "a 'size' with a height";
  if (pads) return NULL;
  if (spec->size_rule == PT_SIZE_PADDLEOCR || spec->size_rule == PT_SIZE_ULTRALYTICS)
    return "the fit \"letterbox\" or \"pad\"";
  if (spec->fit == PT_FIT_CROP || (spec->fit == PT_FIT_STRETCH && !spec->height && !spec->width))
    return NULL;
  return "the fit \"letterbox\", \"pad\" or \"crop\", or else \"stretch\" and no 'size'";
}

pt_status pt_size_rule_check(const pt_recipe_spec *spec) {
  if ((unsigned)spec->size_rule > PT_SIZE_PADDLEOCR)
    return PT_FAIL(PT_ERROR_ARGUMENT, "a recipe's size_rule (%d) is unknown", (int)spec->size_rule);
  PT_TRY(check_fields(spec));
  const char *lack = spec->size_rule ? find_lack(spec) : NULL;
  if (!lack) return PT_OK;
  return PT_FAIL(PT_ERROR_ARGUMENT, "the size rule \"%s\" needs %s", rules[spec->size_rule].name,
                 lack);
}

static double detr_side(const pt_recipe_spec *spec, const double *sides, int axis) {
  const double shorter = fmin(sides[X], sides[Y]);
  const double longer = fmax(sides[X], sides[Y]);
  const double limit = (double)spec->long_side;
  double wanted = (double)spec->short_side;
  if (limit > 0 && longer / shorter * wanted > limit) wanted = limit * shorter / longer;
  /* A picture whose short side is right already keeps its size, even if that is past the limit. */
  const bool may_stay = spec->size_rule == PT_SIZE_DETR || sides[Y] <= sides[X];
  if (may_stay && shorter == nearbyint(wanted)) return nearbyint(sides[axis]);
  const bool is_short = axis == (sides[X] < sides[Y] ? X : Y);
  return is_short ? nearbyint(wanted) : floor(wanted * longer / shorter);
}

static double vilt_side(const pt_recipe_spec *spec, const double *sides, int axis) {
  const int long_axis = sides[Y] < sides[X] ? X : Y;
  double sizes[2];
  sizes[!long_axis] = (double)spec->short_side;
  sizes[long_axis] = sizes[!long_axis] / sides[!long_axis] * sides[long_axis];
  const double shrink = (double)spec->long_side / fmax(sizes[X], sizes[Y]);
  return floor(fmin(shrink, 1) * sizes[axis] + 0.5);
}

static double ruled_side(const pt_recipe_spec *spec, const double *sides, int axis) {
  const double side = sides[axis];
  const double longer = fmax(sides[X], sides[Y]);
  const double long_side = (double)spec->long_side;
  const double multiple = fmax(1, (double)spec->multiple_of);
  const double across = (double)spec->target_width / sides[X];
  const double down = (double)spec->target_height / sides[Y];
  switch (spec->size_rule) {
  case PT_SIZE_DETR:
    return ceil(detr_side(spec, sides, axis) / multiple) * multiple;
  case PT_SIZE_DETR_MAX:
    return ceil(floor(side * fmin(across, down)) / multiple) * multiple;
  case PT_SIZE_YOLOS:
    return floor(detr_side(spec, sides, axis) / multiple) * multiple;
  case PT_SIZE_VILT:
    return floor(vilt_side(spec, sides, axis) / multiple) * multiple;
  case PT_SIZE_SAM:
    return floor(side * (long_side / longer) + 0.5);
  case PT_SIZE_JANUS:
    return fmax(nearbyint(side * (long_side / longer)), (double)spec->short_side);
  case PT_SIZE_DPT:
    return nearbyint((fabs(1 - across) < fabs(1 - down) ? across : down) * side / multiple) *
           multiple;
  case PT_SIZE_GLPN:
    return floor(side / multiple) * multiple;
  case PT_SIZE_PIXTRAL:
    return ceil(floor(side / fmax(longer / long_side, 1)) / multiple) * multiple;
  case PT_SIZE_ULTRALYTICS:
    return nearbyint(side * fmin(across, down));
  default:
    return axis == Y ? (double)spec->height : ceil((double)spec->height * (sides[X] / sides[Y]));
  }
}

pt_status pt_size_rule_apply(const pt_recipe_spec *spec, const double *sides,
                             pt_ruled_size *out_size) {
  for (int axis = X; axis <= Y; axis++) {
    const double side = out_size->resized[axis] = out_size->padded[axis] =
        ruled_side(spec, sides, axis);
    if (side < 1)
      return PT_FAIL(PT_ERROR_SHAPE,
                     "by the size rule \"%s\", a picture %g wide and %g high would have a %s of 0",
                     rules[spec->size_rule].name, sides[X], sides[Y],
                     axis == X ? "width" : "height");
    if (spec->size_rule != PT_SIZE_ULTRALYTICS) continue;
    const int64_t spare = (axis == X ? spec->target_width : spec->target_height) - (int64_t)side;
    out_size->padded[axis] += (double)(spare % spec->multiple_of);
  }
  return PT_OK;
}
