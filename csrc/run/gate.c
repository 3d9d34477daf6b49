#include "run/gate.h"

#include "base/platform.h"
#include "run/lock.h"
#include "run/words.h"

static const void *this_thread(void) {
  static PT_THREAD_LOCAL char marker;
  return &marker;
}

void pt_gate_init(pt_gate *gate, const char *model, pt_release_fn free, void *context) {
  gate->model = model;
  gate->free = free;
  gate->free_context = context;
  atomic_init(&gate->is_closed, false);
  gate->first = NULL;
  pt_run_lock();
  gate->fork_count = pt_fork_count();
  pt_run_unlock();
}

static bool was_inherited(const pt_gate *gate) {
  return gate->fork_count != pt_fork_count();
}

pt_status pt_gate_check(const pt_gate *gate) {
  const bool is_closed = atomic_load(&((pt_gate *)gate)->is_closed);
  if (!is_closed && !was_inherited(gate)) return PT_OK;
  return PT_FAIL(PT_ERROR_STATE, "the Computation of %s %s", pt_quoted(gate->model).text,
                 is_closed ? "has been reset"
                           : "was inherited through fork: load it again in this process");
}

/* A call from inside another takes the place of the outer one. */
static bool try_to_start(void *context) {
  pt_turn *turn = context;
  if (!turn->is_queued) {
    pt_turn **link = &turn->gate->first;
    while (*link) link = &(*link)->next;
    *link = turn;
    turn->is_queued = true;
  }
  for (const pt_turn *earlier = turn->gate->first; earlier->thread != turn->thread;
       earlier = earlier->next) {
    if (earlier->is_exclusive || turn->is_exclusive) return false;
  }
  return true;
}

/* The gate may close between a caller's check and its place in the queue. */
static bool try_to_enter(void *context) {
  const pt_turn *turn = context;
  return (!turn->is_queued && atomic_load(&turn->gate->is_closed)) || try_to_start(context);
}

pt_status pt_gate_enter(pt_gate *gate, bool is_exclusive, const pt_stop *stop, pt_turn *out_turn) {
  PT_TRY(pt_gate_check(gate));
  *out_turn = (pt_turn){.gate = gate, .thread = this_thread(), .is_exclusive = is_exclusive};
  const pt_status status = pt_stop_wait(stop, try_to_enter, out_turn);
  if (status == PT_OK) return out_turn->is_queued ? PT_OK : pt_gate_check(gate);
  pt_gate_leave(out_turn);
  return status;
}

void pt_gate_leave(pt_turn *turn) {
  pt_gate *gate = turn->gate;
  if (!turn->is_queued || was_inherited(gate)) return;
  pt_run_lock();
  pt_turn **link = &gate->first;
  while (*link != turn) link = &(*link)->next;
  /* The last one frees the model while it is still in the queue, so that a reset waits for that. */
  const bool is_last = atomic_load(&gate->is_closed) && gate->first == turn && !turn->next;
  const pt_release_fn free = is_last ? gate->free : NULL;
  if (free) {
    gate->free = NULL;
    pt_run_unlock();
    free(gate->free_context);
    pt_run_lock();
  }
  *link = turn->next;
  if (turn->next) pt_run_announce();
  pt_run_unlock();
}

bool pt_gate_has_this_thread(pt_gate *gate) {
  if (was_inherited(gate)) return false;
  pt_run_lock();
  const pt_turn *turn = gate->first;
  while (turn && turn->thread != this_thread()) turn = turn->next;
  pt_run_unlock();
  return turn != NULL;
}

pt_status pt_gate_close(pt_gate *gate, const pt_stop *stop) {
  atomic_store(&gate->is_closed, true);
  if (was_inherited(gate) || pt_gate_has_this_thread(gate)) return PT_OK;
  pt_turn turn = {.gate = gate, .thread = this_thread(), .is_exclusive = true};
  const pt_status status = pt_stop_wait(stop, try_to_start, &turn);
  pt_gate_leave(&turn);
  return status;
}
