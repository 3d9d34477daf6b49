#include "memory/sweeper.h"

#include <stdatomic.h>

#include "base/platform.h"

/* Memory goes back between one and two periods after its last use. */
int64_t pt_sweeper_period_ns = INT64_C(4000000000);

static struct {
  pt_mutex lock;
  pt_condition closed;
  bool (*sweep)(void);
  atomic_bool is_sweeping; /* written under the lock, and read without it as a hint */
  bool has_thread;         /* which has yet to be joined */
  bool is_closing;
  pt_thread thread;
} sweeper = {.lock = PT_MUTEX_INIT, .closed = PT_CONDITION_INIT};

/* The hint is off during a sweep, so that whoever fills the pool meanwhile waits for its outcome.
 */
static void *keep_sweeping(void *unused) {
  pt_mutex_lock(&sweeper.lock);
  while (!sweeper.is_closing) {
    pt_condition_wait_for(&sweeper.closed, &sweeper.lock, pt_sweeper_period_ns);
    atomic_store(&sweeper.is_sweeping, false);
    if (sweeper.is_closing || !sweeper.sweep()) break;
    atomic_store(&sweeper.is_sweeping, true);
  }
  pt_mutex_unlock(&sweeper.lock);
  return unused;
}

static void forget_thread(void) {
  pt_mutex_init(&sweeper.lock);
  pt_condition_init(&sweeper.closed);
  atomic_store(&sweeper.is_sweeping, false);
  sweeper.has_thread = false;
}

static void handle_fork(void) {
  pt_on_fork(NULL, NULL, forget_thread);
}

/* It must not be left asleep in code that is being unloaded. */
PT_AT_UNLOAD static void stop_thread(void) {
  pt_mutex_lock(&sweeper.lock);
  sweeper.is_closing = true;
  const bool has_thread = sweeper.has_thread;
  pt_condition_wake_all(&sweeper.closed);
  pt_mutex_unlock(&sweeper.lock);
  if (has_thread) pt_thread_join(sweeper.thread);
}

void pt_sweeper_start(bool (*sweep)(void)) {
  static pt_once fork_handled = PT_ONCE_INIT;
  if (atomic_load(&sweeper.is_sweeping)) return;
  pt_call_once(&fork_handled, handle_fork);
  pt_mutex_lock(&sweeper.lock);
  if (!atomic_load(&sweeper.is_sweeping) && !sweeper.is_closing) {
    if (sweeper.has_thread) pt_thread_join(sweeper.thread);
    sweeper.sweep = sweep;
    sweeper.has_thread = pt_thread_start(keep_sweeping, NULL, &sweeper.thread);
    atomic_store(&sweeper.is_sweeping, sweeper.has_thread);
  }
  pt_mutex_unlock(&sweeper.lock);
}
