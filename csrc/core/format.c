#include "core/format.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/fail.h"

static void append(pt_text *out, const char *format, ...) PT_PRINTF_LIKE(2, 3);

static void append(pt_text *out, const char *format, ...) {
  const size_t used = strlen(out->text);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(out->text + used, sizeof out->text - used, format, arguments);
  va_end(arguments);
}

pt_text pt_format_tuple(int32_t count, const int64_t *values) {
  pt_text out = {"("};
  for (int32_t i = 0; i < count; i++) append(&out, "%s%lld", i ? ", " : "", (long long)values[i]);
  append(&out, "%s)", count == 1 ? "," : "");
  return out;
}

pt_text pt_format_axes(int32_t count, const int32_t *axes) {
  int64_t values[PT_MAX_RANK] = {0};
  for (int32_t i = 0; i < count; i++) values[i] = axes[i];
  return pt_format_tuple(count, values);
}

pt_text pt_format_shape(pt_dtype dtype, int32_t rank, const int64_t *shape) {
  const char *name = pt_dtype_short_name(dtype);
  pt_text out = {""};
  append(&out, "%s[", name ? name : "");
  for (int32_t axis = 0; axis < rank; axis++) {
    if (axis) append(&out, ",");
    if (shape[axis] < 0) {
      append(&out, "?");
    } else {
      append(&out, "%lld", (long long)shape[axis]);
    }
  }
  append(&out, "]");
  return out;
}

pt_text pt_format_quoted(const char *string) {
  enum { LONGEST = 40 };
  pt_text out = {"'"};
  size_t i = 0;
  for (; string[i] && i < LONGEST; i++) {
    const unsigned char byte = (unsigned char)string[i];
    if (byte >= ' ' && byte <= '~') {
      append(&out, "%c", byte);
    } else {
      append(&out, "\\x%02x", byte);
    }
  }
  append(&out, "%s'", string[i] ? "..." : "");
  return out;
}
