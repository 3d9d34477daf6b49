/* The system's side of shared memory: a file in memory whose size is sealed. */
#ifndef PYTENSOR_MEMORY_MEMFD_H
#define PYTENSOR_MEMORY_MEMFD_H

#include "pytensor/status.h"

typedef struct pt_memfd {
  int descriptor;
  int64_t size_bytes;
  /* Together these tell whether two descriptors are of the same memory. */
  uint64_t device;
  uint64_t inode;
  void *data; /* NULL until it is mapped */
} pt_memfd;

/* New, zeroed and mapped, with every page set aside. */
pt_status pt_memfd_create(int64_t size_bytes, pt_memfd *out_file);

/* Checks that `descriptor` came from `pt_memfd_create`. The result only borrows it. */
pt_status pt_memfd_inspect(int descriptor, pt_memfd *out_file);
/* Maps an inspected file, and gives it a descriptor of its own. */
pt_status pt_memfd_open(pt_memfd *file);

/* Only on Linux: the descriptor of a file with a copy of these bytes, or -1. It is not sealed. */
int pt_memfd_create_filled(const char *data, int64_t size_bytes);

void pt_memfd_close(const pt_memfd *file);

#endif
