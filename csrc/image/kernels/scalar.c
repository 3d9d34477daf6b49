/* The kernels in plain C, which define the bits, and the choice among the sets. */
#include <math.h>
#include <string.h>

#include "image/kernels/kernels.h"

static uint8_t to_pixel(int32_t sum, int bits) {
  const int32_t rounded = sum + (1 << (bits - 1));
  if (rounded < 0) return 0;
  return rounded >> bits > UINT8_MAX ? UINT8_MAX : (uint8_t)(rounded >> bits);
}

static void unpack(uint8_t *const *dst, const uint8_t *src, size_t width, size_t pixel_bytes) {
  for (size_t i = 0; i < pixel_bytes; i++) {
    uint8_t *plane = dst[i];
    for (size_t x = 0; plane && x < width; x++) plane[x] = src[x * pixel_bytes + i];
  }
}

static void pack(uint8_t *dst, const uint8_t *const *src, size_t width) {
  for (size_t i = 0; i < 3; i++) {
    const uint8_t *plane = src[i];
    for (size_t x = 0; x < width; x++) dst[3 * x + i] = plane[x];
  }
}

static void reverse(const pt_planes *dst, const pt_planes *src, size_t width) {
  for (size_t plane = 0; plane < dst->count; plane++) {
    for (size_t x = 0; x < width; x++)
      dst->data[plane * dst->pitch + x] = src->data[plane * src->pitch + width - 1 - x];
  }
}

static void yuv_to_rgb(uint8_t *const *dst, const pt_planes *src, size_t width,
                       const pt_yuv_factors *factors) {
  for (size_t x = 0; x < width; x++) {
    const int32_t level = src->data[x] - factors->luma_floor;
    const int32_t luma = level > 0 ? level * factors->luma : 0;
    const int32_t u = src->data[src->pitch + x / 2] - 128;
    const int32_t v = src->data[2 * src->pitch + x / 2] - 128;
    dst[0][x] = to_pixel(luma + factors->red_v * v, PT_YUV_BITS);
    dst[1][x] = to_pixel(luma + factors->green_u * u + factors->green_v * v, PT_YUV_BITS);
    dst[2][x] = to_pixel(luma + factors->blue_u * u, PT_YUV_BITS);
  }
}

static void lay_over(uint8_t *plane, const uint8_t *alpha, size_t width, uint8_t background) {
  for (size_t x = 0; x < width; x++)
    plane[x] = (uint8_t)((plane[x] * alpha[x] + background * (255 - alpha[x]) + 127) / 255);
}

static int32_t sum_across(const uint8_t *row, const pt_taps *taps, size_t output) {
  const uint8_t *pixels = row + taps->firsts[output];
  int32_t sum = 0;
  for (size_t i = 0; i < (size_t)taps->lengths[output]; i++)
    sum += pixels[i] * pt_taps_weight(taps, output, i);
  return sum;
}

static void across(const pt_planes *dst, const pt_planes *src, const pt_taps *taps,
                   const pt_windows *windows, const pt_lookahead *next) {
  (void)windows;
  (void)next;
  for (size_t plane = 0; plane < dst->count; plane++) {
    for (size_t x = 0; x < taps->count; x++)
      dst->data[plane * dst->pitch + x] =
          to_pixel(sum_across(src->data + plane * src->pitch, taps, x), taps->bits);
  }
}

static void across_to_sums(const pt_planes *dst, const pt_planes *src, const pt_taps *taps,
                           const pt_windows *windows, const pt_lookahead *next) {
  (void)windows;
  (void)next;
  for (size_t plane = 0; plane < dst->count; plane++) {
    for (size_t x = 0; x < taps->count; x++) {
      const int16_t sum = (int16_t)(sum_across(src->data + plane * src->pitch, taps, x) >> 4);
      memcpy(dst->data + plane * dst->pitch + x * sizeof sum, &sum, sizeof sum);
    }
  }
}

static int16_t weight_of(const pt_pixel_pairs *pairs, size_t x, size_t tap) {
  return (int16_t)(16 * pairs->coarse_weights[2 * x + tap] + pairs->fine_weights[2 * x + tap]);
}

