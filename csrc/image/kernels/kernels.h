/* The image stage's kernels: small loops over rows of uint8, with one plane for each channel.
 *
 * A frame's memory is read exactly. Every other row is in a workspace, and a kernel may read or
 * write up to PT_ROW_SLACK_BYTES past its end. Every set gives the bits of the scalar one. */
#ifndef PYTENSOR_IMAGE_KERNELS_H
#define PYTENSOR_IMAGE_KERNELS_H

#include "copy/kernels/kernels.h"

/* One row of a picture, as 1 plane, 3 or 4. */
typedef struct pt_planes {
  uint8_t *data;
  size_t pitch; /* in bytes, from one plane to the next */
  size_t count;
} pt_planes;

/* Vectors multiply 16-bit numbers, so a longer weight is low + high * PT_HIGH_WEIGHT. */
enum { PT_HIGH_WEIGHT_BITS = 15, PT_HIGH_WEIGHT = 1 << PT_HIGH_WEIGHT_BITS };

/* Output i is the sum of lengths[i] pixels from firsts[i] on, times their weights, over 2^bits. */
typedef struct pt_taps {
  size_t count;
  size_t pitch; /* the weights that each output has room for: even, and zero past its length */
  int32_t *firsts;
  int32_t *lengths;
  int16_t *low;
  int16_t *high; /* NULL unless `has_long_weights` */
  double *scratch;
  bool is_antialiased; /* if so, there is a zero before and after each output's weights */
  bool has_long_weights;
  bool changes_nothing; /* the outputs are the pixels of the span */
  int bits;
  int32_t origin; /* the source pixel that the firsts count from */
  size_t span;    /* the pixels from there to the last that is read */
  size_t max_length;
} pt_taps;

static inline int32_t pt_taps_weight(const pt_taps *taps, size_t output, size_t tap) {
  const size_t at = output * taps->pitch + tap;
  return taps->low[at] + (taps->high ? taps->high[at] * PT_HIGH_WEIGHT : 0);
}

static inline size_t pt_taps_weight_bytes(const pt_taps *taps) {
  return taps->has_long_weights ? 3 : 2;
}

static inline bool pt_taps_copy_one(const pt_taps *taps, size_t output) {
  return taps->lengths[output] == 1 && pt_taps_weight(taps, output, 0) == 1 << taps->bits;
}

/* The most outputs that a horizontal kernel makes at a time. */
enum { PT_OUTPUTS_AT_ONCE = 16 };

/* Horizontal taps, rearranged for vectors.
 *
 * Each 16-byte lane loads a window of a row, picks four pairs of neighbours from it, and multiplies
 * them by their weights. It does so `step_count` times, moving along the row. An output takes
 * `spread` of the four pairs: 1, unless four outputs are too far apart for one window. So it takes
 * `spread` parts to make a vector of outputs.
 *
 * A set that has wide windows uses them where they fit. There a part is PT_OUTPUTS_AT_ONCE outputs
 * in one window, and each step takes four pixels for each. It multiplies them by the signed bytes
 * of their negated weights, with a vector for each byte. */
enum { PT_WIDE_WINDOW_BYTES = 128 };
typedef struct pt_windows {
  bool are_wide;
  size_t spread; /* 1, 2 or 4 */
  size_t step_count;
  int32_t *offsets;  /* for each part, where each lane's window starts */
  uint32_t *vectors; /* for each part: the picks, and then each step's low and any high weights */
} pt_windows;

/* The memory that comes next: a row of the frame, and one of the destination. A kernel that mostly
 * computes prefetches them as it goes, so that nothing has to wait for them. Any addresses are
 * safe. Each step is the bytes that go with PT_LOOKAHEAD_OUTPUTS of the kernel's outputs. */
enum { PT_LOOKAHEAD_OUTPUTS = 8 };
typedef struct pt_lookahead {
  uintptr_t src;
  uintptr_t dst;
  intptr_t src_step;
  intptr_t dst_step;
  intptr_t dst_channel_stride;
} pt_lookahead;

/* Where outputs are pages apart, prefetching is no help. */
static inline intptr_t pt_lookahead_step(double bytes_per_output) {
  const bool is_near = bytes_per_output > -4096 && bytes_per_output < 4096;
  return is_near ? (intptr_t)(bytes_per_output * PT_LOOKAHEAD_OUTPUTS) : 0;
}

