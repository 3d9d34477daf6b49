/* Strings pass through a run packed in a tensor of bytes: as int64, the rank, each dimension and
 * each string's size; and then the strings' bytes. */
#ifndef PYTENSOR_RUN_TEXT_H
#define PYTENSOR_RUN_TEXT_H

#include "pytensor/tensor.h"

/* It borrows from the packed tensor. */
typedef struct pt_strings {
  int32_t rank;
  const int64_t *shape;
  size_t count;
  int64_t *sizes_bytes;
  char *bytes;
  int64_t total_bytes;
} pt_strings;

static inline size_t pt_strings_count(int64_t rank, const int64_t *shape) {
  size_t count = 1;
  for (int64_t axis = 0; axis < rank; axis++) count *= (size_t)shape[axis];
  return count;
}

static inline pt_strings pt_strings_of(const pt_tensor *packed) {
  int64_t *header = pt_tensor_data(packed);
  pt_strings strings = {.rank = (int32_t)header[0], .shape = header + 1};
  strings.count = pt_strings_count(strings.rank, strings.shape);
  strings.sizes_bytes = header + 1 + strings.rank;
  strings.bytes = (char *)(strings.sizes_bytes + strings.count);
  strings.total_bytes = pt_tensor_size_bytes(packed) - (strings.bytes - (char *)header);
  return strings;
}

/* A packed tensor whose sizes and bytes the caller has yet to write. */
static inline pt_status pt_strings_allocate(int32_t rank, const int64_t *shape, int64_t total_bytes,
                                            const pt_tensor_options *options,
                                            pt_tensor **out_packed) {
  const size_t number_count = 1 + (size_t)rank + pt_strings_count(rank, shape);
  const int64_t size_bytes = (int64_t)(number_count * sizeof(int64_t)) + total_bytes;
  const pt_tensor_spec spec = {
      .struct_size = sizeof spec, .dtype = PT_UINT8, .rank = 1, .shape = &size_bytes};
  const pt_status status = pt_tensor_allocate(&spec, options, out_packed);
  if (status != PT_OK) return status;
  int64_t *header = pt_tensor_data(*out_packed);
  header[0] = rank;
  for (int32_t axis = 0; axis < rank; axis++) header[1 + axis] = shape[axis];
  return PT_OK;
}

#endif
