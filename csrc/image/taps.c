/* The order and precision of each floating-point operation here are those of the library that a
 * filter is named after. A change in the last bit can change a pixel. */
#include "image/taps.h"

#include <math.h>
#include <string.h>

enum { PILLOW_BITS = 22, OPENCV_BITS = 11 };

static const double radii[PT_FILTER_OPENCV_NEAREST + 1] = {
    [PT_FILTER_PILLOW_BOX] = 0.5,   [PT_FILTER_PILLOW_BILINEAR] = 1, [PT_FILTER_PILLOW_BICUBIC] = 2,
    [PT_FILTER_PILLOW_LANCZOS] = 3, [PT_FILTER_TORCH_BILINEAR] = 1,  [PT_FILTER_TORCH_BICUBIC] = 2};

static bool is_torch(pt_filter filter) {
  return filter == PT_FILTER_TORCH_BILINEAR || filter == PT_FILTER_TORCH_BICUBIC;
}

static int32_t clamp(int32_t x, int32_t low, int32_t high) {
  return x < low ? low : x > high ? high : x;
}

/* The source pixels that one output covers. */
static double step_of(const pt_scaling *scaling) {
  return (double)((float)scaling->end - (float)scaling->begin) / scaling->size;
}

static double sinc(double x) {
  const double angle = x * 3.14159265358979323846;
  return x == 0 ? 1 : sin(angle) / angle;
}

static inline double response(pt_filter filter, double x) {
  const double distance = fabs(x);
  if (filter == PT_FILTER_PILLOW_BOX) return x > -0.5 && x <= 0.5;
  if (filter == PT_FILTER_PILLOW_LANCZOS) return x >= -3 && x < 3 ? sinc(x) * sinc(x / 3) : 0;
  if (filter == PT_FILTER_PILLOW_BILINEAR || filter == PT_FILTER_TORCH_BILINEAR)
    return distance < 1 ? 1 - distance : 0;
  if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
  return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * -0.5 : 0;
}

typedef struct reach {
  int32_t first;
  int32_t length;
} reach;

/* The real weights of output `index`, which sum to 1. */
static reach weigh(pt_filter filter, const pt_scaling *scaling, int32_t index, double *weights) {
  const double step = step_of(scaling);
  const double stretch = step > 1 ? step : 1;
  const double support = radii[filter] * stretch;
  const double shrink = 1 / stretch;
  const double centre = (double)(float)scaling->begin + (index + 0.5) * step;
  const int32_t first = clamp((int32_t)(centre - support + 0.5), 0, scaling->source_size - 1);
  const int32_t end = clamp((int32_t)(centre + support + 0.5), first + 1, scaling->source_size);
  double sum = 0;
  for (int32_t j = first; j < end; j++) {
    weights[j - first] = response(filter, (j - centre + 0.5) * shrink);
    sum += weights[j - first];
  }
  for (int32_t j = 0; j < end - first && sum != 0; j++) weights[j] /= sum;
  return (reach){first, end - first};
}

/* As many bits as the largest weight has room for in an int16. Outputs that are cropped count.
 * No weight reaches 2, so one of 1 settles it, and an enlargement has that in its first output. */
static int torch_bits(pt_filter filter, const pt_scaling *scaling, double *weights) {
  double largest = 0;
  for (int32_t i = 0; i < scaling->size && largest < 1; i++) {
    const reach taps = weigh(filter, scaling, i, weights);
    for (int32_t j = 0; j < taps.length; j++) largest = weights[j] > largest ? weights[j] : largest;
  }
  int bits = 0;
  while (bits < PILLOW_BITS && (int32_t)(0.5 + largest * (2 << bits)) <= INT16_MAX) bits++;
  return bits;
}

static int32_t to_fixed(double weight, int bits) {
  return (int32_t)(weight * (1 << bits) + (weight < 0 ? -0.5 : 0.5));
}

/* Replaces the weights with whole numbers. Pixels that are not read give theirs to the one that
 * stands for them, which changes no sum. */
static reach fix_weights(const pt_scaling *scaling, reach all, int bits, double *weights) {
  for (int32_t j = 0; j < all.length; j++) weights[j] = to_fixed(weights[j], bits);
  const int32_t first = clamp(all.first, scaling->low, scaling->high);
  const int32_t last = clamp(all.first + all.length - 1, scaling->low, scaling->high);
  if (first == all.first && last - first + 1 == all.length) return all;
  for (int32_t j = 0; j < all.length; j++) {
    const double weight = weights[j];
    weights[j] = 0;
    weights[clamp(all.first + j, first, last) - first] += weight;
  }
  return (reach){first, last - first + 1};
}

