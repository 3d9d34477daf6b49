/* Views: new tensors that share their parent's root, even if they have no elements. A view holds
 * the root and not the parent. Layout letters and per-axis quantization follow their axes.
 *
 * Each function borrows `tensor`. The caller releases `out_view`, before or after the parent. */
#ifndef PYTENSOR_VIEW_H
#define PYTENSOR_VIEW_H

#include "pytensor/tensor.h"

PT_BEGIN_DECLS

typedef enum pt_index_kind {
  PT_INDEX_AT = 0,       /* entry `start`, counted from the end if negative; the axis goes */
  PT_INDEX_SLICE = 1,    /* as Python's, clamped; INT64_MIN and INT64_MAX reach the ends */
  PT_INDEX_NEW_AXIS = 2, /* of size 1; the view has no layout */
  PT_INDEX_ELLIPSIS = 3  /* all the axes that the other indices leave */
} pt_index_kind;

typedef struct pt_index {
  pt_index_kind kind;
  int64_t start;
  int64_t stop;
  int64_t step;
} pt_index;

/* NumPy's basic indexing. */
PT_API pt_status pt_tensor_index(const pt_tensor *tensor, int32_t count, const pt_index *indices,
                                 pt_tensor **out_view);

/* The window of `shape` at `coords`, which have an entry per axis. It is never clamped: one that is
 * negative or sticks out is PT_ERROR_BOUNDS. */
PT_API pt_status pt_tensor_window(const pt_tensor *tensor, const int64_t *shape,
                                  const int64_t *coords, pt_tensor **out_view);

/* The same elements in row-major order; one dimension may be -1. The view has no layout.
 * PT_ERROR_COPY_REQUIRED if no strides can express it, PT_ERROR_SHAPE if an axis with per-axis
 * quantization would be split or merged. */
PT_API pt_status pt_tensor_reshape(const pt_tensor *tensor, int32_t rank, const int64_t *shape,
                                   pt_tensor **out_view);

/* Axis i of the view is axis `axes[i]` of the tensor, counted from the end if negative. NULL
 * reverses them. */
PT_API pt_status pt_tensor_transpose(const pt_tensor *tensor, const int32_t *axes,
                                     pt_tensor **out_view);

/* The view whose letters are in the order of `layout`. A letter that only one side has must have
 * size 1, and is added or dropped. */
PT_API pt_status pt_tensor_transpose_to(const pt_tensor *tensor, const char *layout,
                                        pt_tensor **out_view);

/* The same bytes as another dtype, with no quantization. If the sizes differ, the last axis must be
 * dense, and it changes as in NumPy. */
PT_API pt_status pt_tensor_reinterpret(const pt_tensor *tensor, pt_dtype dtype,
                                       pt_tensor **out_view);

/* The same elements with this layout and quantization in place of their own; NULL is none. */
PT_API pt_status pt_tensor_relabel(const pt_tensor *tensor, const char *layout,
                                   const pt_quantization *quantization, pt_tensor **out_view);

PT_API pt_status pt_tensor_as_read_only(const pt_tensor *tensor, pt_tensor **out_view);

/* The view with the border that `pt_tensor_allocate` was asked for. Relabelled and read-only views
 * keep the border; any other has none, and gives its own elements. */
PT_API pt_status pt_tensor_padded(const pt_tensor *tensor, pt_tensor **out_view);

PT_END_DECLS

#endif
