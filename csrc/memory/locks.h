/* The locks of the memory layer. A fork waits for them all, so the child inherits whole structures.
 * None is held while another is taken, or while a user's callback runs.
 *
 * They are held for a few instructions, and an allocation and its release take four. So they are
 * flags, which cost one atomic operation where a mutex costs two. */
#ifndef PYTENSOR_MEMORY_LOCKS_H
#define PYTENSOR_MEMORY_LOCKS_H

#include <stdatomic.h>
#include <stdbool.h>

typedef enum pt_lock_name {
  PT_LOCK_LEDGER,
  PT_LOCK_POOL,
  PT_LOCK_ARENAS,
  PT_LOCK_SHARED,
  PT_LOCK_COUNT
} pt_lock_name;

/* A cache line each. They start closed, so that the first use sets up the fork handlers. */
typedef struct pt_lock_state {
  _Alignas(64) atomic_int is_open;
} pt_lock_state;
extern pt_lock_state pt_locks[PT_LOCK_COUNT];

void pt_lock_wait(pt_lock_name name);

static inline bool pt_lock_try(pt_lock_name name) {
  return atomic_exchange_explicit(&pt_locks[name].is_open, 0, memory_order_acquire);
}

static inline void pt_lock(pt_lock_name name) {
  if (!pt_lock_try(name)) pt_lock_wait(name);
}

static inline void pt_unlock(pt_lock_name name) {
  atomic_store_explicit(&pt_locks[name].is_open, 1, memory_order_release);
}

#endif
