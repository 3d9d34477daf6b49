#include "base/dynamic.h"

#define WIN32_LEAN_AND_MEAN
#include <stdlib.h>
#include <windows.h>

#include "base/fail.h"

size_t pt_system_path(const char *path, void *out_path) {
  const int count = MultiByteToWideChar(CP_UTF8, 0, path, -1, NULL, 0);
  if (out_path) (void)MultiByteToWideChar(CP_UTF8, 0, path, -1, out_path, count);
  return (size_t)count * sizeof(wchar_t);
}

pt_any_function pt_library_function(const char *path, const char *name) {
  wchar_t *wide = malloc(pt_system_path(path, NULL));
  if (wide) (void)pt_system_path(path, wide);
  const HMODULE library = wide ? LoadLibraryW(wide) : NULL;
  const FARPROC function = library ? GetProcAddress(library, name) : NULL;
  if (!function) pt_set_error("%s: Windows gives error %lu", path, GetLastError());
  free(wide);
  return (pt_any_function)function;
}

const char *pt_environment_default(const char *name, const char *value) {
  if (!getenv(name)) (void)_putenv_s(name, value);
  const char *found = getenv(name);
  return found ? found : value;
}
