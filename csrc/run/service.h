/* What a runtime implements. A service only talks to its runtime: the checks, the staging, the
 * count of copies, carrying, locking and lifetimes are the work of run.c, done once for all of
 * them. */
#ifndef PYTENSOR_RUN_SERVICE_H
#define PYTENSOR_RUN_SERVICE_H

#include "run/internal.h"

typedef struct pt_call pt_call;

/* Each takes the service's own model, and a call whose ports (call.h) it reads and fills in. */
typedef struct pt_service {
  /* Sees which outputs are wanted. It may refuse, and mark inputs as unread or with an obstacle. It
   * may be NULL. */
  pt_status (*choose)(void *program, pt_call *call);
  /* Sees the inputs' shapes, and which outputs have memory given. It may call pt_call_expect for
   * the shapes that it knows, and set the outputs' obstacles. */
  pt_status (*foresee)(void *program, pt_call *call);
  /* Runs, and returns when the runtime has finished with what was lent. It sets the result of each
   * wanted output that it has not written in lent memory: dense, and valid after the model is
   * freed. A run that is PT_ERROR_OUT_OF_MEMORY must have left the runtime's state as it was. */
  pt_status (*invoke)(void *program, pt_call *call);
} pt_service;

/* What a run has to know of a loaded model's runtime. */
typedef struct pt_traits {
  int64_t alignment_bytes; /* of memory that is lent; at most PT_ALIGNMENT_BYTES */
  int64_t overread_bytes;  /* how far past an input's end it may read; at most PT_SPARE_BYTES */
  pt_device device;        /* where else than on the host lent memory may be */
  bool takes_turns;        /* one run at a time */
  bool may_be_stateful;    /* a run that has succeeded cannot be made again */
  /* An output may be declared with the sizes of the example that it was exported with. */
  bool may_declare_traced_shapes;
  const char *shape_hint; /* a sentence for the error about an input's fixed dimension; or NULL */
} pt_traits;

#endif
