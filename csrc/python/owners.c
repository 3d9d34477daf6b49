/* The last reference to a borrowed root may go on any thread, with or without the GIL, and even
 * after the interpreter has shut down. Taking the GIL there could deadlock or crash, so a release
 * only queues the owner, and a thread that has the GIL lets go of it. Always going through the
 * queue also unwinds a chain of owners in a loop. */
#include "fast.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/platform.h"

struct owner {
  owner *next;
  PyObject *object;
  PyObject *deleter;
  pt_release_fn foreign_deleter;
  void *foreign_argument;
};

/* Any thread pushes here, with no lock that a fork could strand. */
static _Atomic(owner *) queued;
/* Taken from there and not yet let go. The GIL guards it. */
static owner *due;

static atomic_bool drain_is_scheduled;
static atomic_bool shutting_down;
static atomic_int threads_scheduling;
/* This thread has the GIL and is about to drain, or is draining. */
static PT_THREAD_LOCAL bool will_drain;

static owner *owner_new(owner fields) {
  owner *self = malloc(sizeof *self);
  if (!self) {
    PyErr_NoMemory();
    return NULL;
  }
  *self = fields;
  Py_XINCREF(self->object);
  Py_XINCREF(self->deleter);
  return self;
}

owner *owner_of_object(PyObject *object, PyObject *deleter) {
  return owner_new((owner){.object = object, .deleter = deleter});
}

owner *owner_of_foreign(pt_release_fn deleter, void *argument) {
  return owner_new((owner){.foreign_deleter = deleter, .foreign_argument = argument});
}

void owner_abandon(owner *unused) {
  Py_XDECREF(unused->deleter);
  Py_XDECREF(unused->object);
  free(unused);
}

static void let_go(owner *self) {
  if (self->foreign_deleter) self->foreign_deleter(self->foreign_argument);
  if (self->deleter) {
    PyObject *result = PyObject_CallNoArgs(self->deleter);
    if (!result) PyErr_WriteUnraisable(self->deleter);
    Py_XDECREF(result);
  }
  owner_abandon(self);
}

void owners_drain(void) {
  if ((!due && !atomic_load(&queued)) || will_drain) return;
  PyObject *type;
  PyObject *value;
  PyObject *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  will_drain = true;
  for (;;) {
    if (!due) due = atomic_exchange(&queued, NULL);
    owner *first = due;
    if (!first) break;
    due = first->next;
    let_go(first);
  }
  will_drain = false;
  PyErr_Restore(type, value, traceback);
}

void release_and_drain(pt_release_fn release, void *argument) {
  const bool outer = will_drain;
  will_drain = true;
  release(argument);
  will_drain = outer;
  owners_drain();
}

static int scheduled_drain(void *Py_UNUSED(unused)) {
  atomic_store(&drain_is_scheduled, false);
  owners_drain();
  return 0;
}

void owner_release(void *context) {
  owner *self = context;
  self->next = atomic_load(&queued);
  while (!atomic_compare_exchange_weak(&queued, &self->next, self)) continue;
  if (will_drain) return;
  atomic_fetch_add(&threads_scheduling, 1);
  if (!atomic_load(&shutting_down) && !atomic_exchange(&drain_is_scheduled, true) &&
      Py_AddPendingCall(scheduled_drain, NULL) < 0)
    atomic_store(&drain_is_scheduled, false);
  atomic_fetch_sub(&threads_scheduling, 1);
}

static PyObject *drain(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  owners_drain();
  Py_RETURN_NONE;
}

static PyObject *shut_down(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  atomic_store(&shutting_down, true);
  /* Whoever missed the flag is a few instructions from done, and needs no GIL for them. */
  while (atomic_load(&threads_scheduling) > 0) continue;
  owners_drain();
  Py_RETURN_NONE;
}

static PyObject *after_fork(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  atomic_store(&threads_scheduling, 0);
  atomic_store(&drain_is_scheduled, false);
  Py_RETURN_NONE;
}

static PyObject *hold(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (!expect_arguments(count, 2)) return NULL;
  owner *self = owner_of_object(args[0], args[1] == Py_None ? NULL : args[1]);
  if (!self) return NULL;
  PyObject *context = PyLong_FromVoidPtr(self);
  if (!context) owner_abandon(self);
  return context;
}

static PyObject *abandon(PyObject *Py_UNUSED(module), PyObject *context) {
  owner *self = PyLong_AsVoidPtr(context);
  if (self) owner_abandon(self);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *held_by(PyObject *Py_UNUSED(module), PyObject *handle) {
  const pt_tensor *tensor = handle_tensor(handle);
  if (!tensor) return NULL;
  const pt_buffer *root = pt_tensor_buffer(tensor);
  const owner *self = root ? pt_buffer_release_context(root, owner_release) : NULL;
  return Py_NewRef(self && self->object ? self->object : Py_None);
}

bool owners_init(PyObject *module) {
  static PyMethodDef functions[] = {
      {"drain", drain, METH_NOARGS, NULL},
      {"shut_down", shut_down, METH_NOARGS, NULL},
      {"after_fork", after_fork, METH_NOARGS, NULL},
      {"hold", FASTCALL(hold), NULL},
      {"abandon", abandon, METH_O, NULL},
      {"held_by", held_by, METH_O, NULL},
      {0},
  };
  PyObject *address = PyLong_FromVoidPtr((void *)owner_release);
  const bool added = PyModule_AddObjectRef(module, "RELEASE_HELD", address) == 0;
  Py_XDECREF(address);
  return added && PyModule_AddFunctions(module, functions) == 0;
}
