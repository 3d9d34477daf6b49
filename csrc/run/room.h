/* Sharing a limit on memory between runs: the model's own, or the process's.
 *
 * Each run has a claim. A block that would pass a limit is refused, and the run that asked gives
 * back all that it holds. If it had the limit to itself, it is too large. If not, it waits and is
 * tried again: first when there seems to be room, and then alone. Runs start in order of arrival.
 */
#ifndef PYTENSOR_RUN_ROOM_H
#define PYTENSOR_RUN_ROOM_H

#include "run/stop.h"

/* What the claims of one model have in common. */
typedef struct pt_room {
  const char *model;   /* its name, for the ledger */
  pt_account *account; /* which has its limit */
  int64_t usual_bytes; /* the most that its last run held; under the lock */
} pt_room;

/* The caller keeps it from beginning to end, on one thread. */
typedef struct pt_claim {
  pt_room *room;
  const pt_stop *stop;
  const char *origin;     /* for the ledger; or NULL */
  struct pt_claim *outer; /* on the same thread, if an operator runs another model */
  _Atomic int64_t held_bytes;
  int64_t most_bytes; /* that it has held or asked for */
  int failure_count;

  /* Under the lock. */
  struct pt_claim *next;
  int64_t expected_bytes; /* set aside for it, if it has had to wait */
  bool is_queued;
  bool is_running;
  bool had_company;
  bool is_too_large;
  atomic_bool was_refused; /* it may be read without the lock */
  char why[320];           /* once it was refused */
} pt_claim;

PT_RUN_INTERNAL void pt_claim_begin(pt_claim *claim, pt_room *room, const pt_stop *stop,
                                    const char *origin);
PT_RUN_INTERNAL void pt_claim_end(pt_claim *claim);

/* For a run that cannot be tried again, before it waits: it will have the limit to itself. */
PT_RUN_INTERNAL void pt_claim_go_alone(pt_claim *claim);

/* Before each attempt. It returns at once unless runs are short of memory. */
PT_RUN_INTERNAL pt_status pt_claim_wait(pt_claim *claim);

/* After an attempt that lacked memory, and has given back what it held: whether to make another. */
PT_RUN_INTERNAL bool pt_claim_retry(pt_claim *claim);

/* PT_ERROR_OUT_OF_MEMORY if this attempt was refused a block, whatever became of it then. */
PT_RUN_INTERNAL pt_status pt_claim_check(const pt_claim *claim);

/* A block for this thread's claim on the account. After a refusal, that claim's runtime has been
 * told to stop. A thread of the runtime's has no claim, so there all the account's are told. */
pt_status pt_room_allocate(const pt_room *room, const char *name, int64_t size_bytes,
                           pt_buffer **out_block);
/* Releases such a block. */
void pt_room_free(const pt_room *room, pt_buffer *block);

/* Whether the account or the process has a limit. */
bool pt_room_is_limited(const pt_room *room);

#endif
