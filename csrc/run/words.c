#include "run/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void pt_words_add(pt_words *words, const char *format, ...) {
  const size_t used = strlen(words->text);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
  va_end(arguments);
}

/* In UTF-8: the separators of lines, and the marks that reverse the direction of text. */
static unsigned layout_mark_at(const unsigned char *at) {
  if (at[0] != 0xE2 || (at[1] & 0xFE) != 0x80 || (at[2] & 0xC0) != 0x80) return 0;
  const unsigned code = 0x2000U | ((at[1] & 0x3FU) << 6) | (at[2] & 0x3FU);
  return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

void pt_words_add_escaped(pt_words *words, const char *text) {
  static const char controls[] = "\t\n\r";
  size_t used = strlen(words->text);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    if (used + 1 >= sizeof words->text) return;
    const char *control = strchr(controls, *at);
    if (control) {
      pt_words_add(words, "\\%c", "tnr"[control - controls]);
    } else if (*at < ' ' || *at == 0x7F) {
      pt_words_add(words, "\\x%02x", *at);
    } else if (*at == 0xC2 && at[1] >= 0x80 && at[1] < 0xA0) {
      pt_words_add(words, "\\x%02x", *++at);
    } else if (layout_mark_at(at)) {
      pt_words_add(words, "\\u%04x", layout_mark_at(at));
      at += 2;
    } else {
      words->text[used] = (char)*at;
      words->text[used + 1] = 0;
    }
    used += strlen(words->text + used);
  }
}

pt_words pt_quoted(const char *text) {
  pt_words words = {"'"};
  pt_words_add_escaped(&words, text);
  pt_words_add(&words, "'");
  return words;
}

pt_words pt_format_type(const pt_port *port) {
  pt_words words = {""};
  if (port->kind == PT_PORT_OPAQUE) {
    pt_words_add_escaped(&words, port->type_name);
    return words;
  }
  const char *element = port->kind == PT_PORT_TEXT ? "str" : pt_dtype_short_name(port->dtype);
  pt_words_add(&words, "%s[%s", element ? element : "", port->rank < 0 ? "..." : "");
  for (int32_t axis = 0; axis < port->rank; axis++) {
    const char *name = port->dimension_names ? port->dimension_names[axis] : NULL;
    if (axis) pt_words_add(&words, ",");
    if (port->shape[axis] >= 0) {
      pt_words_add(&words, "%lld", (long long)port->shape[axis]);
    } else {
      pt_words_add_escaped(&words, name ? name : "?");
    }
  }
  pt_words_add(&words, "]");
  return words;
}

pt_words pt_format_dense_type(pt_dtype dtype, int32_t rank, const int64_t *shape) {
  return pt_format_type(&(pt_port){.dtype = dtype, .rank = rank, .shape = shape});
}
