/* Every use of a model's runtime passes through its gate. The calls in progress form a queue in
 * order of arrival. One starts when it conflicts with none before it, and two conflict if either is
 * exclusive. */
#ifndef PYTENSOR_RUN_GATE_H
#define PYTENSOR_RUN_GATE_H

#include "run/stop.h"

typedef struct pt_gate pt_gate;

/* One call's place in the queue. The caller keeps it from entering to leaving, on one thread. */
typedef struct pt_turn {
  struct pt_turn *next;
  pt_gate *gate;
  const void *thread;
  bool is_exclusive;
  bool is_queued;
} pt_turn;

struct pt_gate {
  const char *model;  /* its name, for messages */
  pt_release_fn free; /* frees the runtime's model; NULL once it has been called */
  void *free_context;
  int fork_count;
  atomic_bool is_closed;
  pt_turn *first; /* under the lock */
};

void pt_gate_init(pt_gate *gate, const char *model, pt_release_fn free, void *context);

/* PT_ERROR_STATE if it is closed, or was inherited through a fork. */
PT_RUN_INTERNAL pt_status pt_gate_check(const pt_gate *gate);

/* Waits for the call's turn. Leave only after success. */
PT_RUN_INTERNAL pt_status pt_gate_enter(pt_gate *gate, bool is_exclusive, const pt_stop *stop,
                                        pt_turn *out_turn);
/* The last one out of a closed gate frees the runtime's model. */
PT_RUN_INTERNAL void pt_gate_leave(pt_turn *turn);

/* Whether this thread is inside, as a finalizer's call may be. */
PT_RUN_INTERNAL bool pt_gate_has_this_thread(pt_gate *gate);

/* Admits no more, and waits for those inside unless this thread is one of them. An inherited model
 * is never freed, since that could wait for ever on a thread that does not exist. */
PT_RUN_INTERNAL pt_status pt_gate_close(pt_gate *gate, const pt_stop *stop);

#endif
