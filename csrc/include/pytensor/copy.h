/* The copy engine: layout change, conversion, normalisation and (de)quantisation in one pass.
 *
 *   dst = (src * scale - mean) / std
 *
 * If both sides have a layout, axes match by letter, and a letter on one side only must have size
 * 1. Otherwise the source broadcasts as in NumPy. Quantized tensors are read and written as their
 * real values. Into an integer, values round half to even and saturate, and NaN is 0. If the two
 * overlap, it is as if the source were read first. Every instruction set and number of threads
 * gives the same bits.
 *
 * A call has finished with its tensors and options when it returns. */
#ifndef PYTENSOR_COPY_H
#define PYTENSOR_COPY_H

#include "pytensor/tensor.h"

PT_BEGIN_DECLS

/* `scale`, `mean` and `std` each have no value, one, or one per entry of the C axis. */
typedef struct pt_copy_options {
  size_t struct_size;
  const char *src_layout; /* labels the source for this copy */
  const double *scale;
  const double *mean;
  const double *std;
  int64_t scale_count;
  int64_t mean_count;
  int64_t std_count;
} pt_copy_options;

/* Both must be in host memory. */
PT_API pt_status pt_tensor_copy(const pt_tensor *dst, const pt_tensor *src,
                                const pt_copy_options *options);

/* Sets every element to `*value`, a number of `value_dtype`. It is converted as a copy would, but
 * counts as a real value even if it is an integer and `dst` is quantized. */
PT_API pt_status pt_tensor_fill(const pt_tensor *dst, pt_dtype value_dtype, const void *value);

/* Makes every check of `pt_tensor_copy` but that of the devices, and copies nothing: for an engine
 * that copies on a device. `out_src` is the source as the copy would read it, with the shape of
 * `dst`: a view that the caller releases. `out_channel_axis` is the axis of `dst` that per-channel
 * values follow, or -1. */
PT_API pt_status pt_copy_resolve(const pt_tensor *dst, const pt_tensor *src,
                                 const pt_copy_options *options, int32_t *out_channel_axis,
                                 pt_tensor **out_src);

/* The kernels in use: "scalar", "avx2", "avx512" or "neon". It is the best that the CPU has, unless
 * the environment variable PYTENSOR_ISA caps it. The string is static. */
PT_API const char *pt_copy_isa(void);

/* The most threads that one large copy uses, the caller's included. 0 restores the default:
 * PYTENSOR_NUM_THREADS, or else no more than the CPUs that the process may use. */
PT_API pt_status pt_copy_set_thread_count(int32_t count);
PT_API int32_t pt_copy_thread_count(void);

PT_END_DECLS

#endif
