/* How a call failed, and why. */
#ifndef PYTENSOR_STATUS_H
#define PYTENSOR_STATUS_H

#include "pytensor/base.h"

PT_BEGIN_DECLS

typedef enum pt_status {
  PT_OK = 0,
  PT_ERROR_ARGUMENT = 1,      /* a NULL pointer, or a value that has no meaning */
  PT_ERROR_SHAPE = 2,         /* a rank, dimension or layout that is wrong or overflows */
  PT_ERROR_DTYPE = 3,         /* a dtype or quantization that is wrong */
  PT_ERROR_BOUNDS = 4,        /* an index or window outside its tensor */
  PT_ERROR_CAPACITY = 5,      /* a tensor that does not fit its memory */
  PT_ERROR_READ_ONLY = 6,     /* a write to read-only memory */
  PT_ERROR_TARGET = 7,        /* memory on the wrong device */
  PT_ERROR_COPY_REQUIRED = 8, /* no view can express the result */
  PT_ERROR_OUT_OF_MEMORY = 9, /* past the limit, an arena or the machine */
  PT_ERROR_STATE = 10,        /* right in itself, but not possible now */
  PT_ERROR_UNKNOWN_NAME = 11, /* the model has no such port */
  PT_ERROR_FORMAT = 12,       /* a model's file is missing or damaged */
  PT_ERROR_SERVICE = 13,      /* the runtime is missing, or it failed */
  PT_ERROR_DEADLINE = 14,     /* a run did not end within its timeout */
  PT_ERROR_CANCELLED = 15     /* a run was cancelled */
} pt_status;

/* The constant's name, such as "PT_ERROR_SHAPE". The string is static. */
PT_API const char *pt_status_name(pt_status status);

/* Why this thread's last failed call failed; "" if none has. The string belongs to the thread and
 * is overwritten by its next failure. */
PT_API const char *pt_error_message(void);

/* Makes a copy of `message` this thread's, for a library that is built on this one. */
PT_API void pt_error_set_message(const char *message);

PT_END_DECLS

#endif
