#include "image/blocks.h"

#include <stdlib.h>

enum { MIN_STEP = 4 }; /* in pixels for each output; with less, turning costs more than it saves */

bool pt_blocks_suit(const pt_row_kernels *kernels, const pt_scaling *scaling, const pt_taps *taps) {
  const double step = (scaling->end - scaling->begin) / scaling->size;
  const bool has_wide_windows =
      kernels->across_wide &&
      step * PT_OUTPUTS_AT_ONCE + (double)taps->pitch < PT_WIDE_WINDOW_BYTES;
  return kernels->gathers->across_block && taps->is_antialiased && step >= MIN_STEP &&
         !has_wide_windows;
}

/* Whether the kernel can read every block where it lies. */
static bool can_read_frame(const pt_block_reader *blocks, const pt_geometry *geometry) {
  const pt_source *source = blocks->reader->source;
  return blocks->frame && pt_geometry_is_inside(geometry, source) &&
         source->height >= (int32_t)blocks->row_count && source->width >= PT_LANE_BYTES &&
         llabs(source->components->odd_row_offset) <= INT32_MAX / PT_BLOCK_LANE_ROWS;
}

void pt_block_reader_carve(pt_carver *carver, const pt_reader *reader, const pt_geometry *geometry,
                           const pt_taps *taps, size_t max_span, pt_block_reader *out_blocks) {
  const size_t lane_count = PT_BLOCK_PARTS * reader->kernels->gathers->lane_count;
  const size_t output_bytes = lane_count * PT_LANE_BYTES;
  const size_t row_count = lane_count * PT_BLOCK_LANE_ROWS;
  const size_t sum_count = pt_transposed_length(taps->count);
  *out_blocks = (pt_block_reader){.reader = reader, .row_count = row_count, .first_y = INT32_MIN};
  pt_row_block *block = &out_blocks->block;
  /* The ring has an output's pixels, and the run that is turned next. */
  const size_t run_count = (taps->pitch + PT_BLOCK_RUN_PIXELS - 1) / PT_BLOCK_RUN_PIXELS + 1;
  block->ring_bytes = run_count * PT_BLOCK_RUN_PIXELS * row_count * 3 * sizeof(int16_t);
  block->ring = pt_carve(carver, 1, block->ring_bytes);
  block->sums = pt_carve(carver, sum_count, output_bytes);
  ptrdiff_t *offsets = out_blocks->sum_offsets = pt_carve(carver, sum_count, sizeof *offsets);
  for (size_t i = 0; offsets && i < sum_count; i++) offsets[i] = (ptrdiff_t)(i * output_bytes);
  out_blocks->results = pt_carve_rows(carver, output_bytes, 1, pt_row_pitch(sum_count));
  out_blocks->frame = pt_reader_find_pixels(reader, &block->interleaving);
  if (can_read_frame(out_blocks, geometry)) return;
  out_blocks->frame = NULL;
  out_blocks->row = pt_carve_rows(carver, 1, 3, pt_row_pitch(max_span));
  out_blocks->packed = pt_carve(carver, row_count, 3 * out_blocks->row.pitch);
}

/* The frame's last rows go with some before them. */
static void point_at_frame(pt_block_reader *blocks, int32_t x, int32_t y) {
  const pt_source *source = blocks->reader->source;
  const int32_t last_y = source->height - (int32_t)blocks->row_count;
  blocks->first_y = y < last_y ? y : last_y;
  pt_row_block *block = &blocks->block;
  const ptrdiff_t pixel_stride = block->interleaving.pixel_stride;
  int32_t last_channel = 0;
  for (int i = 0; i < 3; i++) {
    const int32_t offset = block->interleaving.channel_offsets[i];
    if (offset > last_channel) last_channel = offset;
  }
  block->row_stride = source->components->odd_row_offset;
  block->pixels = blocks->frame + blocks->first_y * block->row_stride + x * pixel_stride;
  block->row_bytes = (source->width - 1 - x) * pixel_stride + last_channel + 1;
}

static void point_at_copy(pt_block_reader *blocks, int32_t x, int32_t y, size_t width) {
  const pt_planes *row = &blocks->row;
  const uint8_t *const planes[] = {row->data, row->data + row->pitch, row->data + 2 * row->pitch};
  for (size_t i = 0; i < blocks->row_count; i++) {
    pt_reader_read(blocks->reader, x, y + (int32_t)i, width, row);
    pt_row_kernels_for(blocks->reader->kernels, width)
        ->pack(blocks->packed + i * 3 * row->pitch, planes, width);
  }
  blocks->first_y = y;
  pt_row_block *block = &blocks->block;
  block->pixels = blocks->packed;
  block->row_stride = block->row_bytes = (ptrdiff_t)(3 * row->pitch);
  block->interleaving = (pt_interleaving){3, {0, 1, 2}};
}

void pt_block_reader_read(pt_block_reader *blocks, int32_t x, int32_t y, const pt_taps *taps,
                          const pt_planes *dst) {
  const pt_planes *results = &blocks->results;
  if (y < blocks->first_y || y >= blocks->first_y + (int32_t)blocks->row_count) {
    if (blocks->frame) {
      point_at_frame(blocks, x, y);
    } else {
      point_at_copy(blocks, x, y, taps->span);
    }
    blocks->reader->kernels->gathers->across_block(&blocks->block, taps);
    for (size_t i = 0; i < blocks->row_count * 4; i += PT_LANE_BYTES)
      pt_transpose_lane(pt_planes_at(results, i).data, results->pitch, blocks->block.sums + i,
                        blocks->sum_offsets, taps->count);
  }
  const size_t row = (size_t)(y - blocks->first_y);
  const size_t red = row / PT_BLOCK_LANE_ROWS * PT_LANE_BYTES + row % PT_BLOCK_LANE_ROWS;
  const pt_planes found = {pt_planes_at(results, red).data, PT_BLOCK_LANE_ROWS * results->pitch, 3};
  pt_planes_copy(dst, &found, taps->count);
}
