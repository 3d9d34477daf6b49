/* Tensors: immutable descriptions of memory in one root buffer.
 *
 * Every reference on a tensor is also one on its buffer. `const` refers to the handle: whether the
 * elements may be written is what `pt_tensor_is_read_only` says. */
#ifndef PYTENSOR_TENSOR_H
#define PYTENSOR_TENSOR_H

#include "pytensor/buffer.h"
#include "pytensor/dtype.h"

PT_BEGIN_DECLS

typedef struct pt_tensor pt_tensor;

/* real = (stored - zero_point) * scale, for integer dtypes. Scales are positive and finite, and are
 * used and compared as float32. */
typedef struct pt_quantization {
  int32_t axis;  /* -1 for one scale for the whole tensor */
  int64_t count; /* 1, or that axis's dimension */
  const double *scales;
  const int64_t *zero_points;
} pt_quantization;

typedef struct pt_tensor_spec {
  size_t struct_size;
  pt_dtype dtype;
  int32_t rank;
  const int64_t *shape;
  const char *layout;                  /* a distinct capital letter per axis; NULL or "" for none */
  const pt_quantization *quantization; /* or NULL */
} pt_tensor_spec;

typedef struct pt_tensor_options {
  size_t struct_size;
  pt_allocator *allocator; /* NULL is the pool */
  const char *name;
  const char *origin;
  const int32_t *minor_to_major; /* the axes, fastest-varying first; NULL is row-major */
  const int64_t *padding;        /* elements before and after, for each axis in turn; or NULL */
  bool zeroed;                   /* with the zero point if quantized, the padding too */
} pt_tensor_options;

/* A tensor in new memory. One with no elements and no padding has no buffer. The caller releases
 * the tensor, and the memory goes with its last holder. */
PT_API pt_status pt_tensor_allocate(const pt_tensor_spec *spec, const pt_tensor_options *options,
                                    pt_tensor **out_tensor);

/* A tensor in `buffer`, whose first element is `offset_bytes` from its start. NULL strides are
 * row-major. Strides and offset need no alignment. PT_ERROR_CAPACITY if any element is outside the
 * buffer. `buffer` may be NULL if there are no elements. The caller releases the tensor, and still
 * has its own reference on `buffer`. */
PT_API pt_status pt_tensor_create(const pt_tensor_spec *spec, pt_buffer *buffer,
                                  int64_t offset_bytes, const int64_t *strides_bytes,
                                  bool read_only, pt_tensor **out_tensor);

/* A tensor in foreign memory, whose first element is at `data`; its buffer spans just the elements.
 * The caller releases the tensor, and lends the memory until `release` runs. With no elements there
 * is no buffer, and `release` runs before this returns. On failure it is not called. */
PT_API pt_status pt_tensor_wrap(const pt_tensor_spec *spec, void *data,
                                const int64_t *strides_bytes, bool read_only,
                                const pt_wrap_options *options, pt_tensor **out_tensor);

PT_API void pt_tensor_retain(pt_tensor *tensor);
PT_API void pt_tensor_release(pt_tensor *tensor);

/* The accessors need a tensor that is not NULL. The arrays, strings and handles that they return
 * are borrowed from it. */
PT_API pt_dtype pt_tensor_dtype(const pt_tensor *tensor);
PT_API int32_t pt_tensor_rank(const pt_tensor *tensor);
PT_API const int64_t *pt_tensor_shape(const pt_tensor *tensor);
PT_API const int64_t *pt_tensor_strides_bytes(const pt_tensor *tensor);
PT_API int64_t pt_tensor_element_count(const pt_tensor *tensor);
/* The size of the elements, without any gaps between them. */
PT_API int64_t pt_tensor_size_bytes(const pt_tensor *tensor);
/* From the buffer's start to the first element. */
PT_API int64_t pt_tensor_offset_bytes(const pt_tensor *tensor);
/* NULL if there is none, as always at rank 0. */
PT_API const char *pt_tensor_layout(const pt_tensor *tensor);
/* NULL if there is none. */
PT_API const pt_quantization *pt_tensor_quantization(const pt_tensor *tensor);
PT_API pt_device pt_tensor_device(const pt_tensor *tensor);
PT_API bool pt_tensor_is_read_only(const pt_tensor *tensor);
/* Dense and row-major, by NumPy's rule: axes of size 1 and tensors with no elements never fail. */
PT_API bool pt_tensor_is_contiguous(const pt_tensor *tensor);
/* The root, or NULL. Retain it to keep it past the tensor. */
PT_API pt_buffer *pt_tensor_buffer(const pt_tensor *tensor);
/* The first element's address, valid while the root is held. NULL with no buffer, and for OpenCL
 * memory, which has no address. */
PT_API void *pt_tensor_data(const pt_tensor *tensor);

/* From the first element to the one at `coords`. */
PT_API pt_status pt_tensor_calc_offset(const pt_tensor *tensor, const int64_t *coords,
                                       int64_t *out_offset_bytes);

/* Whether the bytes that the two span meet. It goes by addresses, since two roots may cover the
 * same memory. Tensors that interleave without sharing an element count as overlapping. */
PT_API bool pt_tensor_may_overlap(const pt_tensor *a, const pt_tensor *b);

PT_END_DECLS

#endif
