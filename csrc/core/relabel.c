/* Views of the same elements, with their axes in another order or under other labels. */
#include <string.h>

#include "base/fail.h"
#include "core/format.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "pytensor/view.h"

pt_status pt_tensor_transpose(const pt_tensor *tensor, const int32_t *axes, pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  const int32_t rank = tensor->rank;
  int32_t order[PT_MAX_RANK] = {0};
  for (int32_t i = 0; i < rank; i++) {
    order[i] = axes ? axes[i] : -1 - i;
    if (order[i] < 0) order[i] += rank;
  }
  if (axes && !pt_is_permutation(rank, order))
    return PT_FAIL(PT_ERROR_SHAPE, "cannot transpose %s by %s: name each axis once, from 0 to %d",
                   pt_format_tensor(tensor).text, pt_format_axes(rank, axes).text, (int)rank - 1);
  pt_draft draft;
  pt_draft_start_view(tensor, &draft);
  for (int32_t i = 0; i < rank; i++)
    pt_draft_take_axis(&draft, tensor, order[i], 0, 1, pt_shape_of(tensor)[order[i]]);
  return pt_draft_publish(&draft, out_view);
}

pt_status pt_tensor_transpose_to(const pt_tensor *tensor, const char *layout,
                                 pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  PT_REQUIRE(layout);
  PT_TRY(pt_check_letters(layout));
  PT_TRY(pt_check_rank((int32_t)strlen(layout)));
  const char *own = pt_layout_of(tensor);
  const int64_t *shape = pt_shape_of(tensor);
  if (!*own && tensor->rank > 0)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "cannot transpose %s to '%s': it has no layout. Label it with "
                   "as_tensor(..., layout=...), or give the axes by number.",
                   pt_format_tensor(tensor).text, layout);
  pt_draft draft;
  pt_draft_start_view(tensor, &draft);
  draft.has_layout = true;
  for (int32_t axis = 0; axis < tensor->rank; axis++) {
    if (strchr(layout, own[axis])) continue;
    if (shape[axis] != 1)
      return PT_FAIL(PT_ERROR_SHAPE,
                     "cannot transpose %s from '%s' to '%s': axis '%c' is %lld, and only an axis "
                     "of size 1 can be dropped",
                     pt_format_tensor(tensor).text, own, layout, own[axis], (long long)shape[axis]);
    pt_draft_drop_axis(&draft, tensor, axis, 0);
  }
  for (const char *letter = layout; *letter; letter++) {
    const char *found = strchr(own, *letter);
    if (found) {
      pt_draft_take_axis(&draft, tensor, (int32_t)(found - own), 0, 1, shape[found - own]);
    } else {
      pt_draft_add_axis(&draft, *letter, 1);
    }
  }
  return pt_draft_publish(&draft, out_view);
}

pt_status pt_tensor_relabel(const pt_tensor *tensor, const char *layout,
                            const pt_quantization *quantization, pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  pt_draft draft;
  pt_draft_from_tensor(tensor, &draft);
  PT_TRY(pt_draft_label(&draft, layout, quantization));
  return pt_draft_publish(&draft, out_view);
}

pt_status pt_tensor_as_read_only(const pt_tensor *tensor, pt_tensor **out_view) {
  PT_CLEAR_OUT(out_view);
  PT_REQUIRE(tensor);
  pt_draft draft;
  pt_draft_from_tensor(tensor, &draft);
  draft.read_only = true;
  return pt_draft_publish(&draft, out_view);
}
