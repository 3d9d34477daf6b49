#include "memory/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cgroups.h"
#include "base/platform.h"

static int64_t least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

int64_t pt_machine_read_figure(const char *path, const char *label, int64_t unit) {
  char text[1024] = {0};
  FILE *file = PT_HAS_KERNEL_FILES ? fopen(path, "r") : NULL;
  if (!file) return INT64_MAX;
  const char *found = fread(text, 1, sizeof text - 1, file) > 0 ? strstr(text, label) : NULL;
  (void)fclose(file);
  if (!found) return INT64_MAX;
  const char *digits = found + strlen(label);
  char *end = NULL;
  const int64_t figure = strtoll(digits, &end, 10);
  return end == digits || figure > INT64_MAX / unit ? INT64_MAX : figure * unit;
}

static int64_t bytes_allowed(const char *folder, bool is_version_2) {
  int64_t numbers[2];
  pt_cgroup_read(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", numbers);
  return numbers[0] > 0 ? numbers[0] : INT64_MAX;
}

int64_t pt_machine_cgroup_limit_bytes(const char *membership, const char *root) {
  return pt_cgroup_tightest(membership, root, "memory", bytes_allowed);
}

static int64_t container_limit_bytes(void) {
  if (!PT_HAS_KERNEL_FILES) return INT64_MAX;
  return pt_machine_cgroup_limit_bytes(PT_CGROUP_MEMBERSHIP, PT_CGROUP_ROOT);
}

int64_t pt_machine_memory_bytes(void) {
  return least(pt_system_memory_bytes(), container_limit_bytes());
}

/* Where swap grows on demand, as on macOS and Windows, a few times the memory is as far as it goes.
 */
int64_t pt_machine_ceiling_bytes(void) {
  const int64_t memory = least(pt_machine_memory_bytes(), INT64_MAX / 8);
  const int64_t swap = pt_machine_read_figure("/proc/meminfo", "SwapTotal:", 1024);
  return memory + (swap == INT64_MAX ? 7 * memory : swap);
}

int64_t pt_machine_available_bytes(void) {
  return least(pt_machine_read_figure("/proc/meminfo", "MemAvailable:", 1024),
               container_limit_bytes());
}
