#include "fast.h"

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

bool locks_init(PyObject *module) {
  static PyMethodDef functions[] = {{"call_holding", call_holding, METH_VARARGS, NULL}, {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
