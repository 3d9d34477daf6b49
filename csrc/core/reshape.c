/* Views that divide the same bytes another way. */
#include "base/checked.h"
#include "base/fail.h"
#include "core/format.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "pytensor/view.h"

/* Fills the draft's shape, with the one -1 worked out. */
static pt_status resolve_shape(const pt_tensor *tensor, const int64_t *shape, pt_draft *draft) {
  int32_t open = -1;
  for (int32_t axis = 0; axis < draft->rank; axis++) {
    if (shape[axis] < -1 || (shape[axis] == -1 && open >= 0))
      return PT_FAIL(PT_ERROR_SHAPE,
                     "cannot reshape %s to %s: one dimension may be -1, and no other negative",
                     pt_format_tensor(tensor).text, pt_format_tuple(draft->rank, shape).text);
    if (shape[axis] == -1) open = axis;
    draft->shape[axis] = shape[axis] == -1 ? 1 : shape[axis];
  }
  int64_t size;
  PT_TRY(pt_shape_calc_size(draft->dtype, draft->rank, draft->shape, &size));
  const int64_t known = pt_shape_count(draft->rank, draft->shape);
  const int64_t count = pt_tensor_element_count(tensor);
  if (open < 0) {
    if (known == count) return PT_OK;
    return PT_FAIL(PT_ERROR_SHAPE, "cannot reshape %s to %s: it has %lld elements, not %lld",
                   pt_format_tensor(tensor).text, pt_format_tuple(draft->rank, shape).text,
                   (long long)count, (long long)known);
  }
  if (known == 0 || count % known)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "cannot reshape %s to %s: its %lld elements do not divide by %lld",
                   pt_format_tensor(tensor).text, pt_format_tuple(draft->rank, shape).text,
                   (long long)count, (long long)known);
  draft->shape[open] = count / known;
  return PT_OK;
}

/* Working from the fastest axis, each new dimension is cut from a run of evenly spaced elements.
 * When the run is too short it takes in the next old axis, which must continue that spacing. The
 * tensor is not contiguous, so it has an axis longer than 1 and none that is 0. */
static bool find_strides(const pt_tensor *tensor, pt_draft *draft) {
  const int64_t *old_shape = pt_shape_of(tensor);
  const int64_t *old_strides = pt_strides_of(tensor);
  int32_t old = tensor->rank - 1;
  while (old_shape[old] == 1) old--;
  int64_t run = 1;
  int64_t spacing = old_strides[old];
  for (int32_t axis = draft->rank - 1; axis >= 0; axis--) {
    const int64_t size = draft->shape[axis];
    for (; run % size; old--) {
      if (old_shape[old] == 1) continue;
      if (run == 1) spacing = old_strides[old];
      int64_t next;
      if (!pt_checked_multiply(spacing, run, &next) || next != old_strides[old]) return false;
      run *= old_shape[old];
    }
    draft->strides_bytes[axis] = spacing;
    run /= size;
    /* It can overflow only past the end of a run, where it is never followed. */
    if (!pt_checked_multiply(spacing, size, &spacing)) spacing = 0;
  }
  return true;
}

/* The quantized axis survives if a new one has its size and as many elements on either side. */
static pt_status follow_quantized_axis(const pt_tensor *tensor, pt_draft *draft) {
  const int32_t old = draft->quantization->axis;
  const int64_t size = pt_shape_of(tensor)[old];
  const int64_t before = pt_shape_count(old, pt_shape_of(tensor));
  const int64_t after = pt_shape_count(tensor->rank - old - 1, pt_shape_of(tensor) + old + 1);
  for (int32_t axis = 0; axis < draft->rank; axis++) {
    if (draft->shape[axis] == size && pt_shape_count(axis, draft->shape) == before &&
        pt_shape_count(draft->rank - axis - 1, draft->shape + axis + 1) == after) {
      draft->quantization_slice.axis = axis;
      return PT_OK;
    }
  }
  draft->quantization_slice.axis = -1;
  if (size == 1) return PT_OK;
  return PT_FAIL(PT_ERROR_SHAPE,
                 "cannot reshape %s to %s: axis %d has a scale for each entry, and would be split "
                 "or merged. Dequantize it with to(\"float32\"), or drop the scales with "
                 "view(dtype).",
                 pt_format_tensor(tensor).text, pt_format_tuple(draft->rank, draft->shape).text,
                 (int)old);
}

