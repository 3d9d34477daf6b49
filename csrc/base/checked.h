/* 64-bit arithmetic that returns false, and leaves `out` unspecified, if the result overflows. */
#ifndef PYTENSOR_BASE_CHECKED_H
#define PYTENSOR_BASE_CHECKED_H

#include <stdbool.h>
#include <stdint.h>

#include "base/platform.h"

#if PT_HAS_GNU_C

static inline bool pt_checked_add(int64_t a, int64_t b, int64_t *out) {
  return !__builtin_add_overflow(a, b, out);
}

static inline bool pt_checked_multiply(int64_t a, int64_t b, int64_t *out) {
  return !__builtin_mul_overflow(a, b, out);
}

#else

static inline bool pt_checked_add(int64_t a, int64_t b, int64_t *out) {
  *out = (int64_t)((uint64_t)a + (uint64_t)b);
  return (b < 0) == (*out < a);
}

static inline bool pt_checked_multiply(int64_t a, int64_t b, int64_t *out) {
  *out = (int64_t)((uint64_t)a * (uint64_t)b);
  return a == -1 ? b != INT64_MIN : a == 0 || *out / a == b;
}

#endif

#endif
