/* DLPack 1.x exchange. The structs have DLPack's layout under our own names, so this header and a
 * real dlpack.h can be included together: cast between the pointers. */
#ifndef PYTENSOR_DLPACK_H
#define PYTENSOR_DLPACK_H

#include "pytensor/tensor.h"

PT_BEGIN_DECLS

#define PT_DLPACK_MAJOR 1
#define PT_DLPACK_MINOR 1
#define PT_DLPACK_READ_ONLY 1
#define PT_DLPACK_IS_COPIED 2

/* DLTensor */
typedef struct pt_dlpack_tensor {
  void *data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t dtype_code;
  uint8_t dtype_bits;
  uint16_t dtype_lanes;
  int64_t *shape;
  int64_t *strides; /* in elements; NULL is row-major */
  uint64_t byte_offset;
} pt_dlpack_tensor;

/* DLManagedTensorVersioned */
typedef struct pt_dlpack {
  uint32_t version_major;
  uint32_t version_minor;
  void *manager_ctx;
  void (*deleter)(struct pt_dlpack *self);
  uint64_t flags;
  pt_dlpack_tensor dl_tensor;
} pt_dlpack;

/* DLManagedTensor */
typedef struct pt_dlpack_legacy {
  pt_dlpack_tensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(struct pt_dlpack_legacy *self);
} pt_dlpack_legacy;

/* An export holds a reference until its receiver calls `deleter`. It never copies, so it fails with
 * PT_ERROR_COPY_REQUIRED for strides that are negative (they abort some consumers) or not whole
 * elements, and for a legacy export of a read-only tensor, which could not say so. */
PT_API pt_status pt_dlpack_export(const pt_tensor *tensor, pt_dlpack **out_managed);
PT_API pt_status pt_dlpack_export_legacy(const pt_tensor *tensor, pt_dlpack_legacy **out_managed);

/* An import gives a tensor that the caller releases. It takes `managed` over if it succeeds, and
 * calls its deleter when the memory is no longer needed, which may be at once. If `options` has a
 * `release`, that runs in place of the deleter and must see to it; their `device` is ignored. One
 * of our own exports gives back the original root, layout and quantization. A legacy import is
 * read-only, since it has no flag to say otherwise. */
PT_API pt_status pt_dlpack_import(pt_dlpack *managed, const pt_wrap_options *options,
                                  pt_tensor **out_tensor);
PT_API pt_status pt_dlpack_import_legacy(pt_dlpack_legacy *managed, const pt_wrap_options *options,
                                         pt_tensor **out_tensor);

/* The tensor behind one of our own exports, borrowed from it; NULL for anyone else's. */
PT_API pt_tensor *pt_dlpack_source(const pt_dlpack *managed);
PT_API pt_tensor *pt_dlpack_source_legacy(const pt_dlpack_legacy *managed);

PT_END_DECLS

#endif
