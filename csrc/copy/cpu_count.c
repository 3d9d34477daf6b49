#include "copy/cpu_count.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(_WIN32)
#include <windows.h>
#else
#include <sched.h>
#include <unistd.h>
#endif

enum { PATH_BYTES = 512 };

/* Reads up to two numbers from a file. What is missing, or is the word "max", is left as 0. */
static void read_numbers(const char *root, const char *group, const char *name, long long *out) {
  char text[2 * PATH_BYTES];
  (void)snprintf(text, sizeof text, "%s%s/%s", root, group, name);
  FILE *file = fopen(text, "r");
  if (!file) return;
  if (fgets(text, sizeof text, file)) {
    char *rest = NULL;
    out[0] = strtoll(text, &rest, 10);
    out[1] = strtoll(rest, NULL, 10);
  }
  (void)fclose(file);
}

/* The tightest quota of a group and its ancestors. It cuts `group` down as it goes. */
static size_t quota_along(const char *root, char *group, bool unified) {
  size_t tightest = SIZE_MAX;
  for (;;) {
    long long numbers[3] = {0}; /* the time allowed in each period, then the period */
    read_numbers(root, group, unified ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    if (!unified) read_numbers(root, group, "cpu.cfs_period_us", numbers + 1);
    if (numbers[0] > 0 && numbers[1] > 0) {
      const size_t cpus = numbers[0] < numbers[1] ? 1 : (size_t)(numbers[0] / numbers[1]);
      if (cpus < tightest) tightest = cpus;
    }
    char *slash = strrchr(group, '/');
    if (!slash) return tightest;
    *slash = '\0';
  }
}

size_t pt_cpu_quota(const char *membership, const char *root) {
  size_t tightest = SIZE_MAX;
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
    if (*controllers && !strstr(controllers, "cpu")) continue;
    char folder[PATH_BYTES];
    (void)snprintf(folder, sizeof folder, "%s/%s", root, controllers);
    const size_t quota = quota_along(folder, group, !*controllers);
    if (quota < tightest) tightest = quota;
  }
  (void)fclose(file);
  return tightest;
}

size_t pt_usable_cpu_count(void) {
#if defined(_WIN32)
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  long count = 0;
  (void)GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  for (; allowed; allowed &= allowed - 1) count++;
#else
  long count = sysconf(_SC_NPROCESSORS_ONLN);
#endif
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
  const size_t quota = pt_cpu_quota("/proc/self/cgroup", "/sys/fs/cgroup");
  if (count > 0 && quota < (size_t)count) return quota;
#endif
  return count > 0 ? (size_t)count : 1;
}
