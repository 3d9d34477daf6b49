/* Element types. All are in the machine's byte order. */
#ifndef PYTENSOR_DTYPE_H
#define PYTENSOR_DTYPE_H

#include "pytensor/base.h"

PT_BEGIN_DECLS

typedef enum pt_dtype {
  PT_DTYPE_INVALID = 0,
  PT_BOOL = 1,
  PT_INT8 = 2,
  PT_INT16 = 3,
  PT_INT32 = 4,
  PT_INT64 = 5,
  PT_UINT8 = 6,
  PT_UINT16 = 7,
  PT_UINT32 = 8,
  PT_UINT64 = 9,
  PT_FLOAT16 = 10,
  PT_FLOAT32 = 11,
  PT_FLOAT64 = 12,
  PT_COMPLEX64 = 13,
  PT_COMPLEX128 = 14,
  PT_BFLOAT16 = 15,
  PT_FLOAT8_E4M3FN = 16,
  PT_FLOAT8_E5M2 = 17
} pt_dtype;

/* 0 for a value that is no dtype. */
PT_API int64_t pt_dtype_size_bytes(pt_dtype dtype);

/* NumPy's name, such as "float32", or NULL for a value that is no dtype. The string is static. */
PT_API const char *pt_dtype_name(pt_dtype dtype);

/* The name used in messages, such as "f32", "u8" or "bf16", or NULL. The string is static. */
PT_API const char *pt_dtype_short_name(pt_dtype dtype);

PT_END_DECLS

#endif
