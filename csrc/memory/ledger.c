#include "memory/ledger.h"

#include <inttypes.h>

#include "base/fail.h"
#include "memory/account.h"
#include "memory/device.h"
#include "memory/locks.h"
#include "memory/pool.h"
#include "memory/recorder.h"
#include "pytensor/memory.h"

/* The links are hidden: a leak checker would otherwise find every leaked buffer through them. */
static struct {
  pt_hidden newest;
  int64_t last_id;
  int64_t limit_bytes;
  atomic_bool has_limit; /* written under the lock, and read without it as a hint */
  pt_memory_stats total;
  pt_memory_stats devices[PT_DEVICE_SLOT_COUNT];
} ledger;

static bool has_limit(void) {
  return atomic_load_explicit(&ledger.has_limit, memory_order_relaxed);
}

static bool is_limited(const pt_account *account) {
  return account && account->stats.bytes_limit >= 0;
}

static pt_status check_limit(int64_t size_bytes, int64_t used_bytes, int64_t limit_bytes,
                             const char *whose) {
  if (size_bytes <= limit_bytes - used_bytes) return PT_OK;
  return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                 "out of memory: %" PRId64 " bytes more than the %" PRId64
                 " in use would pass %s limit of %" PRId64
                 ". Release some tensors, or raise the limit.",
                 size_bytes, used_bytes, whose, limit_bytes);
}

static pt_status check_limits(int64_t size_bytes, const pt_account *account) {
  if (is_limited(account)) {
    const pt_memory_stats *own = &account->stats;
    PT_TRY(check_limit(size_bytes, own->bytes_in_use, own->bytes_limit, "its account's"));
  }
  if (!has_limit()) return PT_OK;
  return check_limit(size_bytes, ledger.total.bytes_in_use, ledger.limit_bytes, "the");
}

static pt_status check_room(const pt_buffer *buffer) {
  if (!buffer->is_borrowed && !buffer->ignores_limits) {
    PT_TRY(check_limits(buffer->counted_bytes, buffer->account));
  }
  const int64_t used =
      buffer->is_borrowed ? ledger.total.bytes_borrowed : ledger.total.bytes_in_use;
  if (buffer->counted_bytes <= INT64_MAX - used) return PT_OK;
  return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                 "out of memory: %" PRId64 " bytes more than %" PRId64 " cannot be counted",
                 buffer->counted_bytes, used);
}

pt_status pt_ledger_check_room(int64_t size_bytes, const pt_account *account) {
  if (!has_limit() && !is_limited(account)) return PT_OK;
  pt_lock(PT_LOCK_LEDGER);
  const pt_status status = check_limits(size_bytes, account);
  pt_unlock(PT_LOCK_LEDGER);
  return status;
}

/* Under a limit, the pool may cache only what the buffers in use leave of it. */
static void unlock_and_fit_cache(void) {
  const bool limited = has_limit();
  const int64_t room_bytes = ledger.limit_bytes - ledger.total.bytes_in_use;
  pt_unlock(PT_LOCK_LEDGER);
  if (limited) pt_memory_trim_to(room_bytes);
}

static void count_bytes(pt_memory_stats *stats, const pt_buffer *buffer, int64_t change_bytes) {
  *(buffer->is_borrowed ? &stats->bytes_borrowed : &stats->bytes_in_use) += change_bytes;
}

static void raise_peak(pt_memory_stats *stats) {
  if (stats->bytes_in_use > stats->peak_bytes_in_use)
    stats->peak_bytes_in_use = stats->bytes_in_use;
}

static void count_arrival(pt_memory_stats *stats, const pt_buffer *buffer) {
  count_bytes(stats, buffer, buffer->counted_bytes);
  if (buffer->is_borrowed) return;
  stats->num_allocs++;
  raise_peak(stats);
  if (buffer->counted_bytes > stats->largest_alloc_size)
    stats->largest_alloc_size = buffer->counted_bytes;
}

static void charge(pt_account *account, pt_buffer *buffer) {
  buffer->account = account;
  pt_account_retain(account);
  count_arrival(&account->stats, buffer);
  pt_account_raise_peak(account);
}

void pt_account_charge(pt_account *account, pt_buffer *buffer) {
  if (!buffer) return;
  pt_lock(PT_LOCK_LEDGER);
  if (!buffer->account) charge(account, buffer);
  pt_unlock(PT_LOCK_LEDGER);
}

pt_status pt_ledger_add(pt_buffer *buffer) {
  pt_lock(PT_LOCK_LEDGER);
  const pt_status status = check_room(buffer);
  if (status == PT_OK) {
    buffer->id = ++ledger.last_id;
    buffer->older = ledger.newest;
    ledger.newest = pt_hide(buffer);
    if (buffer->older) ((pt_buffer *)pt_reveal(buffer->older))->newer = ledger.newest;
    count_arrival(&ledger.total, buffer);
    count_arrival(&ledger.devices[pt_device_slot(buffer->device)], buffer);
    if (buffer->account) charge(buffer->account, buffer);
    pt_record_buffer(PT_EVENT_ALLOCATE, buffer, buffer->counted_bytes, &ledger.total);
  }
  unlock_and_fit_cache();
  return status;
}

