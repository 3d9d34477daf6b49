/* Quantization parameters, in immutable blocks that a tensor shares with its views. */
#ifndef PYTENSOR_CORE_QUANTIZATION_H
#define PYTENSOR_CORE_QUANTIZATION_H

#include <stdatomic.h>

#include "pytensor/tensor.h"

typedef struct pt_quantization_block {
  pt_quantization value; /* its arrays follow the block */
  atomic_size_t references;
} pt_quantization_block;

/* The entries that a view takes from its parent: `count` of them, `step` apart. One outside the
 * parent's range, which is in its padding, repeats the nearest. */
typedef struct pt_quantization_slice {
  int32_t axis;
  int64_t first;
  int64_t step;
  int64_t count;
} pt_quantization_slice;

pt_status pt_quantization_check(const pt_quantization *quantization, pt_dtype dtype, int32_t rank,
                                const int64_t *shape);

/* NULL, with the error set, if there is no memory. */
pt_quantization_block *pt_quantization_create(const pt_quantization *source,
                                              const pt_quantization_slice *slice);
void pt_quantization_retain(pt_quantization_block *block);
void pt_quantization_release(pt_quantization_block *block);

/* Writes the zero points over dense host memory, in which the quantized axis has this stride. */
void pt_quantization_fill_zero(const pt_quantization *quantization, pt_dtype dtype,
                               int64_t stride_bytes, void *data, int64_t size_bytes);

#endif
