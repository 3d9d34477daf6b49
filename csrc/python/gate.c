/* Every use of a loaded program passes through its Gate, which enters, calls and leaves with no
 * bytecode in between. So no exception can leave a call half registered.
 *
 * The calls in progress form a queue in order of arrival, which the GIL guards. A call starts when
 * it conflicts with none before it, and two conflict if either is exclusive. */
#include <stddef.h>

#include "stop.h"

#include <structmember.h>

enum { MOST_ARGUMENTS = 4, SIGNAL_POLL_US = 50000 };

typedef struct gate {
  PyObject_HEAD
  PyObject *name;
  PyObject *program;    /* None once it is closed */
  PyObject *no_timeout; /* the message that refuses one, or None */
  PyObject *endings;    /* a tuple of callables that free the program; NULL once they have run */
  bool is_concurrent;
  bool was_inherited;
  stop *first;
} gate;

static PyObject *raise_closed(const gate *self) {
  return raise_message(PT_ERROR_STATE, "the Computation of %R %s", self->name,
                       self->was_inherited
                           ? "was inherited through fork: load it again in this process"
                           : "has been reset");
}

/* A call from inside another, as a finalizer's may be, takes the place of the outer one. */
static bool may_start(const gate *self, const stop *call) {
  for (const stop *earlier = self->first; earlier->thread != call->thread;
       earlier = earlier->next) {
    if (earlier->is_exclusive || call->is_exclusive) return false;
  }
  return true;
}

static bool has_this_thread(const gate *self) {
  for (const stop *call = self->first; call; call = call->next) {
    if (call->thread == PyThread_get_thread_ident()) return true;
  }
  return false;
}

static void wake(stop *call) {
  if (call->wake) PyThread_release_lock(call->wake);
  call->wake = NULL;
}

static bool sleep_once(stop *call) {
  PyThread_type_lock lock = PyThread_allocate_lock();
  if (!lock) return PyErr_NoMemory() != NULL;
  (void)PyThread_acquire_lock(lock, NOWAIT_LOCK);
  int64_t wait_us = ((call->deadline_ns - clock_now_ns()) / 1000) + 1;
  if (wait_us > SIGNAL_POLL_US) wait_us = SIGNAL_POLL_US;
  call->wake = lock;
  PyThreadState *state = PyEval_SaveThread();
  (void)PyThread_acquire_lock_timed(lock, wait_us > 0 ? wait_us : 0, 1);
  PyEval_RestoreThread(state);
  call->wake = NULL;
  PyThread_free_lock(lock);
  return PyErr_CheckSignals() == 0;
}

static bool wait_for_turn(const gate *self, stop *call) {
  while (stop_check(call)) {
    if (may_start(self, call)) return true;
    if (!sleep_once(call)) break;
  }
  return false;
}

static bool enter(gate *self, stop *call) {
  stop **link = &self->first;
  for (; *link; link = &(*link)->next) {
    if (call->caller && (*link)->caller == call->caller) {
      raise_message(PT_ERROR_STATE, "this binding is running already: give each thread its own");
      return false;
    }
  }
  *link = call;
  return true;
}

/* Each ending runs once, whatever the others raise. The first exception is the one that is kept. */
static void free_program(gate *self) {
  PyObject *endings = self->endings;
  self->endings = NULL;
  if (!endings) return;
  PyObject *type;
  PyObject *value;
  PyObject *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  for (Py_ssize_t i = 0; i < PyTuple_Size(endings); i++) {
    PyObject *ending = PyTuple_GetItem(endings, i);
    PyObject *result = PyObject_CallNoArgs(ending);
    if (!result && type) PyErr_WriteUnraisable(ending);
    if (!result && !type) PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(result);
  }
  Py_DECREF(endings);
  PyErr_Restore(type, value, traceback);
}

