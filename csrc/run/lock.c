#include "run/lock.h"

#include "base/platform.h"

static pt_mutex mutex = PT_MUTEX_INIT;
static pt_condition changed = PT_CONDITION_INIT;
static int sleeper_count;
static int fork_count;

static void lock_for_fork(void) {
  pt_mutex_lock(&mutex);
}

static void start_afresh(void) {
  pt_condition_init(&changed);
  sleeper_count = 0;
  fork_count++;
  pt_run_unlock();
}

static void handle_fork(void) {
  /* The ledger is read under this lock, so a fork must take the ledger's second. It does if the
   * ledger's handlers are the older ones. */
  (void)pt_memory_mark();
  pt_on_fork(lock_for_fork, pt_run_unlock, start_afresh);
}

void pt_run_lock(void) {
  static pt_once once = PT_ONCE_INIT;
  pt_call_once(&once, handle_fork);
  pt_mutex_lock(&mutex);
}

void pt_run_unlock(void) {
  pt_mutex_unlock(&mutex);
}

void pt_run_sleep(int64_t timeout_ns) {
  sleeper_count++;
  pt_condition_wait_for(&changed, &mutex, timeout_ns);
  sleeper_count--;
}

void pt_run_announce(void) {
  if (sleeper_count) pt_condition_wake_all(&changed);
}

int pt_fork_count(void) {
  return fork_count;
}