static void build_antialiased(pt_filter filter, const pt_scaling *scaling, pt_taps *taps) {
  double *weights = taps->scratch;
  taps->bits = is_torch(filter) ? torch_bits(filter, scaling, weights) : PILLOW_BITS;
  for (size_t i = 0; i < taps->count; i++) {
    const reach real = weigh(filter, scaling, scaling->first + (int32_t)i, weights);
    const reach all = fix_weights(scaling, real, taps->bits, weights);
    int32_t begin = 0;
    int32_t end = all.length;
    while (end > 1 && weights[end - 1] == 0) end--;
    while (begin < end - 1 && weights[begin] == 0) begin++;
    taps->firsts[i] = all.first + begin;
    taps->lengths[i] = end - begin;
    for (int32_t j = begin; j < end; j++) {
      const size_t at = i * taps->pitch + (size_t)(j - begin);
      const int32_t weight = (int32_t)weights[j];
      taps->low[at] = (int16_t)(taps->high ? weight & (PT_HIGH_WEIGHT - 1) : weight);
      if (taps->high) taps->high[at] = (int16_t)((weight - taps->low[at]) / PT_HIGH_WEIGHT);
    }
  }
}

static void set_single(const pt_scaling *scaling, size_t output, int32_t pixel, pt_taps *taps) {
  taps->firsts[output] = clamp(pixel, scaling->low, scaling->high);
  taps->lengths[output] = 1;
  taps->low[output * taps->pitch] = (int16_t)(1 << taps->bits);
}

/* Gives what adding `step` that many times does. From one power of two to the next, each addition
 * after the first rounds alike, so those are made at once. */
static double add_repeatedly(double sum, double step, int32_t count) {
  while (count > 0) {
    int exponent = 0;
    (void)frexp(sum, &exponent);
    const double top = ldexp(1, exponent);
    sum += step;
    const double rounded_step = (sum + step) - sum;
    const int32_t alike = (int32_t)fmax(0, fmin(count - 1, (top - sum) / rounded_step - 2));
    sum += alike * rounded_step;
    count -= 1 + alike;
  }
  return sum;
}

static void build_pillow_nearest(const pt_scaling *scaling, pt_taps *taps) {
  const double step = step_of(scaling);
  double position =
      add_repeatedly((double)(float)scaling->begin + step * 0.5, step, scaling->first);
  for (size_t i = 0; i < taps->count; i++) {
    set_single(scaling, i, (int32_t)position, taps);
    position += step;
  }
}

static double opencv_step_of(const pt_scaling *scaling) {
  return 1 / (scaling->size / (scaling->end - scaling->begin));
}

static void build_opencv_nearest(const pt_scaling *scaling, pt_taps *taps) {
  const double step = opencv_step_of(scaling);
  for (size_t i = 0; i < taps->count; i++) {
    const double position = scaling->begin + (scaling->first + (int32_t)i) * step;
    set_single(scaling, i, (int32_t)position, taps);
  }
}

/* To nearest, with ties to even: at this size a float has no room for a fraction. */
static int16_t to_opencv_weight(float weight) {
  const float whole = weight * (1 << OPENCV_BITS) + 0x1p23F;
  return (int16_t)(whole - 0x1p23F);
}

/* Past the top or the bottom, both taps are kept, as each product is truncated by itself. The
 * caller repeats the edge for them. */
static void build_opencv_linear(const pt_scaling *scaling, pt_taps *taps) {
  const double step = opencv_step_of(scaling);
  const int32_t last = scaling->source_size - 1;
  for (size_t i = 0; i < taps->count; i++) {
    const float position =
        (float)(scaling->begin + (scaling->first + (int32_t)i + 0.5) * step - 0.5);
    const int32_t pixel = (int32_t)position - (position < 0);
    const float fraction = position - (float)pixel;
    const int16_t weights[2] = {to_opencv_weight(1 - fraction), to_opencv_weight(fraction)};
    if (!weights[0] || !weights[1] || (!scaling->is_upright_y && (pixel < 0 || pixel >= last))) {
      set_single(scaling, i, pixel + !weights[0], taps);
    } else {
      taps->firsts[i] = clamp(pixel, scaling->low > 0 ? scaling->low : -1,
                              scaling->high < last ? scaling->high - 1 : last);
      taps->lengths[i] = 2;
      memcpy(&taps->low[2 * i], weights, sizeof weights);
    }
  }
}

