/* The image stage: from a frame to a model's input, in one pass.
 *
 * A recipe says how to fit, resize, pad and normalise. Each filter gives the same pixels as the
 * library that it is named after, with every instruction set and number of threads.
 *
 * Coordinates are (x, y), and pixel (0, 0) covers 0 to 1. A call has finished with its tensors,
 * frames and regions when it returns. */
#ifndef PYTENSOR_IMAGE_H
#define PYTENSOR_IMAGE_H

#include "pytensor/tensor.h"

PT_BEGIN_DECLS

/* The longest side of a frame, a region or an input, in pixels. */
#define PT_MAX_IMAGE_SIDE 65535

typedef enum pt_pixel_format {
  /* Grey, grey with alpha, RGB or RGBA, for 1 to 4 channels. An alpha that is 0 everywhere is
   * refused, unless the recipe drops it: cameras and screens leave that byte unset. */
  PT_PIXELS_BY_CHANNELS = 0,
  PT_PIXELS_RGB = 1,
  PT_PIXELS_BGR = 2,
  PT_PIXELS_RGBA = 3, /* in these two, the fourth byte is ignored */
  PT_PIXELS_BGRA = 4,
  PT_PIXELS_GREY = 5,
  PT_PIXELS_YUYV = 6,       /* [H, W, 2] */
  PT_PIXELS_I420 = 7,       /* [3H/2, W]; or Y [H, W], with U and V [ceil(H/2), ceil(W/2)] */
  PT_PIXELS_NV12 = 8,       /* [3H/2, W]; or Y [H, W], with UV [ceil(H/2), ceil(W/2), 2] */
  PT_PIXELS_NV21 = 9,       /* likewise, with V before U */
  PT_PIXELS_WITH_ALPHA = 10 /* grey or RGB, and then an alpha that may be 0 everywhere */
} pt_pixel_format;

typedef enum pt_yuv_matrix { PT_YUV_BT601 = 0, PT_YUV_BT709 = 1 } pt_yuv_matrix;
typedef enum pt_yuv_range { PT_YUV_LIMITED = 0, PT_YUV_FULL = 1 } pt_yuv_range;

/* A picture in host memory. Each plane is uint8, with any strides. Its axes are HW or HWC, unless
 * its layout says otherwise. Planes that are not used are NULL. */
typedef struct pt_frame {
  size_t struct_size;
  const pt_tensor *planes[3];
  pt_pixel_format format;
  pt_yuv_matrix matrix;
  pt_yuv_range range;
  /* Which way is up, by EXIF's numbers 1 to 8. 1 is as it is stored, and so is 0. A picture that
   * has to be turned a quarter clockwise is 6. Sizes, regions and placements are upright. */
  int64_t orientation;
  /* For a picture that was decoded smaller, its upright size before that. Otherwise both are 0.
   * The planes have that size over a power of two, rounded up, as a JPEG decoder gives it. Sizes,
   * regions and placements are those of the whole picture. */
  int64_t whole_height;
  int64_t whole_width;
} pt_frame;

typedef enum pt_region_kind {
  PT_REGION_WHOLE = 0,
  PT_REGION_BOX = 1,          /* x0, y0, x1, y1, which are rounded to whole pixels */
  PT_REGION_QUADRILATERAL = 2 /* four corners, clockwise from the top left; sampled bilinearly */
} pt_region_kind;

/* A part of a frame. What it has outside the frame is the recipe's `pad`. */
typedef struct pt_region {
  pt_region_kind kind;
  double coordinates[8];
} pt_region;

typedef enum pt_fit {
  PT_FIT_STRETCH = 0,
  PT_FIT_LETTERBOX = 1, /* all of the picture, in its own aspect, centred in padding */
  PT_FIT_PAD = 2,       /* the same, at the top left */
  PT_FIT_CROP = 3,      /* resized to `short_side`, and then the centre is cut out */
  PT_FIT_COVER = 4,     /* the largest centred box of the input's aspect */
  PT_FIT_SQUASH = 5     /* as the crop, but both sides are resized to `short_side` */
} pt_fit;

