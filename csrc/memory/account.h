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

/* Unlike the process's peak, an account's includes what it has borrowed. */
static inline void pt_account_raise_peak(pt_account *account) {
  pt_memory_stats *stats = &account->stats;
  const int64_t room_bytes = INT64_MAX - stats->bytes_in_use;
  const int64_t held_bytes =
      stats->bytes_in_use +
      (stats->bytes_borrowed < room_bytes ? stats->bytes_borrowed : room_bytes);
  if (held_bytes > stats->peak_bytes_in_use) stats->peak_bytes_in_use = held_bytes;
}

#endif
