#include "base/dynamic.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/fail.h"

pt_any_function pt_library_function(const char *path, const char *name) {
  void *library = dlopen(path, RTLD_NOW | RTLD_NODELETE);
  void *symbol = library ? dlsym(library, name) : NULL;
  if (!symbol) pt_error_set_message(dlerror());
  if (library) (void)dlclose(library);
  pt_any_function function;
  memcpy((void *)&function, (const void *)&symbol, sizeof function);
  return function;
}

size_t pt_system_path(const char *path, void *out_path) {
  const size_t size_bytes = strlen(path) + 1;
  if (out_path) memcpy(out_path, path, size_bytes);
  return size_bytes;
}

const char *pt_environment_default(const char *name, const char *value) {
  /* NOLINTNEXTLINE(concurrency-mt-unsafe): a threaded program can set it first, as the docs say */
  if (!getenv(name)) (void)setenv(name, value, 0);
  const char *found = getenv(name);
  return found ? found : value;
}
