#include "core/dtype.h"

static const pt_dtype_traits traits[PT_DTYPE_COUNT] = {
    [PT_BOOL] = {"bool", "bool", 1, 6, PT_KIND_BOOL},
    [PT_INT8] = {"int8", "i8", 1, 0, PT_KIND_SIGNED},
    [PT_INT16] = {"int16", "i16", 2, 0, PT_KIND_SIGNED},
    [PT_INT32] = {"int32", "i32", 4, 0, PT_KIND_SIGNED},
    [PT_INT64] = {"int64", "i64", 8, 0, PT_KIND_SIGNED},
    [PT_UINT8] = {"uint8", "u8", 1, 1, PT_KIND_UNSIGNED},
    [PT_UINT16] = {"uint16", "u16", 2, 1, PT_KIND_UNSIGNED},
    [PT_UINT32] = {"uint32", "u32", 4, 1, PT_KIND_UNSIGNED},
    [PT_UINT64] = {"uint64", "u64", 8, 1, PT_KIND_UNSIGNED},
    [PT_FLOAT16] = {"float16", "f16", 2, 2, PT_KIND_FLOAT},
    [PT_FLOAT32] = {"float32", "f32", 4, 2, PT_KIND_FLOAT},
    [PT_FLOAT64] = {"float64", "f64", 8, 2, PT_KIND_FLOAT},
    [PT_COMPLEX64] = {"complex64", "c64", 8, 5, PT_KIND_COMPLEX},
    [PT_COMPLEX128] = {"complex128", "c128", 16, 5, PT_KIND_COMPLEX},
    [PT_BFLOAT16] = {"bfloat16", "bf16", 2, 4, PT_KIND_FLOAT},
    [PT_FLOAT8_E4M3FN] = {"float8_e4m3fn", "f8e4m3fn", 1, 10, PT_KIND_FLOAT},
    [PT_FLOAT8_E5M2] = {"float8_e5m2", "f8e5m2", 1, 12, PT_KIND_FLOAT},
};

const pt_dtype_traits *pt_dtype_find(pt_dtype dtype) {
  return (int)dtype >= PT_BOOL && (int)dtype < PT_DTYPE_COUNT ? &traits[dtype] : NULL;
}

int64_t pt_dtype_size_bytes(pt_dtype dtype) {
  const pt_dtype_traits *found = pt_dtype_find(dtype);
  return found ? found->size_bytes : 0;
}

const char *pt_dtype_name(pt_dtype dtype) {
  const pt_dtype_traits *found = pt_dtype_find(dtype);
  return found ? found->name : NULL;
}

const char *pt_dtype_short_name(pt_dtype dtype) {
  const pt_dtype_traits *found = pt_dtype_find(dtype);
  return found ? found->short_name : NULL;
}
