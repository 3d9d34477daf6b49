#include <string.h>

#include "base/checked.h"
#include "base/fail.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "memory/heap.h"

static void set_quantization(pt_draft *draft, const pt_quantization *quantization,
                             pt_quantization_block *block) {
  draft->quantization = quantization;
  draft->quantization_block = block;
  if (quantization)
    draft->quantization_slice =
        (pt_quantization_slice){quantization->axis, 0, 1, quantization->count};
}

pt_status pt_draft_label(pt_draft *draft, const char *layout, const pt_quantization *quantization) {
  PT_TRY(pt_check_layout(layout, draft->dtype, draft->rank, draft->shape));
  if (quantization)
    PT_TRY(pt_quantization_check(quantization, draft->dtype, draft->rank, draft->shape));
  draft->has_layout = layout && *layout;
  if (draft->has_layout) memcpy(draft->layout, layout, (size_t)draft->rank);
  if (quantization != draft->quantization) set_quantization(draft, quantization, NULL);
  return PT_OK;
}

pt_status pt_draft_from_spec(const pt_tensor_spec *spec, const int64_t *strides_bytes,
                             pt_draft *out_draft) {
  PT_REQUIRE(spec);
  pt_tensor_spec full;
  PT_TRY(pt_read_sized(spec, "pt_tensor_spec", sizeof full, &full));
  *out_draft = (pt_draft){.device = {PT_DEVICE_CPU, 0}, .dtype = full.dtype, .rank = full.rank};
  PT_TRY(pt_shape_calc_strides(full.dtype, full.rank, full.shape, NULL, out_draft->strides_bytes));
  for (int32_t axis = 0; axis < full.rank; axis++) {
    out_draft->shape[axis] = full.shape[axis];
    if (strides_bytes) out_draft->strides_bytes[axis] = strides_bytes[axis];
  }
  return pt_draft_label(out_draft, full.layout, full.quantization);
}

void pt_draft_start_view(const pt_tensor *parent, pt_draft *out_draft) {
  out_draft->buffer = parent->buffer;
  out_draft->offset_bytes = parent->offset_bytes;
  out_draft->device = pt_tensor_device(parent);
  out_draft->dtype = (pt_dtype)parent->dtype;
  out_draft->rank = 0;
  out_draft->read_only = parent->read_only;
  out_draft->has_layout = *pt_layout_of(parent) != 0;
  out_draft->padding = NULL;
  set_quantization(out_draft, pt_tensor_quantization(parent), parent->quantization);
}

/* This can wrap only for a view with no elements, whose offset is not used. */
static void move_offset(pt_draft *draft, int64_t entries, int64_t stride_bytes) {
  draft->offset_bytes =
      (int64_t)((uint64_t)draft->offset_bytes + (uint64_t)entries * (uint64_t)stride_bytes);
}

void pt_draft_take_axis(pt_draft *draft, const pt_tensor *parent, int32_t axis, int64_t first,
                        int64_t step, int64_t count) {
  const int32_t own = draft->rank++;
  const int64_t stride = pt_strides_of(parent)[axis];
  move_offset(draft, first, stride);
  draft->shape[own] = count;
  /* A stride that overflows is never followed: the step leaves at most one entry. */
  if (!pt_checked_multiply(stride, step, &draft->strides_bytes[own]))
    draft->strides_bytes[own] = stride;
  if (draft->has_layout) draft->layout[own] = pt_layout_of(parent)[axis];
  if (draft->quantization && draft->quantization->axis == axis)
    draft->quantization_slice = (pt_quantization_slice){own, first, step, count};
}

void pt_draft_drop_axis(pt_draft *draft, const pt_tensor *parent, int32_t axis, int64_t at) {
  move_offset(draft, at, pt_strides_of(parent)[axis]);
  if (draft->quantization && draft->quantization->axis == axis)
    draft->quantization_slice = (pt_quantization_slice){-1, at, 1, 1};
}

void pt_draft_add_axis(pt_draft *draft, char letter, int64_t count) {
  const int32_t own = draft->rank++;
  draft->shape[own] = count;
  draft->strides_bytes[own] = 0;
  draft->layout[own] = letter;
  if (!letter) draft->has_layout = false;
}

void pt_draft_from_tensor(const pt_tensor *parent, pt_draft *out_draft) {
  pt_draft_start_view(parent, out_draft);
  for (int32_t axis = 0; axis < parent->rank; axis++)
    pt_draft_take_axis(out_draft, parent, axis, 0, 1, pt_shape_of(parent)[axis]);
  out_draft->padding = pt_padding_of(parent);
}

static pt_quantization_block *publish_quantization(const pt_draft *draft) {
  const pt_quantization_slice *slice = &draft->quantization_slice;
  pt_quantization_block *block = draft->quantization_block;
  if (!block || slice->axis != block->value.axis || slice->count != block->value.count ||
      slice->step != 1)
    return pt_quantization_create(draft->quantization, slice);
  pt_quantization_retain(block);
  return block;
}

pt_status pt_draft_publish(const pt_draft *draft, pt_tensor **out_tensor) {
  const size_t rank = (size_t)draft->rank;
  const size_t numbers = rank * (draft->padding ? 4 : 2);
  const size_t letters = draft->has_layout ? rank : 0;
  pt_tensor *tensor = pt_heap_allocate(sizeof *tensor + numbers * sizeof(int64_t) + letters + 1);
  if (!tensor) return PT_ERROR_OUT_OF_MEMORY;
  tensor->quantization = draft->quantization ? publish_quantization(draft) : NULL;
  if (draft->quantization && !tensor->quantization) {
    pt_heap_free(tensor);
    return PT_ERROR_OUT_OF_MEMORY;
  }
  atomic_init(&tensor->references, 1);
  tensor->buffer = draft->buffer;
  tensor->offset_bytes = draft->offset_bytes;
  tensor->device_index = draft->device.index;
  tensor->device_kind = (uint8_t)draft->device.kind;
  tensor->dtype = (uint8_t)draft->dtype;
  tensor->rank = (uint8_t)rank;
  tensor->read_only = draft->read_only;
  tensor->has_padding = draft->padding != NULL;
  char *layout = (char *)(tensor->tail + numbers);
  for (size_t axis = 0; axis < rank; axis++) {
    tensor->tail[axis] = draft->shape[axis];
    tensor->tail[rank + axis] = draft->strides_bytes[axis];
    if (letters) layout[axis] = draft->layout[axis];
  }
  layout[letters] = 0;
  if (draft->padding) memcpy(tensor->tail + 2 * rank, draft->padding, 2 * rank * sizeof(int64_t));
  pt_buffer_retain(tensor->buffer);
  *out_tensor = tensor;
  return PT_OK;
}

pt_status pt_draft_publish_view(pt_draft *draft, const pt_tensor *parent, pt_tensor **out_view) {
  if (pt_shape_count(draft->rank, draft->shape) == 0) draft->offset_bytes = parent->offset_bytes;
  return pt_draft_publish(draft, out_view);
}