/* Takes the call and its result over. The last one out of a closed gate frees the program. */
static PyObject *leave(gate *self, stop *call, PyObject *result) {
  stop **link = &self->first;
  while (*link != call) link = &(*link)->next;
  *link = call->next;
  for (stop *later = *link; later; later = later->next) {
    if (later->wake && may_start(self, later)) wake(later);
  }
  Py_CLEAR(call->program);
  Py_DECREF(call);
  if (self->program != Py_None || self->first) return result;
  free_program(self);
  if (PyErr_Occurred()) Py_CLEAR(result);
  return result;
}

typedef enum turn { AT_ONCE, SHARED, EXCLUSIVE } turn;

static PyObject *pass_through(gate *self, turn kind, PyObject *function, PyObject *caller,
                              PyObject *timeout, PyObject *const *args, Py_ssize_t count) {
  if (self->program == Py_None) return raise_closed(self);
  if (timeout != Py_None && self->no_timeout != Py_None)
    return raise_message(PT_ERROR_ARGUMENT, "%S", self->no_timeout);
  stop *call = stop_new(self->name, self->program, timeout);
  if (!call) return NULL;
  call->caller = caller == Py_None ? NULL : caller;
  call->is_exclusive = kind == EXCLUSIVE;
  /* Reading the timeout may have run Python code, and let another thread close the gate. */
  if (self->program == Py_None) raise_closed(self);
  if (self->program == Py_None || !enter(self, call)) {
    Py_DECREF(call);
    return NULL;
  }
  PyObject *given[MOST_ARGUMENTS] = {NULL};
  for (Py_ssize_t i = 0; i < count; i++) given[i] = args[i];
  PyObject *result = NULL;
  if (kind == AT_ONCE || wait_for_turn(self, call))
    result =
        PyObject_CallFunctionObjArgs(function, call, given[0], given[1], given[2], given[3], NULL);
  return leave(self, call, result);
}

static PyObject *gate_run(PyObject *object, PyObject *const *args, Py_ssize_t count) {
  gate *self = (gate *)object;
  if ((count < 3 || count > 3 + MOST_ARGUMENTS) && !expect_arguments(count, 3)) return NULL;
  return pass_through(self, self->is_concurrent ? SHARED : EXCLUSIVE, args[0], args[1], args[2],
                      args + 3, count - 3);
}

static PyObject *gate_run_alone(PyObject *object, PyObject *function) {
  gate *self = (gate *)object;
  if (has_this_thread(self))
    return raise_message(PT_ERROR_STATE, "this thread is inside a run of %R", self->name);
  return pass_through(self, EXCLUSIVE, function, Py_None, Py_None, NULL, 0);
}

static PyObject *gate_visit(PyObject *self, PyObject *const *args, Py_ssize_t count) {
  if ((count < 2 || count > 2 + MOST_ARGUMENTS) && !expect_arguments(count, 2)) return NULL;
  return pass_through((gate *)self, AT_ONCE, args[0], args[1], Py_None, args + 2, count - 2);
}

static PyObject *gate_cancel(PyObject *self, PyObject *caller) {
  for (stop *call = ((gate *)self)->first; call; call = call->next) {
    if (call->caller != caller) continue;
    stop_cancel(call);
    wake(call);
  }
  Py_RETURN_NONE;
}

static PyObject *gate_require(PyObject *object, PyObject *Py_UNUSED(unused)) {
  const gate *self = (gate *)object;
  return self->program == Py_None ? raise_closed(self) : Py_NewRef(self->program);
}

static void shut(gate *self) {
  PyObject *program = self->program;
  self->program = Py_NewRef(Py_None);
  Py_DECREF(program);
}

static PyObject *gate_close(PyObject *object, PyObject *Py_UNUSED(unused)) {
  gate *self = (gate *)object;
  shut(self);
  if (has_this_thread(self)) Py_RETURN_NONE;
  stop *call = stop_new(self->name, Py_None, Py_None);
  if (!call) return NULL;
  call->is_exclusive = true;
  (void)enter(self, call);
  return leave(self, call, wait_for_turn(self, call) ? Py_NewRef(Py_None) : NULL);
}

