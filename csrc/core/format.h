/* The parts of error messages. Each comes back by value, to be used within one expression:
 *
 *   PT_FAIL(PT_ERROR_SHAPE, "cannot copy %s", pt_format_tensor(src).text)
 */
#ifndef PYTENSOR_CORE_FORMAT_H
#define PYTENSOR_CORE_FORMAT_H

#include "base/platform.h"
#include "pytensor/tensor.h"

/* Gives a function that only reports a failure its own stack frame, off the fast path. */
#define PT_COLD PT_ATTRIBUTE(cold, noinline)

typedef struct pt_text {
  char text[384]; /* enough for PT_MAX_RANK of the longest numbers */
} pt_text;

/* (1, 3, 224), (5,) or (), as Python writes a tuple. */
pt_text pt_format_tuple(int32_t count, const int64_t *values);
pt_text pt_format_axes(int32_t count, const int32_t *axes);

/* f32[1,3,224,224], or [1,3,224,224] for PT_DTYPE_INVALID. An unknown dimension is "?". */
pt_text pt_format_shape(pt_dtype dtype, int32_t rank, const int64_t *shape);

/* A tensor's dtype and shape, likewise. It is in tensor.c, so that format.c needs no tensor. */
pt_text pt_format_tensor(const pt_tensor *tensor);

/* A caller's string in quotes, cut if it is long, with all but printable ASCII escaped. */
pt_text pt_format_quoted(const char *string);

#endif
