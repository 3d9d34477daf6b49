/* The limits of Linux's control groups, in version 1 or 2. */
#ifndef PYTENSOR_BASE_CGROUPS_H
#define PYTENSOR_BASE_CGROUPS_H

#include <stdbool.h>
#include <stdint.h>

#define PT_CGROUP_MEMBERSHIP "/proc/self/cgroup"
#define PT_CGROUP_ROOT "/sys/fs/cgroup"

/* The limit that the group in `folder` sets, or INT64_MAX. */
typedef int64_t (*pt_cgroup_limit_fn)(const char *folder, bool is_version_2);

/* The least limit of the groups that `membership` lists for a controller, and of their ancestors.
 */
int64_t pt_cgroup_tightest(const char *membership, const char *root, const char *controller,
                           pt_cgroup_limit_fn limit_of);

/* Reads two numbers from one of a group's files. What is missing, or is the word "max", is 0. */
void pt_cgroup_read(const char *folder, const char *name, int64_t *out_numbers);

#endif
