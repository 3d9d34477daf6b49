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
  const size_t vectors = 1 + divide_up(taps->pitch, (size_t)2 * PAIRS) * (taps->is_wide ? 2 : 1);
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
    for (int half = 0; half <= taps->is_wide; half++) {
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
      vectors += vector_pairs * (1 + step_count * (taps->is_wide ? 2 : 1));
    }
  }
  windows->spread = spread;
  windows->step_count = step_count;
  return true;
}

void pt_windows_build(const pt_taps *taps, size_t lane_count, pt_windows *windows) {
  if (!lane_count || build_with_spread(taps, lane_count, 1, windows)) return;
  if (!build_with_spread(taps, lane_count, 2, windows))
    (void)build_with_spread(taps, lane_count, PAIRS, windows);
}
