/* What the library knows of each dtype. */
#ifndef PYTENSOR_CORE_DTYPE_H
#define PYTENSOR_CORE_DTYPE_H

#include "pytensor/dtype.h"

enum { PT_DTYPE_COUNT = PT_FLOAT8_E5M2 + 1 };

typedef enum pt_dtype_kind {
  PT_KIND_BOOL,
  PT_KIND_SIGNED,
  PT_KIND_UNSIGNED,
  PT_KIND_FLOAT,
  PT_KIND_COMPLEX
} pt_dtype_kind;

typedef struct pt_dtype_traits {
  const char *name;
  const char *short_name;
  uint8_t size_bytes;
  uint8_t dlpack_code;
  pt_dtype_kind kind;
} pt_dtype_traits;

/* NULL for a value that is no dtype. */
const pt_dtype_traits *pt_dtype_find(pt_dtype dtype);

static inline bool pt_dtype_is_integer(pt_dtype dtype) {
  return dtype >= PT_INT8 && dtype <= PT_UINT64;
}

#endif