static void count_change(const pt_buffer *buffer, int64_t change_bytes) {
  count_bytes(&ledger.total, buffer, change_bytes);
  count_bytes(&ledger.devices[pt_device_slot(buffer->device)], buffer, change_bytes);
  if (buffer->account) count_bytes(&buffer->account->stats, buffer, change_bytes);
}

void pt_ledger_recount(pt_buffer *buffer, int64_t counted_bytes) {
  pt_lock(PT_LOCK_LEDGER);
  const int64_t change_bytes = counted_bytes - buffer->counted_bytes;
  if (buffer->counted_bytes >= 0 && change_bytes != 0) {
    count_change(buffer, change_bytes);
    buffer->counted_bytes = counted_bytes;
    raise_peak(&ledger.total);
    raise_peak(&ledger.devices[pt_device_slot(buffer->device)]);
    if (buffer->account) pt_account_raise_peak(buffer->account);
    pt_record_buffer(PT_EVENT_RECOUNT, buffer, change_bytes, &ledger.total);
  }
  unlock_and_fit_cache();
}

bool pt_ledger_limits(const pt_buffer *buffer) {
  pt_lock(PT_LOCK_LEDGER);
  const bool limits = !buffer->ignores_limits && (has_limit() || is_limited(buffer->account));
  pt_unlock(PT_LOCK_LEDGER);
  return limits;
}

pt_status pt_ledger_check_growth(const pt_buffer *buffer, int64_t size_bytes) {
  pt_lock(PT_LOCK_LEDGER);
  const pt_status status = check_limits(size_bytes, buffer->account);
  pt_unlock(PT_LOCK_LEDGER);
  return status;
}

void pt_ledger_remove(pt_buffer *buffer) {
  pt_lock(PT_LOCK_LEDGER);
  pt_buffer *older = pt_reveal(buffer->older);
  pt_buffer *newer = pt_reveal(buffer->newer);
  *(newer ? &newer->older : &ledger.newest) = buffer->older;
  if (older) older->newer = buffer->newer;
  count_change(buffer, -buffer->counted_bytes);
  pt_record_buffer(PT_EVENT_FREE, buffer, buffer->counted_bytes, &ledger.total);
  buffer->counted_bytes = -1;
  pt_unlock(PT_LOCK_LEDGER);
  pt_account_release(buffer->account);
}

const pt_buffer *pt_ledger_first_after(int64_t mark) {
  const pt_buffer *first = NULL;
  for (const pt_buffer *buffer = pt_reveal(ledger.newest); buffer && buffer->id > mark;
       buffer = pt_reveal(buffer->older)) {
    first = buffer;
  }
  return first;
}

pt_status pt_memory_get_stats(const pt_device *device, pt_memory_stats *out_stats) {
  PT_REQUIRE(out_stats);
  pt_device resolved = device ? *device : (pt_device){PT_DEVICE_CPU, 0};
  PT_TRY(pt_device_resolve(&resolved));
  pt_lock(PT_LOCK_LEDGER);
  pt_memory_stats stats = device ? ledger.devices[pt_device_slot(resolved)] : ledger.total;
  stats.bytes_limit = has_limit() ? ledger.limit_bytes : -1;
  pt_unlock(PT_LOCK_LEDGER);
  stats.struct_size = sizeof stats;
  stats.bytes_cached = resolved.kind == PT_DEVICE_CPU ? pt_pool_cached_bytes() : 0;
  return pt_write_sized(&stats, sizeof stats, "pt_memory_stats", out_stats);
}

void pt_memory_reset_peak(void) {
  pt_lock(PT_LOCK_LEDGER);
  ledger.total.peak_bytes_in_use = ledger.total.bytes_in_use;
  for (int i = 0; i < PT_DEVICE_SLOT_COUNT; i++) {
    ledger.devices[i].peak_bytes_in_use = ledger.devices[i].bytes_in_use;
  }
  pt_unlock(PT_LOCK_LEDGER);
}

void pt_memory_set_limit(int64_t limit_bytes) {
  pt_lock(PT_LOCK_LEDGER);
  ledger.limit_bytes = limit_bytes < 0 ? 0 : limit_bytes;
  atomic_store_explicit(&ledger.has_limit, limit_bytes >= 0, memory_order_relaxed);
  unlock_and_fit_cache();
}

static void count_copied(pt_memory_stats *stats, int64_t size_bytes) {
  const int64_t room_bytes = INT64_MAX - stats->bytes_copied;
  stats->bytes_copied += size_bytes < room_bytes ? size_bytes : room_bytes;
}

void pt_memory_count_copy(pt_device device, int64_t size_bytes, const char *reason) {
  if (size_bytes < 0 || pt_device_resolve(&device) != PT_OK) return;
  pt_lock(PT_LOCK_LEDGER);
  count_copied(&ledger.total, size_bytes);
  count_copied(&ledger.devices[pt_device_slot(device)], size_bytes);
  pt_record_copy(device, size_bytes, reason, &ledger.total);
  pt_unlock(PT_LOCK_LEDGER);
}

int64_t pt_memory_mark(void) {
  pt_lock(PT_LOCK_LEDGER);
  const int64_t mark = ledger.last_id;
  pt_unlock(PT_LOCK_LEDGER);
  return mark;
}