pt_status pt_tensor_reshape(const pt_tensor *tensor, int32_t rank, const int64_t *shape,
                            pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  PT_TRY(pt_check_rank(rank));
  if (rank > 0) PT_REQUIRE(shape);
  pt_draft draft = {0};
  pt_draft_start_view(tensor, &draft);
  draft.rank = rank;
  draft.has_layout = false;
  PT_TRY(resolve_shape(tensor, shape, &draft));
  if (draft.quantization && draft.quantization->axis >= 0)
    PT_TRY(follow_quantized_axis(tensor, &draft));
  if (pt_tensor_is_contiguous(tensor)) {
    PT_TRY(pt_shape_calc_strides(draft.dtype, rank, draft.shape, NULL, draft.strides_bytes));
  } else if (!find_strides(tensor, &draft)) {
    return PT_FAIL(PT_ERROR_COPY_REQUIRED,
                   "cannot reshape %s with strides %s to %s without a copy. Make a dense one with "
                   "to(), and reshape that.",
                   pt_format_tensor(tensor).text,
                   pt_format_tuple(tensor->rank, pt_strides_of(tensor)).text,
                   pt_format_tuple(rank, draft.shape).text);
  }
  return pt_draft_publish(&draft, out_view);
}

static pt_status resize_last_axis(const pt_tensor *tensor, pt_draft *draft) {
  const int64_t old_size = pt_dtype_size_bytes(pt_tensor_dtype(tensor));
  const int64_t new_size = pt_dtype_size_bytes(draft->dtype);
  const char *name = pt_dtype_name(draft->dtype);
  if (draft->rank == 0)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "cannot view %s as '%s': the sizes differ (%d and %d bytes), and it has no axis "
                   "to change. Give it one with reshape(1).",
                   pt_format_tensor(tensor).text, name, (int)old_size, (int)new_size);
  int64_t *size = &draft->shape[draft->rank - 1];
  int64_t *stride = &draft->strides_bytes[draft->rank - 1];
  if (*stride != old_size && *size != 1 && pt_tensor_element_count(tensor) != 0)
    return PT_FAIL(PT_ERROR_COPY_REQUIRED,
                   "cannot view %s as '%s' without a copy: its last axis has stride %lld, not %d. "
                   "Make a dense one with to(), and view that.",
                   pt_format_tensor(tensor).text, name, (long long)*stride, (int)old_size);
  const int64_t row_bytes = *size * old_size;
  if (row_bytes % new_size)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "cannot view %s as '%s': the %lld bytes of its last axis do not divide by %d",
                   pt_format_tensor(tensor).text, name, (long long)row_bytes, (int)new_size);
  *size = row_bytes / new_size;
  *stride = new_size;
  /* With an empty last axis, wider elements make the other strides larger. */
  int64_t total_bytes;
  return pt_shape_calc_size(draft->dtype, draft->rank, draft->shape, &total_bytes);
}

pt_status pt_tensor_reinterpret(const pt_tensor *tensor, pt_dtype dtype, pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  PT_TRY(pt_check_dtype(dtype));
  pt_draft draft;
  pt_draft_from_tensor(tensor, &draft);
  draft.dtype = dtype;
  draft.padding = NULL;
  draft.quantization = NULL;
  if (pt_dtype_size_bytes(dtype) != pt_dtype_size_bytes(pt_tensor_dtype(tensor)))
    PT_TRY(resize_last_axis(tensor, &draft));
  return pt_draft_publish(&draft, out_view);
}
