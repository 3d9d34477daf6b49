/* For the copy of ONNX Runtime that is inside its Python package: see pytensor/onnxruntime. Each of
 * these undoes what it has set up, wherever an exception arrives. Pointers come as integers. */
#include "fast.h"
#include "run/ort/allocator.h"
#include "run/ort/library.h"
#include "run/room.h"

static const void *api_base;

/* That copy exports nothing. But it gives its table to a library of operators, and so this module
 * is registered as one, with none. */
Py_EXPORTED_SYMBOL void *RegisterCustomOps(void *options, const void *base) {
  (void)options;
  api_base = base;
  return NULL;
}

static PyObject *ort_api_base(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  return PyLong_FromVoidPtr((void *)api_base);
}

static int to_pointer(PyObject *address, void *out_pointer) {
  *(void **)out_pointer = PyLong_AsVoidPtr(address);
  return !PyErr_Occurred();
}

static PyObject *call_with_ort_allocator(PyObject *Py_UNUSED(module), PyObject *args) {
  const pt_ort *ort;
  pt_ort_allocator *allocator;
  PyObject *function;
  if (!PyArg_ParseTuple(args, "O&O&O", to_pointer, &ort, to_pointer, &allocator, &function))
    return NULL;
  PyThreadState *state = PyEval_SaveThread();
  const pt_status status = pt_ort_register_allocator(ort, allocator);
  PyEval_RestoreThread(state);
  if (status != PT_OK) return raise_status(status);
  PyObject *result = PyObject_CallNoArgs(function);
  pt_ort_unregister_allocator(ort, allocator);
  return result;
}

typedef struct limited_run {
  const pt_ort *ort;
  void *options; /* OrtRunOptions that are this run's alone, or NULL */
  PyObject *attempt;
  PyObject *renew_options; /* None if it cannot be tried again */
} limited_run;

static void terminate(void *context) {
  const limited_run *run = context;
  if (run->options) (void)run->ort->api.RunOptionsSetTerminate(run->options);
}

static PyObject *attempt_until_it_fits(const limited_run *run, pt_claim *claim) {
  for (;;) {
    PyThreadState *state = PyEval_SaveThread();
    (void)pt_claim_wait(claim); /* its stop is never due */
    PyEval_RestoreThread(state);
    PyObject *result = PyObject_CallNoArgs(run->attempt);
    const bool is_interrupted = !result && !PyErr_ExceptionMatches(PyExc_Exception);
    if (is_interrupted || pt_claim_check(claim) == PT_OK) return result;
    PyErr_Clear();
    Py_XDECREF(result);
    if (!pt_claim_retry(claim)) return raise_status(pt_claim_check(claim));
    result = PyObject_CallNoArgs(run->renew_options);
    if (!result) return NULL;
    Py_DECREF(result);
  }
}

static PyObject *run_within_limits(PyObject *Py_UNUSED(module), PyObject *args) {
  limited_run run;
  pt_ort_allocator *allocator;
  if (!PyArg_ParseTuple(args, "O&O&O&OO", to_pointer, &run.ort, to_pointer, &allocator, to_pointer,
                        &run.options, &run.attempt, &run.renew_options))
    return NULL;
  pt_room *room = pt_ort_allocator_room(allocator);
  pt_stop stop;
  pt_stop_init(&stop, room->model, PT_NO_TIMEOUT, NULL);
  pt_stop_watch(&stop, terminate, &run);
  pt_claim claim;
  pt_claim_begin(&claim, room, &stop, NULL);
  if (run.renew_options == Py_None) pt_claim_go_alone(&claim);
  PyObject *result = attempt_until_it_fits(&run, &claim);
  pt_claim_end(&claim);
  pt_stop_end_watch(&stop);
  return result;
}

bool ort_package_init(PyObject *module) {
  static PyMethodDef functions[] = {
      {"ort_api_base", ort_api_base, METH_NOARGS, NULL},
      {"call_with_ort_allocator", call_with_ort_allocator, METH_VARARGS, NULL},
      {"run_within_limits", run_within_limits, METH_VARARGS, NULL},
      {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
