/* Opening another library while the program runs. Only pytensor-run has this. */
#ifndef PYTENSOR_BASE_DYNAMIC_H
#define PYTENSOR_BASE_DYNAMIC_H

#include <stddef.h>

typedef void (*pt_any_function)(void);

/* Loads a library for good, and finds a function in it. NULL, with the system's words as the error.
 */
pt_any_function pt_library_function(const char *path, const char *name);

/* Writes a path as the system's own calls take it: the same bytes or, on Windows, UTF-16 from
 * UTF-8. Returns its size in bytes, which is all that it does if `out_path` is NULL. */
size_t pt_system_path(const char *path, void *out_path);

/* Sets a variable of the environment that is not set, and returns its value. */
const char *pt_environment_default(const char *name, const char *value);

#endif
