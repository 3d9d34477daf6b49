#include "run/room.h"

#include <stdio.h>

#include "base/platform.h"
#include "run/lock.h"
#include "run/words.h"

enum { FAILURES_BEFORE_GOING_ALONE = 2, LIMIT_COUNT = 2 };

/* Every claim, in order of arrival. Under the lock. */
static struct {
  int fork_count;
  pt_claim *first;
} claims;

static PT_THREAD_LOCAL pt_claim *innermost;

static pt_claim **first_link(void) {
  if (claims.fork_count != pt_fork_count()) claims.first = NULL;
  claims.fork_count = pt_fork_count();
  return &claims.first;
}

/* The model's totals for limit 0, and the process's for limit 1. */
static pt_memory_stats totals(const pt_room *room, int limit) {
  pt_memory_stats stats = {.struct_size = sizeof stats};
  (void)(limit ? pt_memory_get_stats(NULL, &stats) : pt_account_get_stats(room->account, &stats));
  return stats;
}

static bool passes(pt_memory_stats stats, int64_t more_bytes) {
  return stats.bytes_limit >= 0 && more_bytes > stats.bytes_limit - stats.bytes_in_use;
}

bool pt_room_is_limited(const pt_room *room) {
  return totals(room, 0).bytes_limit >= 0 || totals(room, 1).bytes_limit >= 0;
}

static int64_t held_bytes(const pt_claim *claim) {
  return atomic_load_explicit(&((pt_claim *)claim)->held_bytes, memory_order_relaxed);
}

/* Only the claim's own thread writes it. */
static void set_held_bytes(pt_claim *claim, int64_t size_bytes) {
  atomic_store_explicit(&claim->held_bytes, size_bytes, memory_order_relaxed);
}

void pt_claim_begin(pt_claim *claim, pt_room *room, const pt_stop *stop, const char *origin) {
  claim->room = room;
  claim->stop = stop;
  claim->origin = origin;
  claim->outer = innermost;
  atomic_init(&claim->held_bytes, 0);
  claim->most_bytes = claim->expected_bytes = 0;
  claim->failure_count = 0;
  claim->next = NULL;
  claim->is_queued = claim->is_running = claim->had_company = false;
  claim->is_too_large = false;
  atomic_init(&claim->was_refused, false);
  innermost = claim;
}

void pt_claim_end(pt_claim *claim) {
  innermost = claim->outer;
  pt_run_lock();
  pt_claim **link = first_link();
  while (*link && *link != claim) link = &(*link)->next;
  if (*link) *link = claim->next;
  if (claim->is_running && !claim->was_refused) claim->room->usual_bytes = claim->most_bytes;
  for (const pt_claim *other = claims.first; other; other = other->next) {
    if (other->is_running) continue;
    pt_run_announce();
    break;
  }
  pt_run_unlock();
}

void pt_claim_go_alone(pt_claim *claim) {
  claim->failure_count = FAILURES_BEFORE_GOING_ALONE;
}

static bool goes_alone(const pt_claim *claim) {
  return claim->failure_count >= FAILURES_BEFORE_GOING_ALONE;
}

static bool competes(const pt_claim *claim, const pt_claim *other, bool has_process_limit) {
  return other != claim && (has_process_limit || other->room->account == claim->room->account);
}

static bool may_start(const pt_claim *claim, bool has_process_limit) {
  bool is_earlier = true;
  bool has_company = false;
  int64_t promised_bytes = claim->expected_bytes;
  for (const pt_claim *other = claims.first; other; other = other->next) {
    is_earlier = is_earlier && other != claim;
    if (!competes(claim, other, has_process_limit)) continue;
    if (other->is_running ? goes_alone(claim) || goes_alone(other) : is_earlier) return false;
    if (!other->is_running) continue;
    has_company = true;
    const int64_t untaken_bytes = other->expected_bytes - held_bytes(other);
    if (untaken_bytes > 0) promised_bytes += untaken_bytes;
  }
  if (!has_company || !claim->expected_bytes) return true;
  return !passes(totals(claim->room, 0), promised_bytes) &&
         !passes(totals(claim->room, 1), promised_bytes);
}

/* One that has to wait is taken to need what the last run did, so that the queue does not rush in
 * all at once. A run inside another holds memory through that one, so it never waits. */
