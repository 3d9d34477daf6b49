#include "image/windows.h"

#include <string.h>

enum { PAIRS = 4 }; /* in a lane */

static size_t divide_up(size_t a, size_t b) {
  return (a + b - 1) / b;
}

static size_t padded_count(const pt_taps *taps) {
  return divide_up(taps->count, PT_OUTPUTS_AT_ONCE) * PT_OUTPUTS_AT_ONCE;
}

void pt_windows_carve(pt_carver *carver, const pt_taps *taps, size_t lane_count,
                      pt_windows *out_windows) {
  *out_windows = (pt_windows){0};
  if (!lane_count) return;
  /* The widest spread takes the most room: a lane for each output. */
  const size_t lanes = padded_count(taps);
  const size_t vectors =
      1 + divide_up(taps->pitch, (size_t)2 * PAIRS) * (taps->has_long_weights ? 2 : 1);
  out_windows->offsets = pt_carve(carver, lanes, sizeof(int32_t));
  out_windows->vectors = pt_carve(carver, lanes, vectors * PT_LANE_BYTES);
}

/* The weights of two neighbours, as a vector holds them. */
static inline uint32_t weight_pair(const int16_t *weights, size_t pitch, size_t output,
                                   size_t tap) {
  uint32_t pair = 0;
  if (tap < pitch) memcpy(&pair, weights + output * pitch + tap, sizeof pair);
  return pair;
}

/* Fills one lane of a part's vectors, for the outputs from `start` on. Returns where its window
 * starts, or -1 if they do not fit in one. Outputs past the last repeat it. */
static inline int32_t fill_lane(const pt_taps *taps, size_t start, size_t spread, size_t step_count,
                                size_t vector_pairs, uint32_t *restrict lane) {
  size_t outputs[PAIRS];
  int32_t offset = INT32_MAX;
  for (size_t i = 0; i < PAIRS; i++) {
    outputs[i] = start + i / spread < taps->count ? start + i / spread : taps->count - 1;
    if (taps->firsts[outputs[i]] < offset) offset = taps->firsts[outputs[i]];
  }
  for (size_t i = 0; i < PAIRS; i++) {
    const uint32_t pick =
        (uint32_t)(taps->firsts[outputs[i]] - offset) + (uint32_t)(i % spread * 2);
    if (pick + 1 >= PT_LANE_BYTES) return -1;
    lane[i] = pick * 0x10001 + 0x80018000; /* that byte, a zero, the next byte and a zero */
  }
  for (size_t step = 0; step < step_count; step++) {
    for (int half = 0; half <= taps->has_long_weights; half++) {
      lane += vector_pairs;
      for (size_t i = 0; i < PAIRS; i++)
        lane[i] = weight_pair(half ? taps->high : taps->low, taps->pitch, outputs[i],
                              2 * (step * spread + i % spread));
    }
  }
  return offset;
}

static inline bool build_with_spread(const pt_taps *taps, size_t lane_count, size_t spread,
                                     pt_windows *windows) {
  const size_t vector_pairs = PAIRS * lane_count;
  const size_t step_count = divide_up(taps->max_length, 2 * spread);
  int32_t *offset = windows->offsets;
  uint32_t *vectors = windows->vectors;
  for (size_t start = 0; start < padded_count(taps); start += vector_pairs) {
    for (size_t part = 0; part < spread; part++) {
      for (size_t lane = 0; lane < lane_count; lane++) {
        *offset = fill_lane(taps, start + lane * PAIRS + part * PAIRS / spread, spread, step_count,
                            vector_pairs, vectors + lane * PAIRS);
        if (*offset++ < 0) return false;
      }
      vectors += vector_pairs * (1 + step_count * (taps->has_long_weights ? 2 : 1));
    }
  }
  windows->spread = spread;
  windows->step_count = step_count;
  return true;
}

/* Fills one output's element of each step's vectors. The weights are negated because signed bytes
 * reach further below 0 than above. */
static inline void fill_weight_bytes(const pt_taps *taps, size_t output, size_t step_count,
                                     size_t weight_bytes, uint8_t *restrict element) {
  const size_t vector_bytes = PT_OUTPUTS_AT_ONCE * sizeof(uint32_t);
  for (size_t tap = 0; tap < 4 * step_count; tap++) {
    const int32_t weight = tap < taps->pitch ? pt_taps_weight(taps, output, tap) : 0;
    /* With 128 added to each, the signed bytes are plain ones. */
    const uint32_t signed_bytes = (0x808080 - (uint32_t)weight) ^ 0x808080;
    for (size_t i = 0; i < weight_bytes; i++)
      element[(tap / 4 * weight_bytes + i) * vector_bytes + tap % 4] =
          (uint8_t)(signed_bytes >> 8 * i);
  }
}

/* They take no more room than the widest spread does. */
static bool build_wide(const pt_taps *taps, pt_windows *windows) {
  const size_t step_count = divide_up(taps->max_length, 4);
  uint32_t *vectors = windows->vectors;
  for (size_t start = 0; start < taps->count; start += PT_OUTPUTS_AT_ONCE) {
    const size_t count =
        taps->count - start < PT_OUTPUTS_AT_ONCE ? taps->count - start : PT_OUTPUTS_AT_ONCE;
    int32_t offset = INT32_MAX;
    for (size_t i = start; i < start + count; i++)
      offset = taps->firsts[i] < offset ? taps->firsts[i] : offset;
    windows->offsets[start / PT_OUTPUTS_AT_ONCE] = offset;
    for (size_t i = 0; i < count; i++) {
      const int32_t pick = taps->firsts[start + i] - offset;
      if (pick + taps->lengths[start + i] > PT_WIDE_WINDOW_BYTES) return false;
      vectors[i] = (uint32_t)pick * 0x01010101 + 0x03020100;
      uint8_t *element = (uint8_t *)&vectors[PT_OUTPUTS_AT_ONCE + i];
      if (taps->has_long_weights) {
        fill_weight_bytes(taps, start + i, step_count, 3, element);
      } else {
        fill_weight_bytes(taps, start + i, step_count, 2, element);
      }
    }
    vectors += PT_OUTPUTS_AT_ONCE * (1 + step_count * pt_taps_weight_bytes(taps));
  }
  windows->spread = 1;
  windows->step_count = step_count;
  return true;
}

void pt_windows_build(const pt_taps *taps, const pt_row_kernels *kernels, bool may_be_wide,
                      pt_windows *windows) {
  const size_t lane_count = kernels->gathers->lane_count;
  windows->are_wide = may_be_wide && kernels->across_wide && build_wide(taps, windows);
  if (!lane_count || windows->are_wide || build_with_spread(taps, lane_count, 1, windows)) return;
  if (!build_with_spread(taps, lane_count, 2, windows))
    (void)build_with_spread(taps, lane_count, PAIRS, windows);
}
