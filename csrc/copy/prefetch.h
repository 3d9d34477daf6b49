/* Asking for the next tile's cache lines while this one is copied.
 *
 * The CPU does so by itself for a few long runs, but not for the many short ones of a permutation.
 */
#ifndef PYTENSOR_COPY_PREFETCH_H
#define PYTENSOR_COPY_PREFETCH_H

#include "copy/walk.h"

/* One side of a tile, as runs of nearly adjacent bytes, and how far they have been asked for. */
typedef struct pt_prefetcher {
  const char *run; /* NULL after the last */
  size_t run_bytes;
  size_t done_bytes;    /* of this run */
  size_t lines_per_row; /* of the tile that is being copied */
  size_t lines_due;
  int rank;
  struct {
    size_t size;
    size_t at;
    ptrdiff_t stride;
  } axes[PT_MAX_RANK];
} pt_prefetcher;

/* Sets it to the tile at `place`, which is to be spread over `row_count` rows of work. */
void pt_prefetch_start(pt_prefetcher *self, const pt_plan *plan, const pt_place *place, bool in_src,
                       size_t row_count);

void pt_prefetch_due(pt_prefetcher *self);

/* Call it for each row of work. Lines are asked for a batch at a time. */
static inline void pt_prefetch_rows(pt_prefetcher *self, size_t row_count) {
  enum { BATCH_LINES = 8 };
  if (!self->run) return;
  self->lines_due += row_count * self->lines_per_row;
  if (self->lines_due >= BATCH_LINES) pt_prefetch_due(self);
}

#endif
