#include "fast.h"

/* `with lock: function(*arguments)`, for a lock that is written in C. */
static PyObject *call_with_lock(PyObject *args, bool waits) {
  PyObject *lock = PyTuple_GetItem(args, 0);
  PyObject *function = lock ? PyTuple_GetItem(args, 1) : NULL;
  PyObject *arguments = function ? PyTuple_GetSlice(args, 2, PY_SSIZE_T_MAX) : NULL;
  PyObject *acquired = arguments ? PyObject_CallMethod(lock, "acquire", "i", waits) : NULL;
  PyObject *result = acquired == Py_False ? Py_NewRef(Py_None) : NULL;
  if (acquired && !result) {
    result = PyObject_CallObject(function, arguments);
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

static PyObject *call_holding(PyObject *Py_UNUSED(module), PyObject *args) {
  return call_with_lock(args, true);
}

static PyObject *call_if_free(PyObject *Py_UNUSED(module), PyObject *args) {
  return call_with_lock(args, false);
}

bool locks_init(PyObject *module) {
  static PyMethodDef functions[] = {{"call_holding", call_holding, METH_VARARGS, NULL},
                                    {"call_if_free", call_if_free, METH_VARARGS, NULL},
                                    {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
