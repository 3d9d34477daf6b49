/* A runtime either polls its Stop or has to be told. For the second kind one thread sleeps until
 * the earliest deadline. A run wakes it only if its own deadline is sooner, so in a loop a timeout
 * that does not fire costs no system call. */
#include "stop.h"

#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <structmember.h>
#include <time.h>

static const int64_t SECOND_NS = 1000000000;
static const double LONGEST_TIMEOUT_SECONDS = 1e9;

static PyTypeObject *stop_type;

static struct {
  pthread_mutex_t lock;
  pthread_cond_t sooner;
  stop *timed; /* those being watched that have a deadline still to come */
  bool has_thread;
  int64_t wake_ns; /* when the thread will next look */
} timer;

int64_t clock_now_ns(void) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * SECOND_NS) + now.tv_nsec;
}

static void lock(void) {
  (void)pthread_mutex_lock(&timer.lock);
}

static void unlock(void) {
  (void)pthread_mutex_unlock(&timer.lock);
}

static void sleep_until(int64_t wake_ns) {
  timer.wake_ns = wake_ns;
#ifdef __APPLE__
  const int64_t left_ns = wake_ns - clock_now_ns();
  const struct timespec left = {left_ns / SECOND_NS, left_ns % SECOND_NS};
  if (left_ns > 0) (void)pthread_cond_timedwait_relative_np(&timer.sooner, &timer.lock, &left);
#else
  const struct timespec until = {(time_t)(wake_ns / SECOND_NS), (long)(wake_ns % SECOND_NS)};
  (void)pthread_cond_timedwait(&timer.sooner, &timer.lock, &until);
#endif
}

/* Returns the earliest deadline that is left. */
static int64_t tell_the_late(int64_t now_ns) {
  int64_t earliest_ns = NO_DEADLINE;
  for (stop **link = &timer.timed; *link;) {
    stop *each = *link;
    if (each->deadline_ns <= now_ns) {
      each->tell(each->tell_context);
      *link = each->next_timed;
    } else {
      if (each->deadline_ns < earliest_ns) earliest_ns = each->deadline_ns;
      link = &each->next_timed;
    }
  }
  return earliest_ns;
}

/* It ends when it has found nothing to do twice, a second apart. */
static void *keep_time(void *Py_UNUSED(unused)) {
  lock();
  for (int idle = 0; idle < 2;) {
    const int64_t now_ns = clock_now_ns();
    const int64_t earliest_ns = tell_the_late(now_ns);
    idle = earliest_ns == NO_DEADLINE ? idle + 1 : 0;
    if (idle < 2) sleep_until(idle ? now_ns + SECOND_NS : earliest_ns);
  }
  timer.has_thread = false;
  unlock();
  return NULL;
}

/* Signals are for Python's threads, so this one starts with all of them blocked. If it cannot
 * start, a late run still fails, but only when it ends. */
static void start_timer(void) {
  sigset_t all;
  sigset_t before;
  pthread_t thread;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before);
  timer.has_thread = pthread_create(&thread, NULL, keep_time, NULL) == 0;
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (timer.has_thread) (void)pthread_detach(thread);
  timer.wake_ns = 0;
}

static void add_timed(stop *self) {
  self->next_timed = timer.timed;
  timer.timed = self;
  if (!timer.has_thread) {
    start_timer();
  } else if (self->deadline_ns < timer.wake_ns) {
    timer.wake_ns = self->deadline_ns;
    (void)pthread_cond_signal(&timer.sooner);
  }
}

static void remove_timed(const stop *self) {
  stop **link = &timer.timed;
  while (*link && *link != self) link = &(*link)->next_timed;
  if (*link) *link = self->next_timed;
}

static stop *stop_of(void *interface) {
  return (stop *)((char *)interface - offsetof(stop, interface));
}

static bool is_late(const stop *self) {
  return self->deadline_ns != NO_DEADLINE && clock_now_ns() >= self->deadline_ns;
}

static bool is_due(void *interface) {
  stop *self = stop_of(interface);
  return atomic_load(&self->is_cancelled) || is_late(self);
}

static void watch(void *interface, void (*tell)(void *context), void *context) {
  stop *self = stop_of(interface);
  const bool is_timed = self->deadline_ns != NO_DEADLINE;
  if (!is_timed && !self->caller) return; /* nothing can stop it */
  lock();
  if (is_timed && self->tell) remove_timed(self);
  self->tell = tell;
  self->tell_context = context;
  if (tell && atomic_load(&self->is_cancelled)) tell(context);
  if (tell && is_timed) add_timed(self);
  unlock();
}

