/* One thread sleeps until the earliest deadline that is being watched. A run wakes it only if its
 * own is sooner, so in a loop a timeout that does not fire costs no system call. */
#include "run/stop.h"

#include "base/platform.h"
#include "memory/heap.h"
#include "run/lock.h"
#include "run/words.h"

static const int64_t SECOND_NS = 1000000000;
static const int64_t SIGNAL_POLL_NS = 50000000;

struct pt_cancel_token {
  atomic_size_t references;
  atomic_bool is_cancelled;
};

/* Under the lock. */
static struct {
  int fork_count;
  pt_stop *watched;
  pt_thread thread;
  bool has_thread; /* which has yet to be joined */
  bool is_keeping_time;
  bool is_closing;
  int64_t wake_ns; /* when the thread will next look */
} timer;

static void lock_timer(void) {
  pt_run_lock();
  if (timer.fork_count == pt_fork_count()) return;
  timer.fork_count = pt_fork_count();
  timer.watched = NULL;
  timer.has_thread = timer.is_keeping_time = false;
}

void pt_stop_init(pt_stop *stop, const char *model, int64_t timeout_ns, pt_cancel_token *token) {
  const int64_t now_ns = timeout_ns == PT_NO_TIMEOUT ? 0 : pt_monotonic_ns();
  stop->model = model;
  stop->timeout_ns = timeout_ns;
  stop->deadline_ns = timeout_ns < PT_NO_TIMEOUT - now_ns ? now_ns + timeout_ns : PT_NO_TIMEOUT;
  stop->token = token;
  atomic_init(&stop->is_cancelled, false);
  stop->host = NULL;
  stop->host_context = NULL;
  stop->tell = NULL;
}

int64_t pt_stop_remaining_ns(const pt_stop *stop) {
  if (stop->deadline_ns == PT_NO_TIMEOUT) return PT_NO_TIMEOUT;
  const int64_t left_ns = stop->deadline_ns - pt_monotonic_ns();
  return left_ns > 0 ? left_ns : 0;
}

static bool is_cancelled(const pt_stop *stop) {
  return atomic_load(&((pt_stop *)stop)->is_cancelled) ||
         (stop->token && pt_cancel_token_is_cancelled(stop->token));
}

static bool is_due(const pt_stop *stop) {
  return is_cancelled(stop) || pt_stop_remaining_ns(stop) == 0;
}

pt_status pt_stop_check(const pt_stop *stop) {
  if (!is_due(stop)) return PT_OK;
  if (is_cancelled(stop))
    return PT_FAIL(PT_ERROR_CANCELLED, "the run of %s was cancelled", pt_quoted(stop->model).text);
  return PT_FAIL(PT_ERROR_DEADLINE, "the run of %s did not end within its timeout of %g s",
                 pt_quoted(stop->model).text, (double)stop->timeout_ns / (double)SECOND_NS);
}

void pt_stop_interrupt(const pt_stop *stop) {
  if (stop->tell) stop->tell(stop->tell_context);
}

void pt_stop_cancel_locked(pt_stop *stop) {
  atomic_store(&stop->is_cancelled, true);
  pt_stop_interrupt(stop);
  pt_run_announce();
}

void pt_stop_cancel(pt_stop *stop) {
  pt_run_lock();
  pt_stop_cancel_locked(stop);
  pt_run_unlock();
}

/* Returns the earliest deadline that is still to come. */
static int64_t tell_the_late(int64_t now_ns) {
  int64_t earliest_ns = PT_NO_TIMEOUT;
  for (const pt_stop *stop = timer.watched; stop; stop = stop->next_watched) {
    if (stop->deadline_ns <= now_ns) {
      pt_stop_interrupt(stop);
    } else if (stop->deadline_ns < earliest_ns) {
      earliest_ns = stop->deadline_ns;
    }
  }
  return earliest_ns;
}

/* It ends when it has found nothing to do for a second. */
static void *keep_time(void *unused) {
  pt_run_lock();
  int64_t now_ns = pt_monotonic_ns();
  for (int64_t end_ns = now_ns + SECOND_NS; !timer.is_closing; now_ns = pt_monotonic_ns()) {
    const int64_t earliest_ns = tell_the_late(now_ns);
    if (earliest_ns != PT_NO_TIMEOUT) end_ns = now_ns + SECOND_NS;
    if (now_ns >= end_ns) break;
    timer.wake_ns = earliest_ns < end_ns ? earliest_ns : end_ns;
    pt_run_sleep(timer.wake_ns - now_ns);
  }
  timer.is_keeping_time = false;
  pt_run_unlock();
  return unused;
}