static PyObject *gate_inherit(PyObject *object, PyObject *is_fork_safe) {
  gate *self = (gate *)object;
  const bool was_busy = self->first != NULL;
  for (stop **link = &self->first; *link;) {
    if ((*link)->thread == PyThread_get_thread_ident()) {
      link = &(*link)->next;
    } else {
      *link = (*link)->next;
    }
  }
  if (self->endings && (was_busy || is_fork_safe != Py_True)) {
    /* Leaked on purpose: freeing it could wait for ever on a thread that does not exist. */
    self->endings = NULL;
    self->was_inherited = self->program != Py_None;
    self->program = Py_NewRef(Py_None);
  }
  Py_RETURN_NONE;
}

static PyObject *gate_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  PyObject *name;
  PyObject *program;
  int is_concurrent;
  PyObject *no_timeout;
  PyObject *endings;
  if (!PyArg_ParseTuple(args, "UOpOO!", &name, &program, &is_concurrent, &no_timeout, &PyTuple_Type,
                        &endings))
    return NULL;
  gate *self = (gate *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->name = Py_NewRef(name);
  self->program = Py_NewRef(program);
  self->is_concurrent = is_concurrent;
  self->no_timeout = Py_NewRef(no_timeout);
  self->endings = Py_NewRef(endings);
  return (PyObject *)self;
}

static void gate_dealloc(PyObject *object) {
  gate *self = (gate *)object;
  PyObject *type;
  PyObject *value;
  PyObject *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  /* While the interpreter shuts down, the runtime may be half gone itself: leave it all alone. */
  if (Py_IsInitialized()) {
    shut(self);
    free_program(self);
    if (PyErr_Occurred()) PyErr_WriteUnraisable(self->name);
    Py_DECREF(self->program);
  }
  PyErr_Restore(type, value, traceback);
  Py_DECREF(self->name);
  Py_DECREF(self->no_timeout);
  free_instance(object);
}

/* `with lock: function(*arguments)`, for a lock that is written in C. */
static PyObject *call_holding(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *lock = PyTuple_GetItem(args, 0);
  PyObject *function = lock ? PyTuple_GetItem(args, 1) : NULL;
  PyObject *arguments = function ? PyTuple_GetSlice(args, 2, PY_SSIZE_T_MAX) : NULL;
  PyObject *acquired = arguments ? PyObject_CallMethod(lock, "acquire", NULL) : NULL;
  PyObject *result = acquired ? PyObject_CallObject(function, arguments) : NULL;
  if (acquired) {
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *released = PyObject_CallMethod(lock, "release", NULL);
    if (!released) PyErr_WriteUnraisable(lock);
    Py_XDECREF(released);
    PyErr_Restore(type, value, traceback);
  }
  Py_XDECREF(acquired);
  Py_XDECREF(arguments);
  return result;
}

bool gate_init(PyObject *module) {
  static PyMemberDef members[] = {{"program", T_OBJECT_EX, offsetof(gate, program), READONLY, NULL},
                                  {0}};
  static PyMethodDef methods[] = {
      {"run", FASTCALL(gate_run), NULL},
      {"run_alone", gate_run_alone, METH_O, NULL},
      {"visit", FASTCALL(gate_visit), NULL},
      {"cancel", gate_cancel, METH_O, NULL},
      {"require", gate_require, METH_NOARGS, NULL},
      {"close", gate_close, METH_NOARGS, NULL},
      {"inherit", gate_inherit, METH_O, NULL},
      {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)gate_new},
      {Py_tp_dealloc, (void *)gate_dealloc},
      {Py_tp_members, members},
      {Py_tp_methods, methods},
      {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Gate",
      .basicsize = sizeof(gate),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  static PyMethodDef functions[] = {{"call_holding", call_holding, METH_VARARGS, NULL}, {0}};
  return add_type(module, &spec) && PyModule_AddFunctions(module, functions) == 0;
}
