/* Sums a recorder's events for the profiler. One run of a model makes hundreds, and reading each in
 * Python would take as long as the run. */
#include "fast.h"

#include <string.h>

static bool is_same_text(const char *a, const char *b) {
  return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_same_change(const pt_event *first, const pt_event *event, int64_t longest_ns) {
  return (first->kind == PT_EVENT_COPY) == (event->kind == PT_EVENT_COPY) &&
         event->time_ns - first->time_ns <= longest_ns &&
         is_same_text(first->origin, event->origin) && is_same_text(first->name, event->name);
}

static PyObject *text_or_none(const char *text) {
  if (!text) return Py_NewRef(Py_None);
  return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

/* The fields of pytensor.memory.events.Change, after the address of the next event. */
static PyObject *sum_events(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *address;
  long long since_mark;
  long long longest_ns;
  if (!PyArg_ParseTuple(args, "OLL", &address, &since_mark, &longest_ns)) return NULL;
  const pt_event *first = PyLong_AsVoidPtr(address);
  if (!first) return PyErr_Occurred() ? NULL : PyErr_Format(PyExc_ValueError, "there is no event");
  long long made = 0;
  long long freed = 0;
  long long freed_before_last = 0;
  long long net_bytes = 0;
  long long peak_bytes = 0;
  const pt_event *event = first;
  for (; event && is_same_change(first, event, longest_ns); event = event->next) {
    if (event->kind != PT_EVENT_COPY && event->allocation_id <= since_mark) continue;
    if (event->kind == PT_EVENT_FREE) {
      freed++;
    } else if (event->kind != PT_EVENT_RECOUNT) {
      made++;
      freed_before_last = freed;
    }
    net_bytes += event->kind == PT_EVENT_FREE ? -event->size_bytes : event->size_bytes;
    if (net_bytes > peak_bytes) peak_bytes = net_bytes;
  }
  return Py_BuildValue("NLNNLLLLLO", PyLong_FromVoidPtr((void *)event), (long long)first->time_ns,
                       text_or_none(first->origin), text_or_none(first->name), made, freed,
                       freed_before_last, net_bytes, peak_bytes,
                       first->kind == PT_EVENT_COPY ? Py_True : Py_False);
}

bool changes_init(PyObject *module) {
  static PyMethodDef functions[] = {{"sum_events", sum_events, METH_VARARGS, NULL}, {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
