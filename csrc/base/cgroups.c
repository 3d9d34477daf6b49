#include "base/cgroups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PATH_BYTES = 512 };

void pt_cgroup_read(const char *folder, const char *name, int64_t *out_numbers) {
  out_numbers[0] = out_numbers[1] = 0;
  char text[3 * PATH_BYTES];
  (void)snprintf(text, sizeof text, "%s/%s", folder, name);
  FILE *file = fopen(text, "r");
  if (!file) return;
  if (fgets(text, sizeof text, file)) {
    char *rest = NULL;
    out_numbers[0] = strtoll(text, &rest, 10);
    out_numbers[1] = strtoll(rest, NULL, 10);
  }
  (void)fclose(file);
}

int64_t pt_cgroup_tightest(const char *membership, const char *root, const char *controller,
                           pt_cgroup_limit_fn limit_of) {
  int64_t tightest = INT64_MAX;
  FILE *file = fopen(membership, "r");
  if (!file) return tightest;
  char line[PATH_BYTES];
  while (fgets(line, sizeof line, file)) {
    /* "id:controllers:group". Version 2 names no controllers, and version 1 mounts each list of
     * them in a folder of that name. */
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':');
    char *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group) continue;
    *group++ = '\0';
    if (*controllers && !strstr(controllers, controller)) continue;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
      *end = '\0';
      char folder[2 * PATH_BYTES];
      (void)snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group);
      const int64_t limit = limit_of(folder, !*controllers);
      if (limit < tightest) tightest = limit;
    }
  }
  (void)fclose(file);
  return tightest;
}