static int16_t sum_pair(const uint8_t *row, const pt_pixel_pairs *pairs, size_t plane, size_t x) {
  const uint8_t *tap = row + pairs->offsets[x] + pairs->interleaving.channel_offsets[plane];
  const int weights[2] = {weight_of(pairs, x, 0), weight_of(pairs, x, 1)};
  const int right = weights[1] ? tap[pairs->interleaving.pixel_stride] : 0;
  return (int16_t)((tap[0] * weights[0] + right * weights[1]) >> 4);
}

static void pairs_to_sums(const pt_planes *dst, const uint8_t *row, const pt_pixel_pairs *pairs,
                          const pt_lookahead *next) {
  (void)next;
  for (size_t plane = 0; plane < 3; plane++) {
    for (size_t x = 0; x < pairs->count; x++) {
      const int16_t sum = sum_pair(row, pairs, plane, x);
      memcpy(dst->data + plane * dst->pitch + x * sizeof sum, &sum, sizeof sum);
    }
  }
}

/* OpenCV's vertical pass, which truncates each product by itself. */
static uint8_t blend_sums(const int16_t *sums, const int16_t *weights) {
  return to_pixel((sums[0] * weights[0] >> 16) + (sums[1] * weights[1] >> 16), 2);
}

static void pairs_to_pixels(const pt_planes *dst, const pt_row_pair *rows,
                            const pt_pixel_pairs *pairs, const pt_lookahead *next) {
  (void)next;
  for (size_t plane = 0; plane < 3; plane++) {
    for (size_t x = 0; x < pairs->count; x++) {
      int16_t sums[2];
      for (size_t i = 0; i < 2; i++) sums[i] = sum_pair(rows->rows[i], pairs, plane, x);
      dst->data[plane * dst->pitch + x] = blend_sums(sums, rows->weights);
    }
  }
}

/* Blends the sums of two columns, which are at `at` in the rows and `apart` further on. */
static uint8_t blend_columns(const pt_row_pair *rows, size_t at, size_t apart,
                             const int16_t *weights) {
  int16_t sums[2] = {0};
  for (size_t i = 0; i < (weights[1] ? 2 : 1); i++, at += apart)
    sums[i] =
        (int16_t)((rows->rows[0][at] * rows->weights[0] + rows->rows[1][at] * rows->weights[1]) >>
                  4);
  return blend_sums(sums, weights);
}

static void pairs_down_first(const pt_planes *dst, const pt_row_pair *rows,
                             const pt_pixel_pairs *pairs, const pt_lookahead *next) {
  (void)next;
  const pt_interleaving *pixels = &pairs->interleaving;
  for (size_t plane = 0; plane < 3; plane++) {
    for (size_t x = 0; x < pairs->count; x++) {
      const int16_t weights[2] = {weight_of(pairs, x, 0), weight_of(pairs, x, 1)};
      const int32_t at = pairs->offsets[x] + pixels->channel_offsets[plane];
      dst->data[plane * dst->pitch + x] =
          blend_columns(rows, (size_t)at, (size_t)pixels->pixel_stride, weights);
    }
  }
}

static void planes_down_first(const pt_planes *dst, const pt_row_pair *rows, size_t pitch,
                              const pt_taps *taps, const pt_windows *windows,
                              const pt_lookahead *next) {
  (void)windows;
  (void)next;
  for (size_t plane = 0; plane < dst->count; plane++) {
    for (size_t x = 0; x < taps->count; x++)
      dst->data[plane * dst->pitch + x] = blend_columns(
          rows, plane * pitch + (size_t)taps->firsts[x], 1, &taps->low[x * taps->pitch]);
  }
}

static void down(const pt_planes *dst, const uint8_t *const *rows, size_t width,
                 const pt_taps *taps, size_t output) {
  for (size_t plane = 0; plane < dst->count; plane++) {
    for (size_t at = plane * dst->pitch; at < plane * dst->pitch + width; at++) {
      int32_t sum = 0;
      for (size_t i = 0; i < (size_t)taps->lengths[output]; i++)
        sum += rows[i][at] * pt_taps_weight(taps, output, i);
      dst->data[at] = to_pixel(sum, taps->bits);
    }
  }
}

static void down_from_sums(const pt_planes *dst, const uint8_t *const *rows, size_t width,
                           const pt_taps *taps, size_t output) {
  for (size_t plane = 0; plane < dst->count; plane++) {
    for (size_t at = plane * dst->pitch; at < plane * dst->pitch + width; at++) {
      int16_t sums[2];
      for (size_t i = 0; i < 2; i++) memcpy(&sums[i], rows[i] + at * sizeof *sums, sizeof *sums);
      dst->data[at] = blend_sums(sums, &taps->low[output * taps->pitch]);
    }
  }
}

