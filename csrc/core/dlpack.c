#include "pytensor/dlpack.h"

#include "base/checked.h"
#include "base/fail.h"
#include "core/dtype.h"
#include "core/format.h"
#include "core/shape.h"
#include "core/tensor.h"
#include "memory/heap.h"
#include "pytensor/view.h"

/* DLPack's kinds of memory that are another name for one of ours. */
enum { CUDA_PINNED_HOST = 3, CUDA_MANAGED = 13 };

typedef struct export_block {
  union {
    pt_dlpack versioned;
    pt_dlpack_legacy legacy;
  } managed;
  int64_t tail[]; /* the shape, then the strides */
} export_block;

static void delete_export(pt_dlpack *managed) {
  pt_tensor *tensor = managed->manager_ctx;
  pt_heap_free(managed);
  pt_tensor_release(tensor);
}

static void delete_legacy_export(pt_dlpack_legacy *managed) {
  pt_tensor *tensor = managed->manager_ctx;
  pt_heap_free(managed);
  pt_tensor_release(tensor);
}

static pt_status calc_element_strides(const pt_tensor *tensor, int64_t *out_strides) {
  const int64_t element_size = pt_dtype_size_bytes(pt_tensor_dtype(tensor));
  const bool empty = pt_tensor_element_count(tensor) == 0;
  for (int32_t axis = 0; axis < tensor->rank; axis++) {
    const int64_t stride = pt_strides_of(tensor)[axis];
    const bool fits = stride >= 0 && stride % element_size == 0;
    if (!fits && !empty && pt_shape_of(tensor)[axis] > 1)
      return PT_FAIL(PT_ERROR_COPY_REQUIRED,
                     "cannot export %s with strides %s through DLPack without a copy: the stride "
                     "of axis %d is %s. Make a dense one with to(), and export that.",
                     pt_format_tensor(tensor).text,
                     pt_format_tuple(tensor->rank, pt_strides_of(tensor)).text, (int)axis,
                     stride < 0 ? "negative" : "not a whole number of elements");
    out_strides[axis] = fits ? stride / element_size : 1;
  }
  return PT_OK;
}

/* On success the block stands for a new reference on the tensor. */
static pt_status start_export(const pt_tensor *tensor, pt_dlpack_tensor *out_described,
                              export_block **out_block) {
  const size_t rank = tensor->rank;
  int64_t strides[PT_MAX_RANK] = {0};
  PT_TRY(calc_element_strides(tensor, strides));
  export_block *block = pt_heap_allocate(sizeof *block + 2 * rank * sizeof(int64_t));
  if (!block) return PT_ERROR_OUT_OF_MEMORY;
  for (size_t axis = 0; axis < rank; axis++) {
    block->tail[axis] = pt_shape_of(tensor)[axis];
    block->tail[rank + axis] = strides[axis];
  }
  const pt_dtype_traits *traits = pt_dtype_find(pt_tensor_dtype(tensor));
  *out_described = (pt_dlpack_tensor){.device_type = tensor->device_kind,
                                      .device_id = tensor->device_index,
                                      .ndim = tensor->rank,
                                      .dtype_code = traits->dlpack_code,
                                      .dtype_bits = (uint8_t)(8 * traits->size_bytes),
                                      .dtype_lanes = 1,
                                      .shape = block->tail,
                                      .strides = block->tail + rank};
  if (pt_tensor_element_count(tensor) > 0) {
    /* Some consumers ignore `byte_offset`, so it is used only where there is no address. */
    const bool is_handle = tensor->device_kind == PT_DEVICE_OPENCL;
    out_described->data = is_handle ? pt_buffer_data(tensor->buffer) : pt_tensor_data(tensor);
    out_described->byte_offset = is_handle ? (uint64_t)tensor->offset_bytes : 0;
  }
  pt_tensor_retain((pt_tensor *)tensor);
  *out_block = block;
  return PT_OK;
}

pt_status pt_dlpack_export(const pt_tensor *tensor, pt_dlpack **out_managed) {
  PT_CLEAR_OUT(out_managed);
  PT_REQUIRE(tensor);
  pt_dlpack_tensor described;
  export_block *block;
  PT_TRY(start_export(tensor, &described, &block));
  block->managed.versioned = (pt_dlpack){.version_major = PT_DLPACK_MAJOR,
                                         .version_minor = PT_DLPACK_MINOR,
                                         .manager_ctx = (void *)tensor,
                                         .deleter = delete_export,
                                         .flags = tensor->read_only ? PT_DLPACK_READ_ONLY : 0,
                                         .dl_tensor = described};
  *out_managed = &block->managed.versioned;
  return PT_OK;
}

pt_status pt_dlpack_export_legacy(const pt_tensor *tensor, pt_dlpack_legacy **out_managed) {
  PT_CLEAR_OUT(out_managed);
  PT_REQUIRE(tensor);
  if (tensor->read_only)
    return PT_FAIL(PT_ERROR_COPY_REQUIRED,
                   "cannot export read-only %s without a copy: DLPack before 1.0 has no read-only "
                   "flag. Ask for version 1.0, or export a copy made with to().",
                   pt_format_tensor(tensor).text);
  pt_dlpack_tensor described;
  export_block *block;
  PT_TRY(start_export(tensor, &described, &block));
  block->managed.legacy = (pt_dlpack_legacy){described, (void *)tensor, delete_legacy_export};
  *out_managed = &block->managed.legacy;
  return PT_OK;
}

