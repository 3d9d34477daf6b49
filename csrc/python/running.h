/* Python's side of csrc/run. It turns objects into tensors and back, and has none of a run's rules.
 */
#ifndef PYTENSOR_PYTHON_RUNNING_H
#define PYTENSOR_PYTHON_RUNNING_H

#include "fast.h"
#include "run/call.h"

/* contracts.c */

/* Retains the contract. */
PyObject *contract_to_python(pt_contract *contract);
/* Borrowed; NULL, with a TypeError, for anything else. */
pt_contract *contract_from_python(PyObject *object);

/* cells.c: a pt_slot. It takes the slot over, even if it fails. */
PyObject *cell_adopt(pt_slot *slot);

/* models.c */

typedef struct model_object {
  PyObject_HEAD
  pt_model *model;
  PyObject *name;
  PyObject *infos;        /* a tuple, by place */
  PyObject *input_places; /* dicts, by name */
  PyObject *output_places;
  PyObject *no_timeout; /* the message that refuses one, or None */
  PyObject *no_cancel;  /* likewise */
  /* These go when the model is freed. */
  PyObject *program;
  PyObject *runners; /* a Python service's, by the outputs and ops that each was made for */
  PyObject *endings; /* a tuple of callables that free the program */
  bool is_in_python; /* the service is, so it runs with the GIL */
} model_object;

/* An input's or an output's place, or else UnknownNameError. */
bool find_place(const model_object *model, pt_side side, PyObject *name, size_t *out_place);
/* The same object, or NULL with a TypeError. */
model_object *model_from_python(PyObject *object);

/* bindings.c: borrowed; NULL, with a TypeError, for anything else. */
pt_binding *binding_from_python(PyObject *object);

/* tokens.c: likewise. */
pt_cancel_token *token_from_python(PyObject *object);

/* calls.c: one use of a model, which is also what its service is given to watch. */

typedef struct call_object {
  PyObject_HEAD
  model_object *model;
  pt_stop stop;
  PyThreadState *without_gil; /* while this thread has given it up */
  bool sleeps_with_gil;       /* it had the GIL before its present sleep */
  /* What a hook raised, and the status that stood for it. */
  PyObject *failure;
  pt_status failure_status;

  pt_call *call; /* NULL for a use that is no run, and once it is over */
  PyObject *binding;
  PyObject *origin;
  PyObject *wanted; /* a tuple of names, or NULL for all */
  PyObject *ops;
  PyObject *destinations; /* by place, for the outputs that only Python can follow; or NULL */
  PyObject *runner;
  bool is_running;
  bool has_succeeded;
  bool is_abandoned;
} call_object;

call_object *call_new(model_object *model, int64_t timeout_ns, pt_cancel_token *token);
call_object *call_from_python(PyObject *object);
PyObject *call_begin(PyObject *object, PyObject *const *args, Py_ssize_t count);
PyObject *call_run(PyObject *model, PyObject *const *args, Py_ssize_t count);

/* host.c: what C calls back during a call. */

/* The Python functions and objects that `configure_runs` gives. */
typedef struct run_helpers {
  PyObject *forbidders; /* a set, which is not empty inside memory.no_copies() */
  PyObject *observers;  /* a list */
  PyObject *observe;
  PyObject *memory_for;
  PyObject *unpack_text;
  PyObject *copy;
  PyObject *wait_for_device;
} run_helpers;
extern run_helpers helpers;
extern const pt_host python_host;

/* Keeps the exception that is set, for `raise_failure`, and returns a status that stands for it. */
pt_status keep_failure(call_object *self);
/* Raises what a failed status stands for. */
PyObject *raise_failure(call_object *self, pt_status status);

/* service.c: the table through which a service that is written in Python enters a run. */
extern const pt_service python_service;

#endif
