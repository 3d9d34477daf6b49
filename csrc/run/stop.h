/* What tells one call to give up: its deadline, its token, or a cancel of its own. The caller makes
 * the stop, so its time counts from then, and keeps it until the call is over. */
#ifndef PYTENSOR_RUN_STOP_H
#define PYTENSOR_RUN_STOP_H

#include <stdatomic.h>

#include "run/host.h"

#define PT_NO_TIMEOUT INT64_MAX

typedef struct pt_stop {
  const char *model; /* its name, for messages */
  int64_t timeout_ns;
  int64_t deadline_ns;
  pt_cancel_token *token; /* borrowed; or NULL */
  atomic_bool is_cancelled;
  const pt_host *host; /* or NULL */
  void *host_context;

  /* The watch, under the lock. */
  void (*tell)(void *context);
  void *tell_context;
  struct pt_stop *next_watched;
} pt_stop;

PT_RUN_INTERNAL void pt_stop_init(pt_stop *stop, const char *model, int64_t timeout_ns,
                                  pt_cancel_token *token);

/* PT_ERROR_CANCELLED or PT_ERROR_DEADLINE if it is due. A runtime that polls calls this. */
PT_RUN_INTERNAL pt_status pt_stop_check(const pt_stop *stop);

/* Until the deadline, and never negative; or PT_NO_TIMEOUT. */
PT_RUN_INTERNAL int64_t pt_stop_remaining_ns(const pt_stop *stop);

PT_RUN_INTERNAL void pt_stop_cancel(pt_stop *stop);

/* For a runtime that has to be told. `tell` is called when the stop is due, at once if it is
 * already, on any thread and with the lock. No such call is in progress once the watch has ended.
 */
PT_RUN_INTERNAL void pt_stop_watch(pt_stop *stop, void (*tell)(void *context), void *context);
PT_RUN_INTERNAL void pt_stop_end_watch(pt_stop *stop);

/* These two need the lock. The first tells the runtime to give up, although the stop is not due. */
void pt_stop_interrupt(const pt_stop *stop);
void pt_stop_cancel_locked(pt_stop *stop);

/* Returns once `try_to_go` has returned true, or else with the stop's error. That function is
 * called with the lock, and again after each pt_run_announce. */
pt_status pt_stop_wait(const pt_stop *stop, bool (*try_to_go)(void *context), void *context);

#endif
