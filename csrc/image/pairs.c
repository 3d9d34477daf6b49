#include "image/pairs.h"

#include <string.h>

void pt_pair_reader_carve(pt_carver *carver, const pt_taps *taps, pt_pair_reader *out_pairs) {
  out_pairs->offsets = pt_carve(carver, taps->count + PT_OUTPUTS_AT_ONCE, sizeof(int32_t));
  out_pairs->coarse_weights = pt_carve(carver, taps->count, 2);
  out_pairs->fine_weights = pt_carve(carver, taps->count, 2);
}

static void split_weights(const int16_t *weights, size_t count, int8_t *restrict coarse,
                          int8_t *restrict fine) {
  for (size_t i = 0; i < count; i++) {
    const int sixteens = pt_coarse_weight(weights[i]);
    coarse[i] = (int8_t)sixteens;
    fine[i] = (int8_t)(weights[i] - 16 * sixteens);
  }
}

static bool halves(const pt_taps *taps) {
  const int16_t half = (int16_t)(1 << (taps->bits - 1));
  for (size_t i = 0; i < taps->count; i++) {
    if (taps->firsts[i] != (int32_t)(2 * i) || taps->low[2 * i] != half ||
        taps->low[2 * i + 1] != half)
      return false;
  }
  return true;
}

bool pt_pair_reader_open(pt_pair_reader *pairs, const pt_reader *reader,
                         const pt_geometry *geometry, const pt_taps *taps) {
  const pt_source *source = reader->source;
  if (reader->plane_count != 3 || !pt_geometry_is_inside(geometry, source) || taps->origin < 0 ||
      taps->origin + (int32_t)taps->span > geometry->x.source_size)
    return false;
  pt_interleaving interleaving;
  const uint8_t *frame = pt_reader_find_pixels(reader, &interleaving);
  if (!frame) return false;

  const int32_t stride = interleaving.pixel_stride;
  const int32_t left = geometry->left + taps->origin;
  /* Of the last pixel, only its three channels are sure to be there. */
  const int32_t last_load = (source->width - 1 - left) * stride + 3 - PT_SAMPLE_BYTES;
  size_t count = taps->count;
  while (count > 0 && taps->firsts[count - 1] * stride > last_load) count--;
  if (count <= taps->count / 2) return false;

  /* The kernel follows the offsets past the bulk, so there are zeros between it and the tail. */
  int32_t *tail = pairs->offsets + count + PT_OUTPUTS_AT_ONCE;
  for (size_t i = 0; i < count; i++) pairs->offsets[i] = taps->firsts[i] * stride;
  memset(pairs->offsets + count, 0, PT_OUTPUTS_AT_ONCE * sizeof(int32_t));
  for (size_t i = count; i < taps->count; i++) tail[i - count] = taps->firsts[i] * stride;
  int8_t *coarse = pairs->coarse_weights;
  int8_t *fine = pairs->fine_weights;
  split_weights(taps->low, 2 * taps->count, coarse, fine);
  pairs->bulk = (pt_pixel_pairs){interleaving, pairs->offsets, coarse, fine, count, halves(taps)};
  pairs->tail = (pt_pixel_pairs){interleaving,        tail, coarse + 2 * count, fine + 2 * count,
                                 taps->count - count, false};
  pairs->is_down_first = source->is_transposed;
  pairs->row_stride = source->components->odd_row_offset;
  pairs->pixels = frame + geometry->top * pairs->row_stride + (ptrdiff_t)left * stride;
  return true;
}

void pt_pair_reader_sum(const pt_pair_reader *pairs, const pt_gather_kernels *kernels, int32_t row,
                        const pt_planes *dst, const pt_lookahead *next) {
  const uint8_t *pixels = pairs->pixels + row * pairs->row_stride;
  kernels->pairs_to_sums(dst, pixels, &pairs->bulk, next);
  const pt_planes rest = {dst->data + pairs->bulk.count * sizeof(int16_t), dst->pitch, dst->count};
  if (pairs->tail.count) pt_scalar_rows.gathers->pairs_to_sums(&rest, pixels, &pairs->tail, next);
}

static pt_blend_pairs_fn blend_with(const pt_pair_reader *pairs, const pt_gather_kernels *kernels) {
  return pairs->is_down_first ? kernels->pairs_down_first : kernels->pairs_to_pixels;
}

void pt_pair_reader_blend(const pt_pair_reader *pairs, const pt_gather_kernels *kernels,
                          int32_t row, const int16_t *weights, const pt_planes *dst,
                          const pt_lookahead *next) {
  const uint8_t *upper = pairs->pixels + row * pairs->row_stride;
  const pt_row_pair rows = {{upper, weights[1] ? upper + pairs->row_stride : upper},
                            {weights[0], weights[1]}};
  blend_with(pairs, kernels)(dst, &rows, &pairs->bulk, next);
  const pt_planes rest = {dst->data + pairs->bulk.count, dst->pitch, dst->count};
  if (pairs->tail.count)
    blend_with(pairs, pt_scalar_rows.gathers)(&rest, &rows, &pairs->tail, next);
}
