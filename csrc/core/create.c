/* The three ways to a first tensor: new memory, a buffer, and foreign memory. */
#include "base/checked.h"
#include "base/fail.h"
#include "core/format.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "memory/device.h"
#include "pytensor/view.h"

static pt_text format_draft(const pt_draft *draft) {
  return pt_format_shape(draft->dtype, draft->rank, draft->shape);
}

/* Sets the draft's strides and offset, inside a dense block of its shape and its padding. */
static pt_status lay_out(pt_draft *draft, const pt_tensor_options *options,
                         int64_t *out_size_bytes) {
  int64_t outer[PT_MAX_RANK] = {0};
  int64_t before[PT_MAX_RANK] = {0};
  for (int32_t axis = 0; axis < draft->rank; axis++) {
    outer[axis] = draft->shape[axis];
    if (!options->padding) continue;
    const int64_t *pair = options->padding + (ptrdiff_t)2 * axis;
    if (pair[0] < 0 || pair[1] < 0)
      return PT_FAIL(PT_ERROR_SHAPE, "padding %s on axis %d of %s is negative",
                     pt_format_tuple(2, pair).text, (int)axis, format_draft(draft).text);
    if (!pt_checked_add(outer[axis], pair[0], &outer[axis]) ||
        !pt_checked_add(outer[axis], pair[1], &outer[axis]))
      return PT_FAIL(PT_ERROR_SHAPE, "padding %s on axis %d of %s overflows 64 bits",
                     pt_format_tuple(2, pair).text, (int)axis, format_draft(draft).text);
    before[axis] = pair[0];
  }
  PT_TRY(pt_shape_calc_size(draft->dtype, draft->rank, outer, out_size_bytes));
  PT_TRY(pt_shape_calc_strides(draft->dtype, draft->rank, outer, options->minor_to_major,
                               draft->strides_bytes));
  draft->padding = options->padding;
  /* With no elements there is no first one, and the tensor stays at the block's start. */
  if (pt_shape_count(draft->rank, draft->shape) == 0) return PT_OK;
  return pt_shape_calc_offset(draft->rank, outer, draft->strides_bytes, before,
                              &draft->offset_bytes);
}

/* Fills a zeroed buffer that `whole` describes densely, if any zero point is not 0. */
static void fill_zero_points(const pt_tensor *whole, const pt_buffer *buffer) {
  const pt_quantization *quantization = pt_tensor_quantization(whole);
  bool any = false;
  for (int64_t i = 0; i < quantization->count; i++) any |= quantization->zero_points[i] != 0;
  if (!any) return;
  const int64_t size = pt_tensor_size_bytes(whole);
  const int64_t stride = quantization->axis < 0 ? size : pt_strides_of(whole)[quantization->axis];
  pt_quantization_fill_zero(quantization, pt_tensor_dtype(whole), stride, pt_buffer_data(buffer),
                            size);
}

pt_status pt_tensor_allocate(const pt_tensor_spec *spec, const pt_tensor_options *options,
                             pt_tensor **out_tensor) {
  PT_CLEAR_OUT(out_tensor);
  pt_draft draft;
  pt_tensor_options full;
  int64_t size = 0;
  PT_TRY(pt_draft_from_spec(spec, NULL, &draft));
  PT_TRY(pt_read_sized(options, "pt_tensor_options", sizeof full, &full));
  PT_TRY(lay_out(&draft, &full, &size));
  if (full.allocator) draft.device = pt_allocator_device(full.allocator);
  if (size == 0) return pt_draft_publish(&draft, out_tensor);

  /* The buffer comes last, so that a failure leaves no trace in the ledger. */
  pt_tensor *tensor;
  PT_TRY(pt_draft_publish(&draft, &tensor));
  const pt_buffer_options buffer_options = {.struct_size = sizeof buffer_options,
                                            .allocator = full.allocator,
                                            .name = full.name,
                                            .origin = full.origin,
                                            .zeroed = full.zeroed};
  pt_tensor *whole = NULL;
  pt_status status = full.zeroed && draft.quantization ? pt_tensor_padded(tensor, &whole) : PT_OK;
  if (status == PT_OK) status = pt_buffer_allocate(size, &buffer_options, &tensor->buffer);
  if (status == PT_OK && whole) fill_zero_points(whole, tensor->buffer);
  pt_tensor_release(whole);
  if (status == PT_OK) {
    *out_tensor = tensor;
  } else {
    pt_tensor_release(tensor);
  }
  return status;
}

static pt_status calc_extent(const pt_draft *draft, int64_t *out_begin, int64_t *out_end) {
  return pt_shape_calc_extent(draft->dtype, draft->rank, draft->shape, draft->strides_bytes,
                              out_begin, out_end);
}

