#include "base/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pt_set_error(const char *format, ...) {
  char message[PT_MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  pt_error_set_message(message);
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
