/* How many CPUs the process may really use. In a container that is often far fewer than it sees. */
#ifndef PYTENSOR_COPY_CPU_COUNT_H
#define PYTENSOR_COPY_CPU_COUNT_H

#include <stddef.h>

/* The CPUs that the process may use, by its affinity and its control groups' quotas. */
size_t pt_usable_cpu_count(void);

/* The same if that is fewer than the machine has, else 0. A runtime that is left to itself starts a
 * thread for each core of the machine, and may pin it there. */
size_t pt_restricted_cpu_count(void);

/* The quota in whole CPUs of the groups that the file `membership` lists, under the folder `root`.
 * SIZE_MAX if there is none. */
size_t pt_cpu_quota(const char *membership, const char *root);

#endif
