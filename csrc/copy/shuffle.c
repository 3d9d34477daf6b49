/* Works out the byte shuffles for pixels. One kernel then serves every element size, and every way
 * to interleave, de-interleave, reverse, drop or repeat up to four channels. */
#include <string.h>

#include "copy/plan.h"

typedef struct byte_source {
  ptrdiff_t offset;
  ptrdiff_t last_load; /* the highest place for a load that stays among its channel's elements */
} byte_source;

/* Each load starts at the lowest byte that is still missing, or as near to it as is safe. */
static bool cover_lane(const byte_source *sources, pt_shuffle_lane *lane) {
  memset(lane->picks, 0x80, sizeof lane->picks);
  lane->load_count = 0;
  for (unsigned missing = (1U << PT_LANE_BYTES) - 1; missing; lane->load_count++) {
    if (lane->load_count == PT_SHUFFLE_MAX_LOADS) return false;
    byte_source lowest = {PTRDIFF_MAX, 0};
    for (int i = 0; i < PT_LANE_BYTES; i++) {
      if ((missing >> i & 1) && sources[i].offset < lowest.offset) lowest = sources[i];
    }
    const ptrdiff_t start = lowest.offset < lowest.last_load ? lowest.offset : lowest.last_load;
    lane->offsets[lane->load_count] = start;
    for (int i = 0; i < PT_LANE_BYTES; i++) {
      if (!(missing >> i & 1) || sources[i].offset >= start + PT_LANE_BYTES) continue;
      lane->picks[lane->load_count][i] = (uint8_t)(sources[i].offset - start);
      missing &= ~(1U << i);
    }
  }
  return true;
}

bool pt_shuffle_make(size_t element_size, size_t channel_count, ptrdiff_t channel_stride,
                     ptrdiff_t pixel_stride, pt_shuffle *out_shuffle) {
  const ptrdiff_t size = (ptrdiff_t)element_size;
  const ptrdiff_t pixel_count = PT_LANE_BYTES / size;
  /* A channel's elements must span a lane, with no gap so wide that a page could lie in it. */
  if (pixel_count < 2 || pt_magnitude(pixel_stride) < element_size ||
      pt_magnitude(pixel_stride) > PT_SHUFFLE_MAX_LOADS * element_size)
    return false;
  const ptrdiff_t channel_end = (pixel_stride > 0 ? (pixel_count - 1) * pixel_stride : 0) + size;

  byte_source sources[PT_MAX_CHANNELS * PT_LANE_BYTES] = {{0}};
  byte_source *next = sources;
  for (ptrdiff_t pixel = 0; pixel < pixel_count; pixel++) {
    for (ptrdiff_t channel = 0; channel < (ptrdiff_t)channel_count; channel++) {
      const ptrdiff_t base = channel * channel_stride;
      for (ptrdiff_t byte = 0; byte < size; byte++)
        *next++ =
            (byte_source){base + pixel * pixel_stride + byte, base + channel_end - PT_LANE_BYTES};
    }
  }
  for (size_t lane = 0; lane < channel_count; lane++) {
    if (!cover_lane(sources + lane * PT_LANE_BYTES, &out_shuffle->lanes[lane])) return false;
  }
  out_shuffle->lane_count = channel_count;
  out_shuffle->channel_stride = channel_stride;
  out_shuffle->pixel_stride = pixel_stride;
  out_shuffle->src_step = pixel_count * pixel_stride;
  return true;
}