/* Makes `taps->count` outputs in each plane. */
typedef void (*pt_across_fn)(const pt_planes *dst, const pt_planes *src, const pt_taps *taps,
                             const pt_windows *windows, const pt_lookahead *next);

/* Where the channels are in a frame's pixels, of which a kernel loads two at once. */
enum { PT_SAMPLE_BYTES = 8 };
typedef struct pt_interleaving {
  int32_t pixel_stride;
  int32_t channel_offsets[3]; /* of each plane, in a pixel */
} pt_interleaving;

/* Pairs of neighbours in a row of such pixels. Each has PT_SAMPLE_BYTES that can be read. A weight
 * is 16 * coarse + fine, so that vectors multiply bytes and sum in 16 bits. */
typedef struct pt_pixel_pairs {
  pt_interleaving interleaving;
  const int32_t *offsets; /* in bytes; a kernel may follow PT_OUTPUTS_AT_ONCE past `count` */
  const int8_t *coarse_weights;
  const int8_t *fine_weights;
  size_t count;
  bool halves; /* output i is the mean of pixels 2i and 2i + 1 */
} pt_pixel_pairs;

/* The two rows that make one output, and OpenCV's weights for them. */
typedef struct pt_row_pair {
  const uint8_t *rows[2];
  int16_t weights[2];
} pt_row_pair;

/* The sixteens in one of those weights, as many as a signed byte holds. */
static inline int pt_coarse_weight(int weight) {
  return weight >> 4 < INT8_MAX ? weight >> 4 : INT8_MAX;
}

typedef void (*pt_blend_pairs_fn)(const pt_planes *dst, const pt_row_pair *rows,
                                  const pt_pixel_pairs *pairs, const pt_lookahead *next);

/* Makes `width` pixels in each plane, from the rows of one output of `taps`. Those have the pitch
 * of `dst`, or for 16-bit sums twice that. If they are odd in number, one more is read. */
typedef void (*pt_down_fn)(const pt_planes *dst, const uint8_t *const *rows, size_t width,
                           const pt_taps *taps, size_t output);

/* A channel is (luma * max(0, Y - luma_floor) + its factors * (U - 128, V - 128)) / 2^20. */
enum { PT_YUV_BITS = 20 };
typedef struct pt_yuv_factors {
  int32_t luma_floor;
  int32_t luma;
  int32_t red_v;
  int32_t green_u;
  int32_t green_v;
  int32_t blue_u;
} pt_yuv_factors;

/* A sample drops some bits between its two blends, so that the second takes 16-bit numbers. */
enum { PT_POSITION_BITS = 14, PT_SAMPLE_DROPPED_BITS = 7 };

/* A line through a block of interleaved pixels, in perspective. */
typedef struct pt_sampling {
  /* Output i is at (x / depth, y / depth), where each of the three is start + step * (first + i).
   * Positions have PT_POSITION_BITS of fraction, and are clamped to `low` and `high`. */
  double starts[3];
  double steps[3];
  double low[2];
  double high[2];
  int32_t first;
  /* If so, the line is a column of the upright picture, and it rounds as that picture's rows would:
   * the `shifts` are added to the three last, and each sample is blended down before across. */
  bool is_transposed;
  double shifts[3];
  /* The pixel at `low`. PT_SAMPLE_BYTES can be read at each pixel up to `high`, and below it. The
   * pixel stride may be negative, with channel offsets that put both neighbours in those bytes. */
  const uint8_t *pixels;
  int32_t row_stride;
  pt_interleaving interleaving;
  pt_lookahead next; /* its `src` stands for `pixels`, some lines later */
} pt_sampling;

/* Rows of interleaved pixels, and room to resize them. Each of its parts has as many rows as a
 * vector has 32-bit elements. */
enum { PT_BLOCK_PARTS = 2, PT_BLOCK_LANE_ROWS = 4, PT_BLOCK_RUN_PIXELS = 32 };
typedef struct pt_row_block {
  const uint8_t *pixels; /* the one that the taps count from, in the first row */
  ptrdiff_t row_stride;
  ptrdiff_t row_bytes; /* that can be read from there on. So can a lane before their end. */
  pt_interleaving interleaving;
  uint8_t *ring;     /* for the pixels that are in use, turned */
  size_t ring_bytes; /* whole runs of pixels */
  uint8_t *sums; /* a vector for each part of each output. A lane has its rows of each channel in
                    turn. */
} pt_row_block;