/* A leak checker would otherwise find the thread's own memory. */
PT_AT_UNLOAD static void stop_timer(void) {
  lock_timer();
  timer.is_closing = true;
  const bool has_thread = timer.has_thread;
  pt_run_announce();
  pt_run_unlock();
  if (has_thread) pt_thread_join(timer.thread);
}

/* If the thread cannot start, a late run still fails, but only when it ends. */
static void keep_deadline(int64_t deadline_ns) {
  if (!timer.is_keeping_time && !timer.is_closing) {
    if (timer.has_thread) pt_thread_join(timer.thread);
    timer.has_thread = timer.is_keeping_time = pt_thread_start(keep_time, NULL, &timer.thread);
    timer.wake_ns = 0;
  } else if (deadline_ns < timer.wake_ns) {
    timer.wake_ns = deadline_ns;
    pt_run_announce();
  }
}

void pt_stop_watch(pt_stop *stop, void (*tell)(void *context), void *context) {
  lock_timer();
  stop->tell = tell;
  stop->tell_context = context;
  stop->next_watched = timer.watched;
  timer.watched = stop;
  if (is_cancelled(stop)) tell(context);
  if (stop->deadline_ns != PT_NO_TIMEOUT) keep_deadline(stop->deadline_ns);
  pt_run_unlock();
}

void pt_stop_end_watch(pt_stop *stop) {
  lock_timer();
  pt_stop **link = &timer.watched;
  while (*link && *link != stop) link = &(*link)->next_watched;
  if (*link) *link = stop->next_watched;
  stop->tell = NULL;
  pt_run_unlock();
}

/* With the lock. It gives up after a while, so that the host can handle its signals. */
static bool sleep_until_able(const pt_stop *stop, bool (*try_to_go)(void *), void *context) {
  const int64_t poll_ns = pt_monotonic_ns() + SIGNAL_POLL_NS;
  const int64_t until_ns = poll_ns < stop->deadline_ns ? poll_ns : stop->deadline_ns;
  while (!try_to_go(context)) {
    const int64_t left_ns = until_ns - pt_monotonic_ns();
    if (left_ns <= 0 || is_cancelled(stop)) return false;
    pt_run_sleep(left_ns);
  }
  return true;
}

pt_status pt_stop_wait(const pt_stop *stop, bool (*try_to_go)(void *context), void *context) {
  PT_TRY(pt_stop_check(stop));
  pt_run_lock();
  bool may_go = try_to_go(context);
  pt_run_unlock();
  while (!may_go) {
    if (stop->host) stop->host->before_sleep(stop->host_context);
    pt_run_lock();
    may_go = sleep_until_able(stop, try_to_go, context);
    pt_run_unlock();
    if (stop->host) PT_TRY(stop->host->after_sleep(stop->host_context));
    PT_TRY(pt_stop_check(stop));
  }
  return PT_OK;
}

pt_status pt_cancel_token_create(pt_cancel_token **out_token) {
  PT_REQUIRE(out_token);
  pt_cancel_token *token = *out_token = pt_heap_allocate(sizeof *token);
  if (!token) return PT_ERROR_OUT_OF_MEMORY;
  atomic_init(&token->references, 1);
  atomic_init(&token->is_cancelled, false);
  return PT_OK;
}

void pt_cancel_token_retain(pt_cancel_token *token) {
  if (token) atomic_fetch_add_explicit(&token->references, 1, memory_order_relaxed);
}

void pt_cancel_token_release(pt_cancel_token *token) {
  if (token && atomic_fetch_sub_explicit(&token->references, 1, memory_order_acq_rel) == 1)
    pt_heap_free(token);
}

void pt_cancel_token_cancel(pt_cancel_token *token) {
  lock_timer();
  atomic_store(&token->is_cancelled, true);
  for (const pt_stop *stop = timer.watched; stop; stop = stop->next_watched) {
    if (stop->token == token) pt_stop_interrupt(stop);
  }
  pt_run_announce();
  pt_run_unlock();
}

bool pt_cancel_token_is_cancelled(const pt_cancel_token *token) {
  return atomic_load(&((pt_cancel_token *)token)->is_cancelled);
}
