/* Tells valgrind's memcheck and ASan what only the library knows. Both are found at run time, so an
 * ordinary build works under either. */
#ifndef PYTENSOR_MEMORY_CHECKER_H
#define PYTENSOR_MEMORY_CHECKER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* -1 until the first look. */
extern atomic_int pt_checker_presence;
bool pt_checker_look(void);

static inline bool pt_checker_is_active(void) {
  const int known = atomic_load_explicit(&pt_checker_presence, memory_order_relaxed);
  return known < 0 ? pt_checker_look() : known;
}

typedef enum pt_access { PT_ACCESS_NONE, PT_ACCESS_UNINITIALISED, PT_ACCESS_FULL } pt_access;

/* Does nothing without a checker. */
void pt_checker_mark(const void *start, int64_t size_bytes, pt_access access);

/* A pointer that a leak checker does not follow. Zero is NULL. */
typedef uintptr_t pt_hidden;

static inline pt_hidden pt_hide(const void *pointer) {
  return 0 - (uintptr_t)pointer;
}

static inline void *pt_reveal(pt_hidden hidden) {
  return (void *)(0 - hidden);
}

#endif
