/* One run of a model, from its caller's memory to its results. run.c has every step. */
#ifndef PYTENSOR_RUN_CALL_H
#define PYTENSOR_RUN_CALL_H

#include "run/binding.h"
#include "run/obstacle.h"

/* What the caller asks of a port. pt_call_begin fills it in from the binding. */
typedef struct pt_request {
  pt_tensor *memory; /* an input's, or what an output was given, which the call holds; or NULL */
  size_t carried_to; /* the input that an output goes to; or PT_NOWHERE */
  bool is_returned;  /* the caller wants the output */
  bool is_passed;    /* the input was given for this run only */
  bool is_hosts;     /* the host has to say what the port points at */
  bool is_raw_bytes; /* the output's memory takes the result's shape, from the host */
} pt_request;

/* Addresses, as [begin, end). */
typedef struct pt_span {
  uintptr_t begin;
  uintptr_t end;
} pt_span;

/* What one attempt makes of it. */
typedef struct pt_call_port {
  bool is_wanted;     /* the output is returned or carried */
  bool is_in_place;   /* the port is an output with its input's memory, or is that input */
  bool is_foreseen;   /* the output's shape has been checked against its memory */
  pt_tensor *shown;   /* the request's memory, or raw bytes that have their shape; borrowed */
  pt_tensor *ordered; /* the same in the port's order; borrowed */
  pt_tensor *lent;    /* what the runtime reads or writes; borrowed, or NULL */
  pt_span span;       /* of `ordered` */

  /* A service sets these. */
  bool is_unread;              /* these outputs do not need the input */
  const pt_obstacle *obstacle; /* why the port's memory cannot be lent */
  const pt_obstacle *kept;     /* why the result cannot be handed out: it may change later */
  const pt_obstacle *inner;    /* why the runtime copies the port by itself */
  int64_t inner_bytes;         /* how much, for an output that is not wanted */
  pt_tensor *result;           /* which the call holds. After the run, what the caller gets */

  /* The call holds these too. */
  pt_tensor *shaped_bytes;
  pt_tensor *transposed;
  pt_tensor *staged;
  pt_tensor *next_state; /* a carried result, as its input will have it */
} pt_call_port;

struct pt_call {
  pt_model *model;
  pt_binding *binding; /* or NULL */
  pt_stop *stop;
  const char *origin;           /* for the ledger; or NULL */
  const char *copies_forbidden; /* by what, such as "copy=False"; or NULL */
  bool has_ops;                 /* the service has more to run than the outputs */
  bool can_be_repeated;         /* nothing has changed that a second attempt would read */
  pt_request *requests;         /* for each place */
  pt_call_port *ports;          /* likewise */
  size_t copy_count;
  pt_port_copy *copies;
  pt_claim claim;
};

/* Makes the binding busy, if there is one, and takes what its ports point at now. The model, the
 * binding and the stop must outlive the call. It wants no output yet. */
PT_RUN_INTERNAL pt_status pt_call_begin(pt_model *model, pt_binding *binding, pt_stop *stop,
                                        pt_call **out_call);

/* Takes `memory` over, which may be NULL, in place of what the binding has. */
PT_RUN_INTERNAL void pt_call_set_memory(pt_call *call, size_t place, pt_tensor *memory);

/* Wants every output of numbers, and of text if the caller can read that. */
PT_RUN_INTERNAL pt_status pt_call_want_usable(pt_call *call, bool reads_text);

/* Decides, invokes and delivers, inside the model's gate. It changes no port. */
PT_RUN_INTERNAL pt_status pt_call_run(pt_call *call);

/* Points the binding's ports at the results of a successful run, all in one step. */
PT_RUN_INTERNAL void pt_call_commit(pt_call *call);

/* Lets go of everything, on any thread. Accepts NULL. */
PT_RUN_INTERNAL void pt_call_end(pt_call *call);

/* For a service's `foresee`: the output will have this shape. */
PT_RUN_INTERNAL pt_status pt_call_expect(pt_call *call, size_t place, int32_t rank,
                                         const int64_t *shape);

#endif
