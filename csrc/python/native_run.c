/* The Python side of services/native_run.h. */
#include <stdlib.h>
#include <string.h>

#include "running.h"
#include "services/native_run.h"

enum { FEW_PORTS = 32 };

typedef struct native_runner {
  PyObject_HEAD
  native_run_fn function;
  void *context;
  PyObject *keep_alive;
  PyObject *kept;
} native_runner;

static void read_tensors(PyObject *tuple, size_t count, pt_tensor **out_tensors) {
  for (size_t i = 0; i < count; i++) {
    PyObject *item = PyTuple_GetItem(tuple, (Py_ssize_t)i);
    out_tensors[i] = is_handle(item) ? handle_tensor(item) : NULL;
  }
}

static PyObject *raise_own_words(pt_status status, const char *failure) {
  return failure ? raise_message(status, "%s", failure) : raise_status(status);
}

/* Takes every result over. They all become Handles before `kept`, which is Python, sees any. */
static PyObject *take_results(const native_runner *self, const native_run *run, pt_status status) {
  PyObject *results = status == PT_OK ? PyTuple_New((Py_ssize_t)run->output_count)
                                      : raise_own_words(status, run->failure);
  for (size_t i = 0; i < run->output_count; i++) {
    if (!results) {
      pt_tensor_release(run->results[i]);
      continue;
    }
    PyObject *result = run->results[i] ? handle_adopt(run->results[i]) : Py_NewRef(Py_None);
    if (!result || PyTuple_SetItem(results, (Py_ssize_t)i, result) < 0) Py_CLEAR(results);
  }
  for (size_t i = 0; results && i < run->output_count; i++) {
    if (!run->is_kept[i] || !run->results[i]) continue;
    PyObject *kept =
        PyObject_CallFunctionObjArgs(self->kept, PyTuple_GetItem(results, (Py_ssize_t)i), NULL);
    if (!kept || PyTuple_SetItem(results, (Py_ssize_t)i, kept) < 0) Py_CLEAR(results);
  }
  return results;
}

static PyObject *runner_call(PyObject *object, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  const native_runner *self = (native_runner *)object;
  if (!expect_arguments(PyTuple_Size(args), 3)) return NULL;
  PyObject *inputs = PyTuple_GetItem(args, 0);
  PyObject *outputs = PyTuple_GetItem(args, 1);
  if (!PyTuple_Check(inputs) || !PyTuple_Check(outputs))
    return PyErr_Format(PyExc_TypeError, "the inputs and the outputs must be tuples");
  const call_object *call = call_from_python(PyTuple_GetItem(args, 2));
  native_run run = {.input_count = (size_t)PyTuple_Size(inputs),
                    .output_count = (size_t)PyTuple_Size(outputs)};
  if (!call) return NULL;
  run.origin = call->call ? call->call->origin : NULL;

  /* The inputs, the outputs, the results, and then room for the flags. */
  const size_t slot_count = run.input_count + (3 * run.output_count);
  pt_tensor *few[FEW_PORTS];
  pt_tensor **slots =
      slot_count <= FEW_PORTS ? few : (pt_tensor **)PyMem_Malloc(slot_count * sizeof *slots);
  if (!slots) return PyErr_NoMemory();
  read_tensors(inputs, run.input_count, slots);
  read_tensors(outputs, run.output_count, slots + run.input_count);
  run.inputs = slots;
  run.outputs = slots + run.input_count;
  run.results = slots + run.input_count + run.output_count;
  run.is_kept = (bool *)(run.results + run.output_count);
  memset((void *)run.results, 0, 2 * run.output_count * sizeof *slots);
  run.stop = &call->stop;

  PyThreadState *state = PyEval_SaveThread();
  const pt_status status = self->function(self->context, &run);
  PyEval_RestoreThread(state);
  PyObject *results = take_results(self, &run, status);
  free(run.failure);
  if (slots != few) PyMem_Free((void *)slots);
  return results;
}

static PyObject *runner_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  unsigned long long function;
  unsigned long long context;
  PyObject *keep_alive;
  PyObject *kept;
  if (!PyArg_ParseTuple(args, "KKOO", &function, &context, &keep_alive, &kept)) return NULL;
  native_runner *self = (native_runner *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->function = (native_run_fn)(uintptr_t)function;
  self->context = (void *)(uintptr_t)context;
  self->keep_alive = Py_NewRef(keep_alive);
  self->kept = Py_NewRef(kept);
  return (PyObject *)self;
}

static void runner_dealloc(PyObject *object) {
  native_runner *self = (native_runner *)object;
  Py_DECREF(self->keep_alive);
  Py_DECREF(self->kept);
  free_instance(object);
}

bool native_run_init(PyObject *module) {
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)runner_new},
      {Py_tp_dealloc, (void *)runner_dealloc},
      {Py_tp_call, (void *)runner_call},
      {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.NativeRun",
      .basicsize = sizeof(native_runner),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  return add_type(module, &spec) != NULL;
}
