/* A Stop is one call's place in a gate's queue, and what tells its runtime to give up. */
#ifndef PYTENSOR_PYTHON_STOP_H
#define PYTENSOR_PYTHON_STOP_H

#include <stdatomic.h>

#include "fast.h"
#include "services/native_run.h"

#define NO_DEADLINE INT64_MAX

typedef struct stop {
  PyObject_HEAD
  run_stop interface;
  PyObject *name;    /* the model's */
  PyObject *program; /* as it was when the call arrived; NULL once the call is over */
  double timeout_seconds;
  int64_t deadline_ns;
  atomic_bool is_cancelled;

  /* The watch, which the lock in stop.c guards. */
  void (*tell)(void *context);
  void *tell_context;
  struct stop *next_timed;

  /* The queue, which the GIL guards. */
  struct stop *next;
  const PyObject *caller; /* only compared; or NULL */
  unsigned long thread;
  bool is_exclusive;
  PyThread_type_lock wake; /* while it waits, and has not been woken */
} stop;

int64_t clock_now_ns(void);

/* `timeout` is None or seconds from now. */
stop *stop_new(PyObject *name, PyObject *program, PyObject *timeout);
/* NULL, with a TypeError, for anything else. */
stop *stop_from_python(PyObject *object);
void stop_cancel(stop *self);
/* False, with CancelledError or DeadlineError set, if the stop is due. */
bool stop_check(stop *self);

#endif
