/* What a run asks of Python. The run may or may not have the GIL, and each hook leaves that as it
 * was. An exception waits in the call, while a status stands for it in C. */
#include "running.h"

run_helpers helpers;

static bool is_error_of_class(PyObject *error, const char *name) {
  PyObject *type = error_class(name);
  const bool matches = type && (PyObject *)Py_TYPE(error) == type;
  Py_XDECREF(type);
  return matches;
}

/* The run acts on two kinds: it tries again after the first, and may explain the second. */
pt_status keep_failure(call_object *self) {
  PyObject *type;
  PyObject *error;
  PyObject *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  PyErr_NormalizeException(&type, &error, &traceback);
  if (traceback) (void)PyException_SetTraceback(error, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  Py_XDECREF(self->failure);
  self->failure = error;
  self->failure_status = PT_ERROR_STATE;
  if (is_error_of_class(error, "OutOfMemoryError")) self->failure_status = PT_ERROR_OUT_OF_MEMORY;
  if (is_error_of_class(error, "ServiceError")) self->failure_status = PT_ERROR_SERVICE;
  pt_error_set_message("");
  return self->failure_status;
}

PyObject *raise_failure(call_object *self, pt_status status) {
  PyObject *error = self->failure;
  self->failure = NULL;
  const bool is_kept = error && status == self->failure_status;
  if (is_kept && status == PT_ERROR_SERVICE && *pt_error_message()) {
    raise_message(status, "%s%S", pt_error_message(), error);
  } else if (is_kept || (error && !PyErr_GivenExceptionMatches(error, PyExc_Exception))) {
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(error)), Py_NewRef(error),
                  PyException_GetTraceback(error));
  } else {
    raise_status(status);
  }
  Py_XDECREF(error);
  return NULL;
}

/* Returns whether it has to be given up again. */
static bool take_gil(call_object *self) {
  PyThreadState *state = self->without_gil;
  self->without_gil = NULL;
  if (state) PyEval_RestoreThread(state);
  return state != NULL;
}

/* Takes `result` over, which is NULL after an exception. */
static pt_status give_gil_back(call_object *self, bool was_taken, PyObject *result) {
  const pt_status status = result ? PT_OK : keep_failure(self);
  Py_XDECREF(result);
  if (was_taken) self->without_gil = PyEval_SaveThread();
  return status;
}

static void before_sleep(void *context) {
  call_object *self = context;
  self->sleeps_with_gil = !self->without_gil;
  if (self->sleeps_with_gil) self->without_gil = PyEval_SaveThread();
}

static pt_status after_sleep(void *context) {
  call_object *self = context;
  (void)take_gil(self);
  PyObject *result = PyErr_CheckSignals() == 0 ? Py_NewRef(Py_None) : NULL;
  return give_gil_back(self, !self->sleeps_with_gil, result);
}

static pt_status copy(void *context, pt_tensor *dst, pt_tensor *src) {
  call_object *self = context;
  if (pt_tensor_device(dst).kind == PT_DEVICE_CPU && pt_tensor_device(src).kind == PT_DEVICE_CPU)
    return self->without_gil ? pt_tensor_copy(dst, src, NULL) : copy_on_host(dst, src, NULL);
  const bool was_taken = take_gil(self);
  return give_gil_back(self, was_taken,
                       PyObject_CallFunction(helpers.copy, "NN", handle_of(dst), handle_of(src)));
}

static pt_status wait_for_device(void *context, pt_tensor *memory) {
  const bool was_taken = take_gil(context);
  return give_gil_back(context, was_taken,
                       PyObject_CallFunction(helpers.wait_for_device, "N", handle_of(memory)));
}

static pt_status shape_bytes(void *context, size_t place, int32_t rank, const int64_t *shape,
                             pt_tensor **out_memory) {
  call_object *self = context;
  const bool was_taken = take_gil(self);
  PyObject *key = PyLong_FromSize_t(place);
  PyObject *memory =
      key ? PyObject_CallMethod(PyDict_GetItem(self->destinations, key), "shape_bytes", "(N)",
                                integers_to_python(rank, shape))
          : NULL;
  Py_XDECREF(key);
  *out_memory = memory ? handle_tensor(memory) : NULL;
  pt_tensor_retain(*out_memory);
  if (!*out_memory) Py_CLEAR(memory);
  return give_gil_back(self, was_taken, memory);
}

const pt_host python_host = {before_sleep, after_sleep, copy, wait_for_device, shape_bytes};

static PyObject *configure_runs(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords) {
  static char *names[] = {"forbidders",  "observers", "observe",         "memory_for",
                          "unpack_text", "copy",      "wait_for_device", NULL};
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$O!O!OOOOO", names, &PySet_Type,
                                   &helpers.forbidders, &PyList_Type, &helpers.observers,
                                   &helpers.observe, &helpers.memory_for, &helpers.unpack_text,
                                   &helpers.copy, &helpers.wait_for_device))
    return NULL;
  Py_XINCREF(keywords); /* which holds them for good */
  Py_RETURN_NONE;
}

bool host_init(PyObject *module) {
  static PyMethodDef functions[] = {{"configure_runs", (PyCFunction)(void (*)(void))configure_runs,
                                     METH_VARARGS | METH_KEYWORDS, NULL},
                                    {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
