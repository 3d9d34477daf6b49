/* A tensor's lifetime, and what can be asked of it. */
#include "core/tensor.h"

#include "base/fail.h"
#include "core/format.h"
#include "core/shape.h"
#include "memory/heap.h"

void pt_tensor_retain(pt_tensor *tensor) {
  if (!tensor) return;
  atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
  pt_buffer_retain(tensor->buffer);
}

void pt_tensor_release(pt_tensor *tensor) {
  if (!tensor) return;
  pt_buffer *buffer = tensor->buffer;
  /* The only holder races with nobody, so it skips the locked instruction. */
  if (atomic_load_explicit(&tensor->references, memory_order_acquire) == 1 ||
      atomic_fetch_sub_explicit(&tensor->references, 1, memory_order_acq_rel) == 1) {
    if (tensor->quantization) pt_quantization_release(tensor->quantization);
    pt_heap_free(tensor);
  }
  pt_buffer_release(buffer);
}

pt_dtype pt_tensor_dtype(const pt_tensor *tensor) {
  return (pt_dtype)tensor->dtype;
}

int32_t pt_tensor_rank(const pt_tensor *tensor) {
  return tensor->rank;
}

const int64_t *pt_tensor_shape(const pt_tensor *tensor) {
  return pt_shape_of(tensor);
}

const int64_t *pt_tensor_strides_bytes(const pt_tensor *tensor) {
  return pt_strides_of(tensor);
}

int64_t pt_tensor_element_count(const pt_tensor *tensor) {
  return pt_shape_count(tensor->rank, pt_shape_of(tensor));
}

int64_t pt_tensor_size_bytes(const pt_tensor *tensor) {
  return pt_tensor_element_count(tensor) * pt_dtype_size_bytes(pt_tensor_dtype(tensor));
}

int64_t pt_tensor_offset_bytes(const pt_tensor *tensor) {
  return tensor->offset_bytes;
}

const char *pt_tensor_layout(const pt_tensor *tensor) {
  const char *layout = pt_layout_of(tensor);
  return *layout ? layout : NULL;
}

const pt_quantization *pt_tensor_quantization(const pt_tensor *tensor) {
  return tensor->quantization ? &tensor->quantization->value : NULL;
}

pt_device pt_tensor_device(const pt_tensor *tensor) {
  return (pt_device){(pt_device_kind)tensor->device_kind, tensor->device_index};
}

bool pt_tensor_is_read_only(const pt_tensor *tensor) {
  return tensor->read_only;
}

bool pt_tensor_is_contiguous(const pt_tensor *tensor) {
  const int64_t *shape = pt_shape_of(tensor);
  int64_t dense = pt_dtype_size_bytes(pt_tensor_dtype(tensor));
  for (int32_t axis = tensor->rank - 1; axis >= 0; axis--) {
    if (shape[axis] != 1 && pt_strides_of(tensor)[axis] != dense)
      return pt_tensor_element_count(tensor) == 0;
    dense *= shape[axis];
  }
  return true;
}

pt_buffer *pt_tensor_buffer(const pt_tensor *tensor) {
  return tensor->buffer;
}

void *pt_tensor_data(const pt_tensor *tensor) {
  if (!tensor->buffer || tensor->device_kind == PT_DEVICE_OPENCL) return NULL;
  char *start = pt_buffer_data(tensor->buffer);
  /* An empty buffer may start at NULL, to which not even 0 may be added. */
  return tensor->offset_bytes ? start + tensor->offset_bytes : start;
}

pt_status pt_tensor_calc_offset(const pt_tensor *tensor, const int64_t *coords,
                                int64_t *out_offset_bytes) {
  PT_REQUIRE(tensor);
  return pt_shape_calc_offset(tensor->rank, pt_shape_of(tensor), pt_strides_of(tensor), coords,
                              out_offset_bytes);
}

pt_text pt_format_tensor(const pt_tensor *tensor) {
  return pt_format_shape(pt_tensor_dtype(tensor), tensor->rank, pt_shape_of(tensor));
}

typedef struct span {
  uint64_t first;
  uint64_t last;
} span;

/* In addresses; for OpenCL, in offsets from the handle. The tensor has elements. */
static span span_of(const pt_tensor *tensor) {
  int64_t begin = 0;
  int64_t end = 0;
  (void)pt_shape_calc_extent(pt_tensor_dtype(tensor), tensor->rank, pt_shape_of(tensor),
                             pt_strides_of(tensor), &begin, &end);
  const uint64_t origin = tensor->device_kind == PT_DEVICE_OPENCL
                              ? (uint64_t)tensor->offset_bytes
                              : (uint64_t)(uintptr_t)pt_tensor_data(tensor);
  return (span){origin + (uint64_t)begin, origin + (uint64_t)end - 1};
}

bool pt_tensor_may_overlap(const pt_tensor *a, const pt_tensor *b) {
  if (!pt_tensor_element_count(a) || !pt_tensor_element_count(b)) return false;
  if (a->device_kind != b->device_kind || a->device_index != b->device_index) return false;
  if (a->device_kind == PT_DEVICE_OPENCL && pt_buffer_data(a->buffer) != pt_buffer_data(b->buffer))
    return false;
  const span of_a = span_of(a);
  const span of_b = span_of(b);
  return of_a.first <= of_b.last && of_b.first <= of_a.last;
}
