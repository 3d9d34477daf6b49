#include "base/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/platform.h"

/* Room for two shapes of the highest rank and a sentence about them. */
static PT_THREAD_LOCAL char message[1024];

void pt_set_error(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
}

const char *pt_error_message(void) {
  return message;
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
  };
  return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

static pt_status read_size(const void *sized, const char *what, size_t *out_size) {
  /* No struct of ours will grow this far, so a larger size is an uninitialised one. */
  enum { LARGEST_STRUCT = 4096 };
  memcpy(out_size, sized, sizeof *out_size);
  if (*out_size >= sizeof(size_t) && *out_size <= LARGEST_STRUCT) return PT_OK;
  return PT_FAIL(PT_ERROR_ARGUMENT, "the struct_size of a %s is %zu: set it to sizeof(%s)", what,
                 *out_size, what);
}

pt_status pt_read_sized(const void *given, const char *what, size_t out_size, void *out) {
  memset(out, 0, out_size);
  if (!given) return PT_OK;
  size_t size;
  PT_TRY(read_size(given, what, &size));
  for (size_t i = out_size; i < size; i++) {
    if (((const unsigned char *)given)[i])
      return PT_FAIL(PT_ERROR_ARGUMENT, "this %s uses a field that pytensor %s does not have", what,
                     pt_version());
  }
  memcpy(out, given, size < out_size ? size : out_size);
  return PT_OK;
}

pt_status pt_write_sized(const void *full, size_t full_size, const char *what, void *out) {
  size_t size;
  PT_TRY(read_size(out, what, &size));
  memset(out, 0, size);
  memcpy(out, full, size < full_size ? size : full_size);
  memcpy(out, &size, sizeof size);
  return PT_OK;
}
