/* The assertions of the C tests. A failure ends the program, since later lines rely on it. */
#ifndef PYTENSOR_TESTS_CHECK_H
#define PYTENSOR_TESTS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pytensor/pytensor.h"

static inline void check_that(bool holds, const char *text, const char *file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, text, pt_error_message());
  exit(1);
}

static inline void check_equal(long long actual, long long expected, const char *text,
                               const char *file, int line) {
  if (actual != expected) fprintf(stderr, "got %lld, expected %lld\n", actual, expected);
  check_that(actual == expected, text, file, line);
}

#define CHECK(condition) check_that((condition), #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(actual, expected)                                                              \
  check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_EQUAL(call, PT_OK)
/* The call fails with this status, and its message has these words. */
#define CHECK_FAILS(call, status, words)                                                           \
  (CHECK_EQUAL(call, status), CHECK(strstr(pt_error_message(), words) != NULL))

#define RUN(test) (test(), puts("ok " #test))

#endif
