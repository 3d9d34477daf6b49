/* The memory that one thread resizes in: tables, and a few rows. */
#ifndef PYTENSOR_IMAGE_WORKSPACE_H
#define PYTENSOR_IMAGE_WORKSPACE_H

#include <stdatomic.h>

#include "pytensor/base.h"

enum { PT_ROW_SLACK_BYTES = 64, PT_KEPT_WORKSPACES = 8 };

/* Hands out parts of a block. With no block it only measures, so that the same code says how much a
 * picture needs and lays it out. */
typedef struct pt_carver {
  char *block;
  uint64_t used_bytes;
} pt_carver;

/* The room for a row, and for the whole vector that a kernel may touch past its end. */
static inline size_t pt_row_pitch(size_t row_bytes) {
  return (row_bytes + (size_t)2 * PT_ROW_SLACK_BYTES - 1) / PT_ROW_SLACK_BYTES * PT_ROW_SLACK_BYTES;
}

/* Each part is aligned, and has slack before it as well as after. */
static inline void *pt_carve(pt_carver *carver, uint64_t count, size_t item_bytes) {
  const uint64_t start = carver->used_bytes + PT_ROW_SLACK_BYTES;
  carver->used_bytes = (start + count * item_bytes + PT_ROW_SLACK_BYTES - 1) / PT_ROW_SLACK_BYTES *
                       PT_ROW_SLACK_BYTES;
  return carver->block ? carver->block + start : NULL;
}

typedef struct pt_workspace {
  char *block; /* zeroed at first, and then as its last user left it */
  uint64_t capacity_bytes;
} pt_workspace;

/* The workspaces that a recipe keeps between calls. Any thread may take from it or give to it. */
typedef struct pt_workspace_shelf {
  _Atomic(pt_workspace *) slots[PT_KEPT_WORKSPACES];
} pt_workspace_shelf;

/* One that a carver which measured `size_bytes` can use. NULL, with the error set, if there is no
 * memory. A new one that goes on no shelf is freed with pt_heap_free. */
pt_workspace *pt_workspace_create(uint64_t size_bytes);
pt_workspace *pt_workspace_take(pt_workspace_shelf *shelf, uint64_t size_bytes);
void pt_workspace_give_back(pt_workspace_shelf *shelf, pt_workspace *workspace);
void pt_workspace_clear_shelf(pt_workspace_shelf *shelf);

#endif
