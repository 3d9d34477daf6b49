/* The locks of the memory layer. A fork waits for them all, so the child inherits whole structures.
 * None is held while another is taken, or while a user's callback runs. */
#ifndef PYTENSOR_MEMORY_LOCKS_H
#define PYTENSOR_MEMORY_LOCKS_H

typedef enum pt_lock_name {
  PT_LOCK_LEDGER,
  PT_LOCK_POOL,
  PT_LOCK_ARENAS,
  PT_LOCK_SHARED,
  PT_LOCK_COUNT
} pt_lock_name;

void pt_lock(pt_lock_name name);
void pt_unlock(pt_lock_name name);

#endif
