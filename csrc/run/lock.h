/* The one lock of this library. It is held for a few instructions, and never while a tensor is
 * released or the caller's language runs. A fork waits for it. */
#ifndef PYTENSOR_RUN_LOCK_H
#define PYTENSOR_RUN_LOCK_H

#include <stdint.h>

#include "run/internal.h"

void pt_run_lock(void);
void pt_run_unlock(void);

/* With the lock: gives it up until a thread announces a change, or for about this long. */
void pt_run_sleep(int64_t timeout_ns);
/* With the lock: wakes all who sleep, since what they wait for may have happened. */
void pt_run_announce(void);

/* How many forks lie between this process and the one that first took the lock. What was recorded
 * under another count belongs to threads that are gone. */
int pt_fork_count(void);

#endif
