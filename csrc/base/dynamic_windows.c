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

/* What a library needs is looked for beside it and beside the program, as Python does it. Windows
 * allows that only for a whole path. */
static DWORD search_for(const char *path) {
  const bool is_whole = path[0] && path[1] == ':' && path[2] == '\\';
  return is_whole ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR | LOAD_LIBRARY_SEARCH_DEFAULT_DIRS : 0;
}

static void explain(const char *path, DWORD code) {
  wchar_t wide[256] = {0};
  char words[3 * sizeof wide / sizeof *wide] = {0};
  (void)FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS |
                           FORMAT_MESSAGE_MAX_WIDTH_MASK,
                       NULL, code, 0, wide, sizeof wide / sizeof *wide, NULL);
  (void)WideCharToMultiByte(CP_UTF8, 0, wide, -1, words, sizeof words, NULL, NULL);
  pt_set_error("%s: %s(Windows error %lu)", path, words, code);
}

pt_any_function pt_library_function(const char *path, const char *name) {
  wchar_t *wide = malloc(pt_system_path(path, NULL));
  if (wide) (void)pt_system_path(path, wide);
  const HMODULE library = wide ? LoadLibraryExW(wide, NULL, search_for(path)) : NULL;
  const FARPROC function = library ? GetProcAddress(library, name) : NULL;
  if (!function) explain(path, GetLastError());
  free(wide);
  return (pt_any_function)function;
}

const char *pt_environment_default(const char *name, const char *value) {
  if (!getenv(name)) (void)_putenv_s(name, value);
  const char *found = getenv(name);
  return found ? found : value;
}
