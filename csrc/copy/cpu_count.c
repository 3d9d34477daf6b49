#include "copy/cpu_count.h"

#include <stdbool.h>
#include <stdint.h>

#if defined(_WIN32)
#include <windows.h>
#else
#include <sched.h>
#include <unistd.h>
#endif

#include "base/cgroups.h"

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
  const size_t quota = pt_cpu_quota(PT_CGROUP_MEMBERSHIP, PT_CGROUP_ROOT);
  if (count > 0 && quota < (size_t)count) return quota;
#endif
  return count > 0 ? (size_t)count : 1;
}

size_t pt_restricted_cpu_count(void) {
#if defined(_WIN32)
  const size_t present = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
#else
  const size_t present = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
#endif
  const size_t usable = pt_usable_cpu_count();
  return usable < present ? usable : 0;
}
