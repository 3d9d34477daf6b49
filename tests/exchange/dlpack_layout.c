/* Compiles only if both headers can be included together, and agree on every field. */
#include <dlpack/dlpack.h>
#include <stddef.h>

#include "pytensor/dlpack.h"

#define SAME(a, b) _Static_assert((long long)(a) == (long long)(b), #a " differs from " #b)
#define SAME_FIELD(ours, field, theirs, their_field)                                               \
  SAME(offsetof(ours, field), offsetof(theirs, their_field));                                      \
  SAME(sizeof((ours){0}.field), sizeof((theirs){0}.their_field))

SAME(sizeof(pt_dlpack_tensor), sizeof(DLTensor));
SAME_FIELD(pt_dlpack_tensor, data, DLTensor, data);
SAME_FIELD(pt_dlpack_tensor, device_type, DLTensor, device.device_type);
SAME_FIELD(pt_dlpack_tensor, device_id, DLTensor, device.device_id);
SAME_FIELD(pt_dlpack_tensor, ndim, DLTensor, ndim);
SAME_FIELD(pt_dlpack_tensor, dtype_code, DLTensor, dtype.code);
SAME_FIELD(pt_dlpack_tensor, dtype_bits, DLTensor, dtype.bits);
SAME_FIELD(pt_dlpack_tensor, dtype_lanes, DLTensor, dtype.lanes);
SAME_FIELD(pt_dlpack_tensor, shape, DLTensor, shape);
SAME_FIELD(pt_dlpack_tensor, strides, DLTensor, strides);
SAME_FIELD(pt_dlpack_tensor, byte_offset, DLTensor, byte_offset);

SAME(sizeof(pt_dlpack), sizeof(DLManagedTensorVersioned));
SAME_FIELD(pt_dlpack, version_major, DLManagedTensorVersioned, version.major);
SAME_FIELD(pt_dlpack, version_minor, DLManagedTensorVersioned, version.minor);
SAME_FIELD(pt_dlpack, manager_ctx, DLManagedTensorVersioned, manager_ctx);
SAME_FIELD(pt_dlpack, deleter, DLManagedTensorVersioned, deleter);
SAME_FIELD(pt_dlpack, flags, DLManagedTensorVersioned, flags);
SAME_FIELD(pt_dlpack, dl_tensor, DLManagedTensorVersioned, dl_tensor);

SAME(sizeof(pt_dlpack_legacy), sizeof(DLManagedTensor));
SAME_FIELD(pt_dlpack_legacy, dl_tensor, DLManagedTensor, dl_tensor);
SAME_FIELD(pt_dlpack_legacy, manager_ctx, DLManagedTensor, manager_ctx);
SAME_FIELD(pt_dlpack_legacy, deleter, DLManagedTensor, deleter);

SAME(PT_DLPACK_MAJOR, DLPACK_MAJOR_VERSION);
SAME(PT_DLPACK_READ_ONLY, DLPACK_FLAG_BITMASK_READ_ONLY);
SAME(PT_DLPACK_IS_COPIED, DLPACK_FLAG_BITMASK_IS_COPIED);
SAME(PT_DEVICE_CPU, kDLCPU);
SAME(PT_DEVICE_CUDA, kDLCUDA);
SAME(PT_DEVICE_OPENCL, kDLOpenCL);