pt_tensor *pt_dlpack_source(const pt_dlpack *managed) {
  return managed && managed->deleter == delete_export ? managed->manager_ctx : NULL;
}

pt_tensor *pt_dlpack_source_legacy(const pt_dlpack_legacy *managed) {
  return managed && managed->deleter == delete_legacy_export ? managed->manager_ctx : NULL;
}

static pt_status find_dtype(const pt_dlpack_tensor *given, pt_dtype *out_dtype) {
  for (int dtype = PT_BOOL; given->dtype_lanes == 1 && dtype < PT_DTYPE_COUNT; dtype++) {
    const pt_dtype_traits *traits = pt_dtype_find((pt_dtype)dtype);
    if (traits->dlpack_code == given->dtype_code && 8 * traits->size_bytes == given->dtype_bits) {
      *out_dtype = (pt_dtype)dtype;
      return PT_OK;
    }
  }
  return PT_FAIL(PT_ERROR_DTYPE,
                 "pytensor has no dtype for DLPack's (code %d, %d bits, %d lanes): convert the "
                 "array, or view it as bytes, in the library that made it",
                 given->dtype_code, given->dtype_bits, given->dtype_lanes);
}

static pt_device find_device(const pt_dlpack_tensor *given) {
  if (given->device_type == PT_DEVICE_CPU || given->device_type == CUDA_PINNED_HOST)
    return (pt_device){PT_DEVICE_CPU, 0};
  if (given->device_type == CUDA_MANAGED) return (pt_device){PT_DEVICE_CUDA, given->device_id};
  return (pt_device){(pt_device_kind)given->device_type, given->device_id};
}

static pt_status import_foreign(const pt_dlpack_tensor *given, bool read_only,
                                pt_wrap_options *options, pt_tensor **out_tensor) {
  pt_tensor_spec spec = {.struct_size = sizeof spec, .rank = given->ndim, .shape = given->shape};
  pt_draft draft;
  PT_TRY(find_dtype(given, &spec.dtype));
  PT_TRY(pt_draft_from_spec(&spec, NULL, &draft));
  for (int32_t axis = 0; given->strides && axis < draft.rank; axis++) {
    if (!pt_checked_multiply(given->strides[axis], pt_dtype_size_bytes(spec.dtype),
                             &draft.strides_bytes[axis]))
      return PT_FAIL(PT_ERROR_SHAPE, "the DLPack strides %s of %s overflow 64 bits as bytes",
                     pt_format_tuple(draft.rank, given->strides).text,
                     pt_format_shape(spec.dtype, draft.rank, draft.shape).text);
  }
  /* In options a zero would mean the CPU, but to DLPack it means nothing. */
  if (given->device_type == 0)
    return PT_FAIL(PT_ERROR_TARGET, "this DLPack tensor's device type is 0, which is no device");
  options->device = find_device(given);
  draft.read_only = read_only;
  return pt_draft_wrap(&draft, given->data, given->byte_offset, options, out_tensor);
}

static pt_status import_any(const pt_dlpack_tensor *given, pt_tensor *source, bool read_only,
                            pt_release_fn release, void *managed, const pt_wrap_options *options,
                            pt_tensor **out_tensor) {
  pt_wrap_options full;
  PT_TRY(pt_read_sized(options, "pt_wrap_options", sizeof full, &full));
  full.struct_size = sizeof full;
  if (!full.release) {
    full.release = release;
    full.release_context = managed;
  }
  if (!source) return import_foreign(given, read_only, &full, out_tensor);
  if (read_only && !source->read_only) {
    PT_TRY(pt_tensor_as_read_only(source, out_tensor));
  } else {
    pt_tensor_retain(source);
    *out_tensor = source;
  }
  full.release(full.release_context);
  return PT_OK;
}

static void run_deleter(void *context) {
  pt_dlpack *managed = context;
  if (managed->deleter) managed->deleter(managed);
}

static void run_legacy_deleter(void *context) {
  pt_dlpack_legacy *managed = context;
  if (managed->deleter) managed->deleter(managed);
}

pt_status pt_dlpack_import(pt_dlpack *managed, const pt_wrap_options *options,
                           pt_tensor **out_tensor) {
  PT_CLEAR_OUT(out_tensor);
  PT_REQUIRE(managed);
  if (managed->version_major != PT_DLPACK_MAJOR)
    return PT_FAIL(PT_ERROR_ARGUMENT, "this tensor is DLPack %lu.%lu, but pytensor reads %d.x",
                   (unsigned long)managed->version_major, (unsigned long)managed->version_minor,
                   PT_DLPACK_MAJOR);
  return import_any(&managed->dl_tensor, pt_dlpack_source(managed),
                    (managed->flags & PT_DLPACK_READ_ONLY) != 0, run_deleter, managed, options,
                    out_tensor);
}

pt_status pt_dlpack_import_legacy(pt_dlpack_legacy *managed, const pt_wrap_options *options,
                                  pt_tensor **out_tensor) {
  PT_CLEAR_OUT(out_tensor);
  PT_REQUIRE(managed);
  return import_any(&managed->dl_tensor, pt_dlpack_source_legacy(managed), true, run_legacy_deleter,
                    managed, options, out_tensor);
}