static float blend_at(const pt_blend *blend, size_t at) {
  return blend->lines[0][at] * blend->weights[0] + blend->lines[1][at] * blend->weights[1];
}

static void blend_lines(float *dst, const pt_blend *blend, size_t width) {
  for (size_t x = 0; x < width; x++) dst[x] = blend_at(blend, x);
}

static void find_winners(int32_t *dst, const pt_blend *blend, size_t width, size_t pitch,
                         int32_t channel_count) {
  for (size_t x = 0; x < width; x++) {
    float best = -INFINITY;
    dst[x] = 0;
    for (int32_t c = 0; c < channel_count; c++) {
      const float value = blend_at(blend, (size_t)c * pitch + x);
      if (value > best) {
        best = value;
        dst[x] = c;
      }
    }
  }
}

static int32_t blend(int32_t a, int32_t b, int32_t position) {
  const int32_t fraction = position & ((1 << PT_POSITION_BITS) - 1);
  return a * ((1 << PT_POSITION_BITS) - fraction) + b * fraction;
}

/* The x, y or depth of output `i`. */
static double coordinate(const pt_sampling *line, int axis, size_t i) {
  const double value = line->starts[axis] + line->steps[axis] * (line->first + (int32_t)i);
  return line->is_transposed ? value + line->shifts[axis] : value;
}

static void sample(const pt_planes *dst, size_t width, const pt_sampling *line) {
  const ptrdiff_t strides[2] = {line->interleaving.pixel_stride, line->row_stride};
  const int first_axis = line->is_transposed;
  const ptrdiff_t right = strides[first_axis]; /* in the upright picture */
  const ptrdiff_t below = strides[!first_axis];
  for (size_t i = 0; i < width; i++) {
    const double nearness = 1 / coordinate(line, 2, i);
    int32_t at[2];
    for (int axis = 0; axis < 2; axis++) {
      double position = coordinate(line, axis, i) * nearness;
      position = position > line->low[axis] ? position : line->low[axis];
      position = position < line->high[axis] ? position : line->high[axis];
      at[axis] = (int32_t)position - (int32_t)line->low[axis];
    }
    const uint8_t *pixel = line->pixels + (at[1] >> PT_POSITION_BITS) * strides[1] +
                           (at[0] >> PT_POSITION_BITS) * strides[0];
    for (size_t plane = 0; plane < dst->count; plane++) {
      const uint8_t *tap = pixel + line->interleaving.channel_offsets[plane];
      const int32_t upper = blend(tap[0], tap[right], at[first_axis]) >> PT_SAMPLE_DROPPED_BITS;
      const int32_t lower =
          blend(tap[below], tap[below + right], at[first_axis]) >> PT_SAMPLE_DROPPED_BITS;
      dst->data[plane * dst->pitch + i] = to_pixel(blend(upper, lower, at[!first_axis]),
                                                   2 * PT_POSITION_BITS - PT_SAMPLE_DROPPED_BITS);
    }
  }
}

static const pt_gather_kernels gathers = {0,
                                          across,
                                          across_to_sums,
                                          pairs_to_sums,
                                          pairs_to_pixels,
                                          pairs_down_first,
                                          planes_down_first,
                                          sample,
                                          NULL};

const pt_row_kernels pt_scalar_rows = {
    0,           unpack,       pack,     reverse, yuv_to_rgb, lay_over, down, down_from_sums,
    blend_lines, find_winners, &gathers, NULL,    NULL};

static const pt_row_kernels *chosen_by_test;

void pt_row_kernels_activate(const pt_row_kernels *kernels) {
  chosen_by_test = kernels;
}

const pt_row_kernels *pt_row_kernels_matching(const pt_kernels *copying) {
#if defined(PT_HAS_X86_KERNELS)
  if (copying == &pt_avx512_kernels) return &pt_avx512_rows;
  if (copying == &pt_avx2_kernels) return &pt_avx2_rows;
#elif defined(PT_HAS_NEON_KERNELS)
  if (copying == &pt_neon_kernels) return &pt_neon_rows;
#endif
  (void)copying;
  return &pt_scalar_rows;
}

const pt_row_kernels *pt_row_kernels_active(void) {
  return chosen_by_test ? chosen_by_test : pt_row_kernels_matching(pt_kernels_active());
}
