#include "copy/cpu_count.h"

#include <stdbool.h>
#include <stdint.h>

#include "base/cgroups.h"
#include "base/platform.h"

static int64_t cpus_allowed(const char *folder, bool is_version_2) {
  int64_t numbers[3]; /* the time allowed in each period, then the period */
  pt_cgroup_read(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
  if (!is_version_2) pt_cgroup_read(folder, "cpu.cfs_period_us", numbers + 1);
  if (numbers[0] <= 0 || numbers[1] <= 0) return INT64_MAX;
  return numbers[0] < numbers[1] ? 1 : numbers[0] / numbers[1];
}

size_t pt_cpu_quota(const char *membership, const char *root) {
  const int64_t cpus = pt_cgroup_tightest(membership, root, "cpu", cpus_allowed);
  return cpus == INT64_MAX ? SIZE_MAX : (size_t)cpus;
}

size_t pt_usable_cpu_count(void) {
  const size_t allowed = pt_system_allowed_cpu_count();
  const size_t quota =
      PT_HAS_KERNEL_FILES ? pt_cpu_quota(PT_CGROUP_MEMBERSHIP, PT_CGROUP_ROOT) : SIZE_MAX;
  return quota < allowed ? quota : allowed;
}

size_t pt_restricted_cpu_count(void) {
  const size_t usable = pt_usable_cpu_count();
  return usable < pt_system_cpu_count() ? usable : 0;
}
