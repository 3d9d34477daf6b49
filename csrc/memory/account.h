/* An account's record. The ledger keeps its totals, under PT_LOCK_LEDGER. */
#ifndef PYTENSOR_MEMORY_ACCOUNT_H
#define PYTENSOR_MEMORY_ACCOUNT_H

#include <stdatomic.h>

#include "pytensor/account.h"

struct pt_account {
  atomic_intptr_t references; /* each of its buffers has one */
  int64_t id;
  pt_memory_stats stats;
};

#endif
