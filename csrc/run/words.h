/* Parts of messages that quote a model's own text. What does not fit is cut. */
#ifndef PYTENSOR_RUN_WORDS_H
#define PYTENSOR_RUN_WORDS_H

#include "base/fail.h"
#include "run/internal.h"

typedef struct pt_words {
  char text[768];
} pt_words;

void pt_words_add(pt_words *words, const char *format, ...) PT_PRINTF_LIKE(2, 3);

/* With control characters escaped, so that a name from a file cannot drive a terminal. */
void pt_words_add_escaped(pt_words *words, const char *text);

/* Escaped, and in quotes. */
pt_words pt_quoted(const char *text);

/* Such as "f32[batch,3,?]", "str[...]" or "seq(f32[2])". */
pt_words pt_format_type(const pt_port *port);

/* Such as "f32[2,3]". */
pt_words pt_format_dense_type(pt_dtype dtype, int32_t rank, const int64_t *shape);

#endif
