/* Keeps optional strings in the same allocation as the record that points to them. */
#ifndef PYTENSOR_MEMORY_PACKED_TEXT_H
#define PYTENSOR_MEMORY_PACKED_TEXT_H

#include <string.h>

static inline size_t pt_text_size(const char *text) {
  return text ? strlen(text) + 1 : 0;
}

/* Copies `text` to the cursor, and moves that on. */
static inline const char *pt_text_pack(const char *text, char **cursor) {
  if (!text) return NULL;
  const size_t size = pt_text_size(text);
  const char *copy = memcpy(*cursor, text, size);
  *cursor += size;
  return copy;
}

#endif
