/* Sets the thread's error message. */
#ifndef PYTENSOR_BASE_FAIL_H
#define PYTENSOR_BASE_FAIL_H

#include "base/platform.h"
#include "pytensor/status.h"

/* Room for a runtime's own account of a failure. */
#define PT_MESSAGE_BYTES 4096

/* Never allocates, and may quote the last message. Python users read it too, so it names things as
 * they would. */
void pt_set_error(const char *format, ...) PT_PRINTF_LIKE(1, 2);

/* A macro, so that compilers and analysers see which status comes back. */
#define PT_FAIL(status, ...) (pt_set_error(__VA_ARGS__), (status))

#define PT_TRY(call)                                                                               \
  do {                                                                                             \
    const pt_status try_status = (call);                                                           \
    if (try_status != PT_OK) return try_status;                                                    \
  } while (0)

#define PT_REQUIRE(pointer)                                                                        \
  do {                                                                                             \
    if (!(pointer)) return PT_FAIL(PT_ERROR_ARGUMENT, "%s: '%s' is NULL", __func__, #pointer);     \
  } while (0)

/* Copies a struct that starts with its size into `out`, zeroing what the caller's version lacks.
 * NULL gives all zeros. Fails if the size is unset, or if a field unknown to us is in use. */
pt_status pt_read_sized(const void *given, const char *what, size_t out_size, void *out);

/* The reverse: fills as much of `out` as its `struct_size` says it has. */
pt_status pt_write_sized(const void *full, size_t full_size, const char *what, void *out);

#endif
