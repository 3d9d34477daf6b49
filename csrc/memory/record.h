/* A root buffer's record. Only the count, the links and what is marked so change once it is made.
 */
#ifndef PYTENSOR_MEMORY_RECORD_H
#define PYTENSOR_MEMORY_RECORD_H

#include "memory/allocator.h"
#include "memory/checker.h"

struct pt_buffer {
  atomic_intptr_t references;
  pt_block block;
  int64_t size_bytes;
  int64_t counted_bytes; /* in the ledger's totals, under its lock; -1 once it has left them */
  int64_t id;
  pt_device device;
  bool is_borrowed;
  bool ignores_limits;
  int32_t spare_readers;   /* under the ledger's lock */
  pt_account *account;     /* under the ledger's lock; or NULL */
  pt_allocator *allocator; /* NULL for wrapped memory, which has `release` instead */
  pt_release_fn release;
  void *release_context;
  /* The strings follow the record, or belong to the allocator. */
  const char *allocator_name;
  const char *name;
  const char *origin;
  /* The ledger's list. Once out of it, `newer` links the buffers that wait to be disposed of. */
  pt_hidden older;
  pt_hidden newer;
};

#endif