pt_status pt_tensor_create(const pt_tensor_spec *spec, pt_buffer *buffer, int64_t offset_bytes,
                           const int64_t *strides_bytes, bool read_only, pt_tensor **out_tensor) {
  PT_CLEAR_OUT(out_tensor);
  pt_draft draft;
  int64_t begin;
  int64_t end;
  PT_TRY(pt_draft_from_spec(spec, strides_bytes, &draft));
  PT_TRY(calc_extent(&draft, &begin, &end));
  if (end > 0) PT_REQUIRE(buffer);
  const int64_t capacity = buffer ? pt_buffer_size_bytes(buffer) : 0;
  if (offset_bytes < -begin)
    return PT_FAIL(PT_ERROR_CAPACITY,
                   "%s with strides %s starts before its buffer: its offset is %lld bytes, and "
                   "must be at least %lld",
                   format_draft(&draft).text, pt_format_tuple(draft.rank, draft.strides_bytes).text,
                   (long long)offset_bytes, (long long)-begin);
  if (end > capacity - offset_bytes)
    return PT_FAIL(PT_ERROR_CAPACITY,
                   "%s with strides %s at offset %lld needs %llu bytes, but its buffer has %lld",
                   format_draft(&draft).text, pt_format_tuple(draft.rank, draft.strides_bytes).text,
                   (long long)offset_bytes,
                   (unsigned long long)offset_bytes + (unsigned long long)end, (long long)capacity);
  draft.buffer = buffer;
  draft.offset_bytes = offset_bytes;
  draft.read_only = read_only;
  if (buffer) draft.device = pt_buffer_device(buffer);
  return pt_draft_publish(&draft, out_tensor);
}

/* Finds the root that covers a draft's elements, and the draft's offset in it. An OpenCL handle
 * cannot be moved, so there the root also covers what comes before them. */
static pt_status locate_root(pt_draft *draft, void *data, uint64_t offset, void **out_start,
                             int64_t *out_size) {
  int64_t begin;
  int64_t end;
  PT_TRY(calc_extent(draft, &begin, &end));
  if (!data)
    return PT_FAIL(PT_ERROR_ARGUMENT, "the address of %s is NULL, but it has elements",
                   format_draft(draft).text);
  const bool is_handle = draft->device.kind == PT_DEVICE_OPENCL;
  const uint64_t base = is_handle ? 0 : (uintptr_t)data;
  const uint64_t room = (is_handle ? (uint64_t)INT64_MAX : (uint64_t)UINTPTR_MAX) - base;
  if (offset > room || (uint64_t)end > room - offset ||
      base + offset < (uint64_t)-begin + !is_handle)
    return PT_FAIL(PT_ERROR_CAPACITY,
                   "%s with strides %s, %llu bytes past %p, reaches outside the address space",
                   format_draft(draft).text,
                   pt_format_tuple(draft->rank, draft->strides_bytes).text,
                   (unsigned long long)offset, data);
  draft->offset_bytes = is_handle ? (int64_t)offset : -begin;
  *out_start = is_handle ? data : (void *)(uintptr_t)(base + offset + (uint64_t)begin);
  *out_size = draft->offset_bytes + end;
  return PT_OK;
}

pt_status pt_draft_wrap(pt_draft *draft, void *data, uint64_t offset_bytes,
                        const pt_wrap_options *options, pt_tensor **out_tensor) {
  draft->device = options->device;
  PT_TRY(pt_device_resolve(&draft->device));
  if (pt_shape_count(draft->rank, draft->shape) == 0) {
    PT_TRY(pt_draft_publish(draft, out_tensor));
    if (options->release) options->release(options->release_context);
    return PT_OK;
  }
  void *start;
  int64_t size;
  PT_TRY(locate_root(draft, data, offset_bytes, &start, &size));
  /* The buffer comes last: once it exists, a failure would have to call `release`. */
  pt_tensor *tensor;
  PT_TRY(pt_draft_publish(draft, &tensor));
  const pt_status status = pt_buffer_wrap(start, size, options, &tensor->buffer);
  if (status == PT_OK) {
    *out_tensor = tensor;
  } else {
    pt_tensor_release(tensor);
  }
  return status;
}

pt_status pt_tensor_wrap(const pt_tensor_spec *spec, void *data, const int64_t *strides_bytes,
                         bool read_only, const pt_wrap_options *options, pt_tensor **out_tensor) {
  PT_CLEAR_OUT(out_tensor);
  pt_draft draft;
  pt_wrap_options full;
  PT_TRY(pt_draft_from_spec(spec, strides_bytes, &draft));
  PT_TRY(pt_read_sized(options, "pt_wrap_options", sizeof full, &full));
  full.struct_size = sizeof full;
  draft.read_only = read_only;
  return pt_draft_wrap(&draft, data, 0, &full, out_tensor);
}