static bool try_to_start(void *context) {
  pt_claim *claim = context;
  if (!claim->is_queued) {
    pt_claim **link = first_link();
    while (*link) link = &(*link)->next;
    *link = claim;
    claim->is_queued = true;
  }
  const bool is_only = claims.first == claim && !claim->next;
  const bool has_process_limit = !is_only && totals(claim->room, 1).bytes_limit >= 0;
  if (!claim->outer && !may_start(claim, has_process_limit)) {
    if (claim->expected_bytes < claim->room->usual_bytes)
      claim->expected_bytes = claim->room->usual_bytes;
    return false;
  }
  claim->is_running = true;
  for (pt_claim *other = claims.first; other; other = other->next) {
    if (other->is_running && competes(claim, other, has_process_limit))
      claim->had_company = other->had_company = true;
  }
  if (claim->next) pt_run_announce();
  return true;
}

pt_status pt_claim_wait(pt_claim *claim) {
  return pt_stop_wait(claim->stop, try_to_start, claim);
}

bool pt_claim_retry(pt_claim *claim) {
  if (claim->outer || !pt_room_is_limited(claim->room)) return false;
  pt_run_lock();
  const bool retries = claim->had_company && !claim->is_too_large && !goes_alone(claim);
  if (retries) {
    claim->failure_count++;
    claim->is_running = claim->had_company = false;
    claim->was_refused = false;
    claim->expected_bytes = claim->room->usual_bytes;
    if (claim->expected_bytes < claim->most_bytes) claim->expected_bytes = claim->most_bytes;
    set_held_bytes(claim, 0);
    pt_run_announce();
  }
  pt_run_unlock();
  return retries;
}

pt_status pt_claim_check(const pt_claim *claim) {
  if (!claim->was_refused) return PT_OK;
  return PT_FAIL(PT_ERROR_OUT_OF_MEMORY, "%s ran out of working memory: %s",
                 pt_quoted(claim->room->model).text, claim->why);
}

static pt_claim *claim_of_this_thread(const pt_room *room) {
  pt_claim *claim = innermost;
  return claim && claim->room->account == room->account ? claim : NULL;
}

/* With the lock, and the ledger's words for the refusal as this thread's message. */
static void refuse(pt_claim *claim, int64_t size_bytes, bool is_asking) {
  if (claim->was_refused) return;
  (void)snprintf(claim->why, sizeof claim->why, "%.300s.", pt_error_message());
  const int64_t needed_bytes = held_bytes(claim) + size_bytes;
  for (int limit = LIMIT_COUNT - 1; limit >= 0; limit--) {
    const pt_memory_stats stats = totals(claim->room, limit);
    if (!passes(stats, size_bytes)) continue;
    if (is_asking && needed_bytes > stats.bytes_limit) claim->is_too_large = true;
    (void)snprintf(claim->why, sizeof claim->why,
                   "this run needs %lld bytes or more, and %lld are in use under %s of %lld. Make "
                   "the input smaller, release some results, or raise the limit.",
                   (long long)needed_bytes, (long long)stats.bytes_in_use,
                   limit ? "the process's limit" : "the model's memory_limit",
                   (long long)stats.bytes_limit);
  }
  claim->was_refused = true;
  pt_stop_interrupt(claim->stop);
}

pt_status pt_room_allocate(const pt_room *room, const char *name, int64_t size_bytes,
                           pt_buffer **out_block) {
  pt_claim *claim = claim_of_this_thread(room);
  const pt_buffer_options options = {.struct_size = sizeof options,
                                     .name = name,
                                     .origin = claim ? claim->origin : NULL,
                                     .account = room->account};
  const pt_status status = pt_buffer_allocate(size_bytes, &options, out_block);
  if (claim) {
    const int64_t needed_bytes = held_bytes(claim) + size_bytes;
    if (needed_bytes > claim->most_bytes) claim->most_bytes = needed_bytes;
    if (status == PT_OK) set_held_bytes(claim, needed_bytes);
  }
  if (status == PT_OK) return PT_OK;

  pt_run_lock();
  if (claim) refuse(claim, size_bytes, true);
  for (pt_claim *each = *first_link(); !claim && each; each = each->next) {
    if (each->is_running && each->room->account == room->account) refuse(each, size_bytes, false);
  }
  pt_run_unlock();
  return status;
}

void pt_room_free(const pt_room *room, pt_buffer *block) {
  pt_claim *claim = claim_of_this_thread(room);
  if (claim) set_held_bytes(claim, held_bytes(claim) - pt_buffer_size_bytes(block));
  pt_buffer_release(block);
}
