/* How much memory there is. Each answer is read afresh, and is INT64_MAX if the system has none. */
#ifndef PYTENSOR_MEMORY_MACHINE_H
#define PYTENSOR_MEMORY_MACHINE_H

#include <stdint.h>

/* The machine's memory, or the container's limit if that is lower. */
int64_t pt_machine_memory_bytes(void);
/* The same with swap: a larger block could never be filled. */
int64_t pt_machine_ceiling_bytes(void);
/* What can be had now without swapping. */
int64_t pt_machine_available_bytes(void);

/* The tightest limit of the process's control groups and their ancestors. */
int64_t pt_machine_cgroup_limit_bytes(const char *membership, const char *root);

/* The number that follows `label` near the start of a kernel's text file, times `unit`. */
int64_t pt_machine_read_figure(const char *path, const char *label, int64_t unit);

#endif
