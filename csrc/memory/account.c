#include "memory/account.h"

#include "base/fail.h"
#include "memory/heap.h"
#include "memory/locks.h"

pt_status pt_account_create(int64_t limit_bytes, pt_account **out_account) {
  static int64_t last_id;
  PT_REQUIRE(out_account);
  pt_account *account = *out_account = pt_heap_allocate(sizeof *account);
  if (!account) return PT_ERROR_OUT_OF_MEMORY;
  atomic_init(&account->references, 1);
  account->stats = (pt_memory_stats){.struct_size = sizeof account->stats,
                                     .bytes_limit = limit_bytes < 0 ? -1 : limit_bytes};
  pt_lock(PT_LOCK_LEDGER);
  account->id = ++last_id;
  pt_unlock(PT_LOCK_LEDGER);
  return PT_OK;
}

void pt_account_retain(pt_account *account) {
  if (account) atomic_fetch_add_explicit(&account->references, 1, memory_order_relaxed);
}

void pt_account_release(pt_account *account) {
  if (account && atomic_fetch_sub_explicit(&account->references, 1, memory_order_acq_rel) == 1) {
    pt_heap_free(account);
  }
}

int64_t pt_account_id(const pt_account *account) {
  return account->id;
}

pt_status pt_account_get_stats(const pt_account *account, pt_memory_stats *out_stats) {
  PT_REQUIRE(account);
  PT_REQUIRE(out_stats);
  pt_lock(PT_LOCK_LEDGER);
  const pt_memory_stats stats = account->stats;
  pt_unlock(PT_LOCK_LEDGER);
  return pt_write_sized(&stats, sizeof stats, "pt_memory_stats", out_stats);
}

void pt_account_reset_peak(pt_account *account) {
  pt_lock(PT_LOCK_LEDGER);
  account->stats.peak_bytes_in_use = 0;
  pt_account_raise_peak(account);
  pt_unlock(PT_LOCK_LEDGER);
}
