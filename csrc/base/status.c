#include <string.h>

#include "base/fail.h"
#include "base/platform.h"

static PT_THREAD_LOCAL char thread_message[PT_MESSAGE_BYTES];

const char *pt_error_message(void) {
  return thread_message;
}

void pt_error_set_message(const char *message) {
  size_t length = 0;
  while (message && message[length] && length < sizeof thread_message - 1) length++;
  if (length) memmove(thread_message, message, length);
  thread_message[length] = 0;
}

const char *pt_status_name(pt_status status) {
  static const char *const names[] = {
      "PT_OK",
      "PT_ERROR_ARGUMENT",
      "PT_ERROR_SHAPE",
      "PT_ERROR_DTYPE",
      "PT_ERROR_BOUNDS",
      "PT_ERROR_CAPACITY",
      "PT_ERROR_READ_ONLY",
      "PT_ERROR_TARGET",
      "PT_ERROR_COPY_REQUIRED",
      "PT_ERROR_OUT_OF_MEMORY",
      "PT_ERROR_STATE",
      "PT_ERROR_UNKNOWN_NAME",
      "PT_ERROR_FORMAT",
      "PT_ERROR_SERVICE",
      "PT_ERROR_DEADLINE",
      "PT_ERROR_CANCELLED",
  };
  return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}