void pt_taps_carve(pt_carver *carver, pt_filter filter, const pt_scaling *scaling,
                   pt_taps *out_taps) {
  const double step = step_of(scaling);
  const int32_t most =
      clamp((int32_t)(2 * radii[filter] * (step > 1 ? step : 1)) + 2, 1, scaling->source_size);
  const size_t count = (size_t)scaling->count;
  const int32_t read_count = pt_scaling_read_count(scaling);
  const bool is_antialiased = radii[filter] > 0;
  const size_t pitch = (size_t)(clamp(most, 1, read_count) + is_antialiased + 1) / 2 * 2;
  *out_taps = (pt_taps){.count = count, .pitch = pitch, .is_antialiased = is_antialiased};
  out_taps->firsts = pt_carve(carver, count, sizeof(int32_t));
  out_taps->lengths = pt_carve(carver, count, sizeof(int32_t));
  out_taps->scratch = pt_carve(carver, (size_t)most, sizeof(double));
  out_taps->low = pt_carve(carver, count, pitch * sizeof(int16_t));
  out_taps->has_long_weights =
      is_antialiased && (!is_torch(filter) || read_count < scaling->source_size);
  if (out_taps->has_long_weights) out_taps->high = pt_carve(carver, count, pitch * sizeof(int16_t));
}

size_t pt_taps_max_span(const pt_taps *taps, const pt_scaling *scaling) {
  return (size_t)fmin(pt_scaling_read_count(scaling) + 2,
                      step_of(scaling) * (double)taps->count + (double)taps->pitch + 2);
}

static void swap_weights(int16_t *a, int16_t *b) {
  const int16_t weight = *a;
  *a = *b;
  *b = weight;
}

/* Reverses the outputs, and the weights of each. The `lengths` are in the new order already. */
static void reverse_table(const pt_taps *taps, int16_t *weights) {
  for (size_t i = 0; i < taps->count; i++) {
    int16_t *own = weights + i * taps->pitch;
    int16_t *other = weights + (taps->count - 1 - i) * taps->pitch;
    for (size_t tap = 0; own < other && tap < taps->pitch; tap++)
      swap_weights(own + tap, other + tap);
    for (int16_t *last = own + taps->lengths[i] - 1; own < last;) swap_weights(own++, last--);
  }
}

/* Makes the table give the same outputs, last first, from pixels that lie last first. */
static void reverse(int32_t source_size, pt_taps *taps) {
  for (size_t i = 0; i < (taps->count + 1) / 2; i++) {
    const size_t other = taps->count - 1 - i;
    const reach early = {taps->firsts[i], taps->lengths[i]};
    const reach late = {taps->firsts[other], taps->lengths[other]};
    taps->firsts[i] = source_size - late.first - late.length;
    taps->lengths[i] = late.length;
    taps->firsts[other] = source_size - early.first - early.length;
    taps->lengths[other] = early.length;
  }
  reverse_table(taps, taps->low);
  if (taps->high) reverse_table(taps, taps->high);
}

/* Makes the firsts count from the lowest, and notes what the table comes to. */
static void summarise(pt_taps *taps) {
  int32_t begin = INT32_MAX;
  int32_t end = 0;
  int32_t longest = 0;
  bool is_run = true;
  for (size_t i = 0; i < taps->count; i++) {
    const int32_t first = taps->firsts[i];
    begin = first < begin ? first : begin;
    end = first + taps->lengths[i] > end ? first + taps->lengths[i] : end;
    longest = taps->lengths[i] > longest ? taps->lengths[i] : longest;
    is_run &= first == taps->firsts[0] + (int32_t)i;
  }
  for (size_t i = 0; i < taps->count; i++) taps->firsts[i] -= begin;
  taps->origin = begin;
  taps->span = (size_t)(end - begin);
  taps->max_length = (size_t)longest;
  taps->changes_nothing = is_run && longest == 1;
  for (size_t i = 0; i < taps->count && taps->changes_nothing; i++)
    taps->changes_nothing = pt_taps_copy_one(taps, i);
}

void pt_taps_build(pt_filter filter, const pt_scaling *scaling, pt_taps *taps) {
  /* The zero before the first output's weights is in the slack. */
  const size_t table_bytes = (1 + taps->count * taps->pitch) * sizeof(int16_t);
  memset(taps->low - 1, 0, table_bytes);
  if (taps->high) memset(taps->high - 1, 0, table_bytes);
  taps->bits = OPENCV_BITS;
  switch (filter) {
  case PT_FILTER_PILLOW_NEAREST:
    build_pillow_nearest(scaling, taps);
    break;
  case PT_FILTER_OPENCV_NEAREST:
    build_opencv_nearest(scaling, taps);
    break;
  case PT_FILTER_OPENCV_LINEAR:
    build_opencv_linear(scaling, taps);
    break;
  default:
    build_antialiased(filter, scaling, taps);
  }
  if (scaling->is_reversed) reverse(scaling->source_size, taps);
  summarise(taps);
}