void stop_cancel(stop *self) {
  lock();
  atomic_store(&self->is_cancelled, true);
  if (self->tell) self->tell(self->tell_context);
  unlock();
}

bool stop_check(stop *self) {
  if (atomic_load(&self->is_cancelled)) {
    raise_named("CancelledError", "the run of %R was cancelled", self->name);
    return false;
  }
  if (!is_late(self)) return true;
  char seconds[32];
  (void)PyOS_snprintf(seconds, sizeof seconds, "%g", self->timeout_seconds);
  raise_named("DeadlineError", "the run of %R did not end within its timeout of %s s", self->name,
              seconds);
  return false;
}

static bool read_timeout(PyObject *timeout, double *out_seconds) {
  *out_seconds = PyFloat_AsDouble(timeout);
  if (PyBool_Check(timeout) || (*out_seconds == -1 && PyErr_Occurred())) {
    PyErr_Clear();
    PyErr_Format(PyExc_TypeError, "'timeout' must be a number of seconds or None, got %.200R",
                 timeout);
    return false;
  }
  if (*out_seconds >= 0) return true;
  raise_message(PT_ERROR_ARGUMENT, "'timeout' must be 0 or more seconds, got %R", timeout);
  return false;
}

stop *stop_new(PyObject *name, PyObject *program, PyObject *timeout) {
  double seconds = LONGEST_TIMEOUT_SECONDS;
  if (timeout != Py_None && !read_timeout(timeout, &seconds)) return NULL;
  stop *self = PyObject_New(stop, stop_type);
  if (!self) return NULL;
  self->interface = (run_stop){is_due, watch};
  self->name = Py_NewRef(name);
  self->program = Py_NewRef(program);
  self->timeout_seconds = seconds;
  self->deadline_ns = seconds < LONGEST_TIMEOUT_SECONDS
                          ? clock_now_ns() + (int64_t)(seconds * (double)SECOND_NS)
                          : NO_DEADLINE;
  atomic_init(&self->is_cancelled, false);
  self->tell = NULL;
  self->next = NULL;
  self->caller = NULL;
  self->thread = PyThread_get_thread_ident();
  self->is_exclusive = false;
  self->wake = NULL;
  return self;
}

stop *stop_from_python(PyObject *object) {
  if (Py_TYPE(object) == stop_type) return (stop *)object;
  PyErr_Format(PyExc_TypeError, "expected a Stop, got %R", (PyObject *)Py_TYPE(object));
  return NULL;
}

static void stop_dealloc(PyObject *object) {
  stop *self = (stop *)object;
  Py_DECREF(self->name);
  Py_XDECREF(self->program);
  PyObject_Free(object);
  Py_DECREF(stop_type);
}

static PyObject *check(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return stop_check((stop *)self) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *get_remaining(PyObject *self, void *Py_UNUSED(closure)) {
  const int64_t deadline_ns = ((stop *)self)->deadline_ns;
  if (deadline_ns == NO_DEADLINE) Py_RETURN_NONE;
  const int64_t left_ns = deadline_ns - clock_now_ns();
  return PyFloat_FromDouble(left_ns > 0 ? (double)left_ns / (double)SECOND_NS : 0);
}

/* Also for the child of a fork, which has neither the thread nor the runs that it was watching. */
static void reset_timer(void) {
  pthread_condattr_t attributes;
  (void)pthread_condattr_init(&attributes);
#ifndef __APPLE__
  (void)pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
#endif
  (void)pthread_cond_init(&timer.sooner, &attributes);
  (void)pthread_condattr_destroy(&attributes);
  (void)pthread_mutex_init(&timer.lock, NULL);
  timer.timed = NULL;
  timer.has_thread = false;
}

bool stop_init(PyObject *module) {
  static PyGetSetDef fields[] = {
      {.name = "remaining", .get = get_remaining},
      {0},
  };
  static PyMemberDef members[] = {{"program", T_OBJECT_EX, offsetof(stop, program), READONLY, NULL},
                                  {0}};
  static PyMethodDef methods[] = {{"check", check, METH_NOARGS, NULL}, {0}};
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, (void *)stop_dealloc},
      {Py_tp_getset, fields},
      {Py_tp_members, members},
      {Py_tp_methods, methods},
      {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Stop",
      .basicsize = sizeof(stop),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  reset_timer();
  (void)pthread_atfork(NULL, NULL, reset_timer);
  stop_type = add_type(module, &spec);
  return stop_type != NULL;
}