/* Two lines of a model's map, and their weights. Lines have room for whole blocks. */
enum { PT_BLEND_BLOCK = 32 };
typedef struct pt_blend {
  const float *lines[2];
  float weights[2];
} pt_blend;

/* The kernels that pick pixels from here and there. */
typedef struct pt_gather_kernels {
  size_t lane_count; /* that the windows are made for; 0 if they are not used */
  pt_across_fn across;
  pt_across_fn across_to_sums; /* OpenCV's: 16 bits, with 7 of fraction */
  /* The same, into three planes, straight from a frame's row. */
  void (*pairs_to_sums)(const pt_planes *dst, const uint8_t *row, const pt_pixel_pairs *pairs,
                        const pt_lookahead *next);
  /* That for two rows, and then `down_from_sums`. The lookahead is for the upper row. */
  pt_blend_pairs_fn pairs_to_pixels;
  /* OpenCV's filter for a transposed picture, whose sums are those of the two rows. The first reads
   * a frame's rows, and the second planes of `pitch`, with windows that are not wide. */
  pt_blend_pairs_fn pairs_down_first;
  void (*planes_down_first)(const pt_planes *dst, const pt_row_pair *rows, size_t pitch,
                            const pt_taps *taps, const pt_windows *windows,
                            const pt_lookahead *next);
  void (*sample)(const pt_planes *dst, size_t width, const pt_sampling *line);
  void (*across_block)(const pt_row_block *block, const pt_taps *taps); /* NULL with no lanes */
} pt_gather_kernels;

typedef struct pt_row_kernels {
  size_t min_width; /* the fewest pixels that `unpack` and `pack` accept */
  /* Byte i of each pixel goes to dst[i], unless that is NULL. A pixel has 2, 3 or 4 bytes. */
  void (*unpack)(uint8_t *const *dst, const uint8_t *src, size_t width, size_t pixel_bytes);
  /* Three planes into pixels. It writes exactly. */
  void (*pack)(uint8_t *dst, const uint8_t *const *src, size_t width);
  /* Each plane's pixels, last first. It may read as far before a row as others do after it. */
  void (*reverse)(const pt_planes *dst, const pt_planes *src, size_t width);
  /* The planes of `src` are Y, and then U and V at half the width. */
  void (*yuv_to_rgb)(uint8_t *const *dst, const pt_planes *src, size_t width,
                     const pt_yuv_factors *factors);
  /* Lays a plane over one level, in place, with the rounding of Pillow's alpha_composite. */
  void (*lay_over)(uint8_t *plane, const uint8_t *alpha, size_t width, uint8_t background);
  pt_down_fn down;
  pt_down_fn down_from_sums;
  void (*blend_lines)(float *dst, const pt_blend *blend, size_t width);
  /* In each column, the first of the channels whose blend is largest. They are `pitch` floats
   * apart. NaN never wins. */
  void (*find_winners)(int32_t *dst, const pt_blend *blend, size_t width, size_t pitch,
                       int32_t channel_count);
  const pt_gather_kernels *gathers;
  /* As the two in `gathers`, for wide windows. NULL if the set has none. */
  pt_across_fn across_wide;
  pt_across_fn across_wide_to_sums;
} pt_row_kernels;

extern const pt_gather_kernels pt_avx2_gathers;
extern const pt_row_kernels pt_scalar_rows;
extern const pt_row_kernels pt_avx2_rows;
extern const pt_row_kernels pt_avx512_rows;
extern const pt_row_kernels pt_neon_rows;

/* The set for the same instructions as one of the copy engine's, and as the one that it uses. */
const pt_row_kernels *pt_row_kernels_matching(const pt_kernels *copying);
const pt_row_kernels *pt_row_kernels_active(void);
/* For tests, while nothing runs. NULL goes back to that set. */
void pt_row_kernels_activate(const pt_row_kernels *kernels);

/* The set whose `unpack` and `pack` accept this width. */
static inline const pt_row_kernels *pt_row_kernels_for(const pt_row_kernels *best, size_t width) {
  return width < best->min_width ? &pt_scalar_rows : best;
}

#endif