/* The library whose arithmetic gives the size that a picture is resized to. The fit then only
 * places it: a stretch needs an input of that very size, a letterbox or a pad takes a larger one
 * too, and a crop cuts out the centre. "Up", "down" and "nearest" say how each side then becomes a
 * multiple of `multiple_of`. */
typedef enum pt_size_rule {
  PT_SIZE_BY_FIT = 0,   /* no rule: the fit works it out from the input's size */
  PT_SIZE_DETR = 1,     /* `short_side`, or less if the other would pass `long_side`; up */
  PT_SIZE_DETR_MAX = 2, /* the most that fits in the target size, truncated; up */
  PT_SIZE_YOLOS = 3,    /* as DETR; down */
  PT_SIZE_VILT = 4,     /* as DETR, with halves rounded up; down */
  PT_SIZE_SAM = 5,      /* `long_side`, with halves rounded up */
  PT_SIZE_JANUS = 6,    /* `long_side`, and no side under `short_side` */
  PT_SIZE_DPT = 7,      /* the target height or width, whichever scales it less; nearest */
  PT_SIZE_GLPN = 8,     /* its own size; down */
  PT_SIZE_PIXTRAL = 9,  /* its own size, or less if it passes `long_side`; up */
  /* A letterbox in the target size, with all whole multiples left out of the padding. */
  PT_SIZE_ULTRALYTICS = 10,
  /* The recipe's height, and a width that is rounded up. A narrower input squeezes it. */
  PT_SIZE_PADDLEOCR = 11
} pt_size_rule;

typedef enum pt_filter {
  PT_FILTER_PILLOW_BILINEAR = 0,
  PT_FILTER_PILLOW_BICUBIC = 1,
  PT_FILTER_PILLOW_LANCZOS = 2,
  PT_FILTER_PILLOW_BOX = 3,
  PT_FILTER_PILLOW_NEAREST = 4,
  PT_FILTER_TORCH_BILINEAR = 5, /* these two are with antialiasing */
  PT_FILTER_TORCH_BICUBIC = 6,
  PT_FILTER_OPENCV_LINEAR = 7,
  PT_FILTER_OPENCV_NEAREST = 8
} pt_filter;

/* Where a crop starts if an odd number of pixels is spare. */
typedef enum pt_crop_rounding { PT_CROP_EVEN = 0, PT_CROP_DOWN = 1 } pt_crop_rounding;

typedef enum pt_channels {
  PT_CHANNELS_RGB = 0,
  PT_CHANNELS_BGR = 1,
  PT_CHANNELS_GREY = 2,
  PT_CHANNELS_RGBA = 3, /* these two keep the alpha, and a picture that has none is opaque */
  PT_CHANNELS_BGRA = 4
} pt_channels;

/* What a picture with alpha is laid over, before it is resized. */
typedef enum pt_background {
  PT_BACKGROUND_WHITE = 0,
  PT_BACKGROUND_COLOUR = 1, /* the recipe's `background_colour` */
  PT_BACKGROUND_NONE = 2    /* the alpha is dropped */
} pt_background;

/* `pad`, `background_colour`, `scale`, `mean` and `std` are in the order of `channels`. The last
 * three each have no value, one, or one per channel, and work as in pt_tensor_copy. */
typedef struct pt_recipe_spec {
  size_t struct_size;
  int64_t height; /* of the input; 0 for whatever the destination has */
  int64_t width;
  int64_t short_side; /* for a size rule, or a crop or squash, where 0 is the input's longer side */
  pt_fit fit;
  pt_filter filter;
  pt_crop_rounding crop_rounding;
  pt_channels channels;
  uint8_t pad[3];
  const double *scale;
  const double *mean;
  const double *std;
  int64_t scale_count;
  int64_t mean_count;
  int64_t std_count;
  pt_background background;
  uint8_t background_colour[3];
  uint8_t pad_alpha; /* the fourth channel of `pad` */
  bool zero_padding; /* the fit pads with 0 after normalising, and `pad` is only for regions */
  pt_size_rule size_rule;
  int64_t long_side; /* these four are for the size rules that use them, and otherwise 0 */
  int64_t target_height;
  int64_t target_width;
  int64_t multiple_of;
} pt_recipe_spec;

