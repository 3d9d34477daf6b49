#include "memory/locks.h"

#include "base/platform.h"

#define SPINS_BEFORE_SLEEP 2000

pt_lock_state pt_locks[PT_LOCK_COUNT];

/* Sleeps rather than yields, so that a holder of lower priority gets to run. */
static void wait_for(pt_lock_name name) {
  for (;;) {
    for (int spins = 0; spins < SPINS_BEFORE_SLEEP; spins++) {
      if (atomic_load_explicit(&pt_locks[name].is_open, memory_order_relaxed) &&
          pt_lock_try(name)) {
        return;
      }
    }
    pt_sleep_briefly();
  }
}

static void lock_all(void) {
  for (int i = 0; i < PT_LOCK_COUNT; i++) wait_for((pt_lock_name)i);
}

static void unlock_all(void) {
  for (int i = 0; i < PT_LOCK_COUNT; i++) pt_unlock((pt_lock_name)i);
}

static void set_up(void) {
  pt_on_fork(lock_all, unlock_all, unlock_all);
  unlock_all();
}

void pt_lock_wait(pt_lock_name name) {
  static pt_once once = PT_ONCE_INIT;
  pt_call_once(&once, set_up);
  wait_for(name);
}
