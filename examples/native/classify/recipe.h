/* From `pytensor inspect --c`. Give &recipe_spec to pt_recipe_create. */
#include <pytensor/image.h>

static const double recipe_scale[] = {0.00392156862745098};
static const double recipe_mean[] = {0.485, 0.456, 0.406};
static const double recipe_std[] = {0.229, 0.224, 0.225};
static const pt_recipe_spec recipe_spec = {
    /* struct_size */ sizeof(pt_recipe_spec),
    /* height */ 224,
    /* width */ 224,
    /* short_side */ 256,
    /* fit */ PT_FIT_CROP,
    /* filter */ PT_FILTER_PILLOW_BICUBIC,
    /* crop_rounding */ PT_CROP_DOWN,
    /* channels */ PT_CHANNELS_RGB,
    /* pad */ {0, 0, 0},
    /* scale */ recipe_scale,
    /* mean */ recipe_mean,
    /* std */ recipe_std,
    /* scale_count */ 1,
    /* mean_count */ 3,
    /* std_count */ 3,
    /* background */ PT_BACKGROUND_COLOUR,
    /* background_colour */ {255, 255, 255},
    /* pad_alpha */ 0,
    /* zero_padding */ false,
    /* size_rule */ PT_SIZE_BY_FIT,
    /* long_side */ 0,
    /* target_height */ 0,
    /* target_width */ 0,
    /* multiple_of */ 0,
};