/* Where a picture went in the input. */
typedef struct pt_placement {
  int64_t top; /* these four are the part of the input that the fit did not pad */
  int64_t left;
  int64_t height;
  int64_t width;
  double to_source[9]; /* row-major matrices that map (x, y, 1), in perspective */
  double to_input[9];
} pt_placement;

/* Immutable, and usable from many threads at once. It keeps the tables of the sizes that it last
 * resized, so create it once and use it for every frame. */
typedef struct pt_recipe pt_recipe;

/* A NULL spec has all the defaults. The caller releases the recipe. */
PT_API pt_status pt_recipe_create(const pt_recipe_spec *spec, pt_recipe **out_recipe);
PT_API void pt_recipe_retain(pt_recipe *recipe);
PT_API void pt_recipe_release(pt_recipe *recipe);

/* Checks that `dst` suits the recipe, as a write does, but in any memory. An unscaled recipe, whose
 * values are 0 to 255, is refused if the dtype or the quantization of `dst` cannot hold them.
 * `is_batch` says whether the axis N is to be filled. */
PT_API pt_status pt_recipe_check_destination(const pt_recipe *recipe, const pt_tensor *dst,
                                             bool is_batch);

/* Fills `dst`, which is in host memory and may have any strides and dtype. Its layout has H, W and,
 * unless the recipe is grey, C. Its other axes have size 1. `region` and `out_placement` may be
 * NULL. If `dst` overlaps the frame, it is as if the frame were read first. */
PT_API pt_status pt_recipe_write(const pt_recipe *recipe, const pt_tensor *dst,
                                 const pt_frame *frame, const pt_region *region,
                                 pt_placement *out_placement);

/* Fills the first `count` entries of the N axis of `dst`, and leaves the others alone. `frames` has
 * `count` entries, which may repeat. So do `regions` and `out_placements`, unless they are NULL. */
PT_API pt_status pt_recipe_write_batch(const pt_recipe *recipe, const pt_tensor *dst,
                                       const pt_frame *const *frames, const pt_region *regions,
                                       int64_t count, pt_placement *out_placements);

/* The size of a new input for this picture: the recipe's, where a side of 0 follows the size
 * rule, or else the picture's aspect. `region` may be NULL. */
PT_API pt_status pt_recipe_calc_size(const pt_recipe *recipe, const pt_frame *frame,
                                     const pt_region *region, int64_t *out_height,
                                     int64_t *out_width);

/* Where a write would put the picture in an input of this size. It reads no pixels. */
PT_API pt_status pt_recipe_calc_placement(const pt_recipe *recipe, const pt_frame *frame,
                                          const pt_region *region, int64_t height, int64_t width,
                                          pt_placement *out_placement);

/* Checks a frame's planes against its format, and gives its upright size in pixels. */
PT_API pt_status pt_frame_calc_size(const pt_frame *frame, int64_t *out_height, int64_t *out_width);

/* These map `point_count` pairs of x and y, from the input to the frame and the other way.
 * `out_points` may be `points`. No pointer may be NULL. */
PT_API void pt_placement_to_source(const pt_placement *placement, const double *points,
                                   int64_t point_count, double *out_points);
PT_API void pt_placement_to_input(const pt_placement *placement, const double *points,
                                  int64_t point_count, double *out_points);

/* Gives a model's mask, depth or heat map at the picture's size. `map` is [h, w] or [C, h, w], of
 * floats or quantized, and covers the whole input, whose size is given. The last two axes of `dst`
 * are the upright picture's. Both are in host memory, with any strides.
 *
 * Each pixel's centre is sampled bilinearly, with the map's edges repeated. `dst` is float32, with
 * the map's channels, and 0 where the model did not see the picture. With `argmax` it is [H, W] of
 * the winning channel, as uint8, int16, int32 or int64, and 255 or -1 where unseen. */
PT_API pt_status pt_placement_map_to_source(const pt_placement *placement, int64_t input_height,
                                            int64_t input_width, const pt_tensor *map, bool argmax,
                                            const pt_tensor *dst);

PT_END_DECLS

#endif
