/* What must hold of every tensor and every copy, worked out element by element without the
 * library's arithmetic. ASan judges each byte that is touched. */
#ifndef PYTENSOR_TESTS_FUZZ_ORACLE_H
#define PYTENSOR_TESTS_FUZZ_ORACLE_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pytensor/pytensor.h"

#define MAX_COPIED_ELEMENTS 20000

/* libFuzzer keeps the input of an abort. */
#define MUST(condition)                                                                            \
  ((condition) ? (void)0                                                                           \
               : (fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", __FILE__, __LINE__,       \
                          #condition, pt_error_message()),                                         \
                  abort()))

static inline size_t element_size(const pt_tensor *tensor) {
  return (size_t)pt_dtype_size_bytes(pt_tensor_dtype(tensor));
}

static inline void check_is_sound(const pt_tensor *tensor) {
  const int32_t rank = pt_tensor_rank(tensor);
  const int64_t *shape = pt_tensor_shape(tensor);
  const pt_quantization *quantization = pt_tensor_quantization(tensor);
  MUST(rank >= 0 && rank <= PT_MAX_RANK);
  MUST(!pt_tensor_layout(tensor) || strlen(pt_tensor_layout(tensor)) == (size_t)rank);
  MUST(!quantization || quantization->axis < rank);
  MUST(!quantization ||
       quantization->count == (quantization->axis < 0 ? 1 : shape[quantization->axis]));
  if (pt_tensor_element_count(tensor) == 0) return;
  __int128 lowest = pt_tensor_offset_bytes(tensor);
  __int128 highest = lowest + (int64_t)element_size(tensor);
  for (int32_t axis = 0; axis < rank; axis++) {
    const __int128 reach = (__int128)(shape[axis] - 1) * pt_tensor_strides_bytes(tensor)[axis];
    *(reach < 0 ? &lowest : &highest) += reach;
  }
  MUST(lowest >= 0 && highest <= pt_buffer_size_bytes(pt_tensor_buffer(tensor)));
  MUST(pt_tensor_may_overlap(tensor, tensor));
  MUST(!pt_tensor_is_contiguous(tensor) || highest - lowest == pt_tensor_size_bytes(tensor));
}

/* `index` counts in row-major order. */
static inline char *element_at(const pt_tensor *tensor, int64_t index) {
  int64_t offset = 0;
  for (int32_t axis = pt_tensor_rank(tensor) - 1; axis >= 0; axis--) {
    offset += index % pt_tensor_shape(tensor)[axis] * pt_tensor_strides_bytes(tensor)[axis];
    index /= pt_tensor_shape(tensor)[axis];
  }
  return (char *)pt_tensor_data(tensor) + offset;
}

static inline pt_tensor *dense_twin(const pt_tensor *tensor) {
  const pt_tensor_spec spec = {sizeof spec,
                               pt_tensor_dtype(tensor),
                               pt_tensor_rank(tensor),
                               pt_tensor_shape(tensor),
                               pt_tensor_layout(tensor),
                               pt_tensor_quantization(tensor)};
  pt_tensor *twin = NULL;
  MUST(pt_tensor_allocate(&spec, NULL, &twin) == PT_OK);
  const size_t size = element_size(tensor);
  for (int64_t i = 0, count = pt_tensor_element_count(tensor); i < count; i++) {
    memcpy((char *)pt_tensor_data(twin) + (size_t)i * size, element_at(tensor, i), size);
  }
  return twin;
}

/* Puts `values` into `picture`, a copy of the root of `dst`. False if elements of `dst` share
 * bytes, for then the order of the writes decides. */
static inline bool paint(const pt_tensor *dst, const pt_tensor *values, char *picture) {
  const pt_buffer *root = pt_tensor_buffer(dst);
  bool *painted = calloc((size_t)pt_buffer_size_bytes(root), sizeof(bool));
  const size_t size = element_size(dst);
  bool distinct = true;
  for (int64_t i = 0, count = pt_tensor_element_count(dst); i < count && distinct; i++) {
    const ptrdiff_t offset = element_at(dst, i) - (char *)pt_buffer_data(root);
    distinct = !memchr(painted + offset, true, size);
    memset(painted + offset, true, size);
    memcpy(picture + offset, element_at(values, i), size);
  }
  free(painted);
  return distinct;
}

/* Whatever the strides and the overlap, a copy gives what it gives between dense tensors, and
 * writes nowhere else. With nothing to convert, that is the source's own bytes. */
static inline void check_copy(const pt_tensor *dst, const pt_tensor *src,
                              const pt_copy_options *options) {
  pt_tensor *dense_src = dense_twin(src);
  pt_tensor *expected = dense_twin(dst);
  const pt_status dense_status = pt_tensor_copy(expected, dense_src, options);
  if (dense_status == PT_OK && !options && pt_tensor_dtype(dst) == pt_tensor_dtype(src) &&
      !pt_tensor_quantization(dst) && !pt_tensor_quantization(src)) {
    int32_t channel_axis = 0;
    pt_tensor *resolved = NULL;
    MUST(pt_copy_resolve(expected, dense_src, NULL, &channel_axis, &resolved) == PT_OK);
    for (int64_t i = 0, count = pt_tensor_element_count(dst); i < count; i++) {
      MUST(!memcmp(element_at(expected, i), element_at(resolved, i), element_size(dst)));
    }
    pt_tensor_release(resolved);
  }

  const pt_buffer *root = pt_tensor_element_count(dst) ? pt_tensor_buffer(dst) : NULL;
  const size_t root_size = root ? (size_t)pt_buffer_size_bytes(root) : 0;
  char *picture = root ? memcpy(malloc(root_size), pt_buffer_data(root), root_size) : NULL;
  const pt_status status = pt_tensor_copy(dst, src, options);
  MUST(status != PT_OK || (dense_status == PT_OK && !pt_tensor_is_read_only(dst)));
  if (root && (status != PT_OK || paint(dst, expected, picture))) {
    MUST(!memcmp(picture, pt_buffer_data(root), root_size));
  }
  free(picture);
  pt_tensor_release(expected);
  pt_tensor_release(dense_src);
}

#endif
