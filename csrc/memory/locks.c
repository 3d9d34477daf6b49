#include "memory/locks.h"

#include "core/platform.h"

/* A cache line each, so that threads on different locks do not slow one another. */
static struct {
  _Alignas(64) pt_mutex mutex;
} locks[PT_LOCK_COUNT];

static void lock_all(void) {
  for (int i = 0; i < PT_LOCK_COUNT; i++) pt_mutex_lock(&locks[i].mutex);
}

static void unlock_all(void) {
  for (int i = 0; i < PT_LOCK_COUNT; i++) pt_mutex_unlock(&locks[i].mutex);
}

static void set_up(void) {
  for (int i = 0; i < PT_LOCK_COUNT; i++) pt_mutex_init(&locks[i].mutex);
  pt_on_fork(lock_all, unlock_all, unlock_all);
}

void pt_lock(pt_lock_name name) {
  static pt_once once = PT_ONCE_INIT;
  pt_call_once(&once, set_up);
  pt_mutex_lock(&locks[name].mutex);
}

void pt_unlock(pt_lock_name name) {
  pt_mutex_unlock(&locks[name].mutex);
}
