#include "copy/transpose.h"

/* Moving the strips onto cache lines costs one strip more, which this many repay. */
enum { MIN_ALIGNED_STRIPS = 4 };

static void transpose_columns(pt_transpose_fn kernel, char *dst, const char *src,
                              pt_transposition tile, size_t left, size_t count, size_t size) {
  tile.src_columns += left;
  tile.width = count;
  kernel(dst + left * size, src, &tile);
}

/* The columns before the first strip or after the last, widened to half a strip or a whole one. */
static void transpose_edge(const pt_plan *plan, char *dst, const char *src, pt_transposition tile,
                           size_t left, size_t count) {
  const size_t size = plan->chain.src_size;
  const bool is_wide = 2 * count * size > PT_LINE_BYTES;
  const size_t width = (size_t)(is_wide ? PT_LINE_BYTES : PT_LINE_BYTES / 2) / size;
  transpose_columns(is_wide ? plan->transpose_strips : plan->transpose, dst, src, tile,
                    pt_lesser(left, tile.width - width), width, size);
}

void pt_transpose_tile(const pt_plan *plan, char *dst, const char *src, pt_transposition tile) {
  const size_t size = plan->chain.src_size;
  const size_t strip = PT_LINE_BYTES / size;
  if (!pt_can_transpose(tile.width, tile.height, size)) {
    for (size_t y = 0; y < tile.height; y++)
      pt_gather_runs(dst + (ptrdiff_t)y * tile.pitch, src + y * size, tile.src_columns, tile.width,
                     size);
  } else if (tile.width < strip || tile.height < strip / 2) {
    plan->transpose(dst, src, &tile);
  } else {
    const bool aligns = tile.pitch % PT_LINE_BYTES == 0 && tile.width >= MIN_ALIGNED_STRIPS * strip;
    const size_t head = aligns ? -(uintptr_t)dst % PT_LINE_BYTES / size : 0;
    const size_t tail = (tile.width - head) & (strip - 1);
    if (head) transpose_edge(plan, dst, src, tile, 0, head);
    transpose_columns(plan->transpose_strips, dst, src, tile, head, tile.width - head - tail, size);
    if (tail) transpose_edge(plan, dst, src, tile, tile.width - tail, tail);
  }
}
