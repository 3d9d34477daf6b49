/* Views of some of a tensor's elements. */
#include "base/fail.h"
#include "core/format.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "pytensor/view.h"

PT_COLD static pt_status fail_too_many(const pt_tensor *tensor, int32_t used) {
  return PT_FAIL(PT_ERROR_BOUNDS, "too many indices for %s: its rank is %d, but %d were given",
                 pt_format_tensor(tensor).text, tensor->rank, (int)used);
}

PT_COLD static pt_status fail_outside(const pt_tensor *tensor, int32_t axis, int64_t at) {
  return PT_FAIL(PT_ERROR_BOUNDS, "index %lld is out of bounds for axis %d of %s, of size %lld",
                 (long long)at, (int)axis, pt_format_tensor(tensor).text,
                 (long long)pt_shape_of(tensor)[axis]);
}

/* Counts the axes that the indices leave to an ellipsis, whether or not they have one. */
static pt_status count_free_axes(const pt_tensor *tensor, int32_t count, const pt_index *indices,
                                 int32_t *out_free) {
  int32_t of_kind[PT_INDEX_ELLIPSIS + 1] = {0};
  for (int32_t i = 0; i < count; i++) {
    if ((uint32_t)indices[i].kind > PT_INDEX_ELLIPSIS)
      return PT_FAIL(PT_ERROR_ARGUMENT, "%d is not a pt_index_kind", (int)indices[i].kind);
    of_kind[indices[i].kind]++;
  }
  const int32_t used = of_kind[PT_INDEX_AT] + of_kind[PT_INDEX_SLICE];
  if (of_kind[PT_INDEX_ELLIPSIS] > 1)
    return PT_FAIL(PT_ERROR_BOUNDS, "an index can have only one ellipsis ('...')");
  if (used > tensor->rank) return fail_too_many(tensor, used);
  const int32_t kept = tensor->rank - of_kind[PT_INDEX_AT];
  if (of_kind[PT_INDEX_NEW_AXIS] > PT_MAX_RANK - kept)
    return PT_FAIL(PT_ERROR_SHAPE, "the view would have %lld axes, and a tensor has at most %d",
                   (long long)kept + of_kind[PT_INDEX_NEW_AXIS], PT_MAX_RANK);
  *out_free = tensor->rank - used;
  return PT_OK;
}

/* Python's rule for a slice's bound, which ends up in [0, size], or [-1, size) going backwards. */
static int64_t clamp_bound(int64_t bound, int64_t size, bool backwards) {
  if (bound < 0) bound += size;
  if (bound < 0) return backwards ? -1 : 0;
  if (bound >= size) return backwards ? size - 1 : size;
  return bound;
}

static void take_slice(pt_draft *draft, const pt_tensor *tensor, int32_t axis,
                       const pt_index *slice) {
  const int64_t size = pt_shape_of(tensor)[axis];
  const bool backwards = slice->step < 0;
  const int64_t first = clamp_bound(slice->start, size, backwards);
  const int64_t stop = clamp_bound(slice->stop, size, backwards);
  const int64_t distance = backwards ? first - stop : stop - first;
  if (distance <= 0) {
    pt_draft_take_axis(draft, tensor, axis, 0, 1, 0);
    return;
  }
  const uint64_t gap = backwards ? 0 - (uint64_t)slice->step : (uint64_t)slice->step;
  const int64_t count = gap == 1 ? distance : (int64_t)((uint64_t)(distance - 1) / gap) + 1;
  pt_draft_take_axis(draft, tensor, axis, first, slice->step, count);
}

pt_status pt_tensor_index(const pt_tensor *tensor, int32_t count, const pt_index *indices,
                          pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  if (count < 0) return PT_FAIL(PT_ERROR_ARGUMENT, "the count of indices is %d", (int)count);
  if (count > 0) PT_REQUIRE(indices);
  int32_t free_axes = 0;
  PT_TRY(count_free_axes(tensor, count, indices, &free_axes));

  const int64_t *shape = pt_shape_of(tensor);
  pt_draft draft;
  pt_draft_start_view(tensor, &draft);
  int32_t axis = 0;
  for (const pt_index *index = indices; count > 0; count--, index++) {
    switch (index->kind) {
    case PT_INDEX_AT: {
      const int64_t at = index->start < 0 ? index->start + shape[axis] : index->start;
      if (at < 0 || at >= shape[axis]) return fail_outside(tensor, axis, index->start);
      pt_draft_drop_axis(&draft, tensor, axis++, at);
      break;
    }
    case PT_INDEX_SLICE:
      if (index->step == 0) return PT_FAIL(PT_ERROR_ARGUMENT, "a slice's step cannot be zero");
      take_slice(&draft, tensor, axis++, index);
      break;
    case PT_INDEX_NEW_AXIS:
      pt_draft_add_axis(&draft, 0, 1);
      break;
    default:
      for (const int32_t end = axis + free_axes; axis < end; axis++)
        pt_draft_take_axis(&draft, tensor, axis, 0, 1, shape[axis]);
    }
  }
  for (; axis < tensor->rank; axis++) pt_draft_take_axis(&draft, tensor, axis, 0, 1, shape[axis]);
  return pt_draft_publish_view(&draft, tensor, out_view);
}

pt_status pt_tensor_window(const pt_tensor *tensor, const int64_t *shape, const int64_t *coords,
                           pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  PT_TRY(pt_shape_check_window(tensor->rank, pt_shape_of(tensor), shape, coords));
  pt_draft draft;
  pt_draft_start_view(tensor, &draft);
  for (int32_t axis = 0; axis < tensor->rank; axis++)
    pt_draft_take_axis(&draft, tensor, axis, coords[axis], 1, shape[axis]);
  return pt_draft_publish_view(&draft, tensor, out_view);
}

pt_status pt_tensor_padded(const pt_tensor *tensor, pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  static const int64_t none[2 * PT_MAX_RANK] = {0};
  const int64_t *pair = tensor->has_padding ? pt_padding_of(tensor) : none;
  pt_draft draft;
  pt_draft_start_view(tensor, &draft);
  for (int32_t axis = 0; axis < tensor->rank; axis++, pair += 2)
    pt_draft_take_axis(&draft, tensor, axis, -pair[0], 1,
                       pair[0] + pt_shape_of(tensor)[axis] + pair[1]);
  /* Only pt_tensor_allocate gives padding, and the border starts where its buffer does. */
  draft.offset_bytes = tensor->has_padding ? 0 : tensor->offset_bytes;
  return pt_draft_publish(&draft, out_view);
}
