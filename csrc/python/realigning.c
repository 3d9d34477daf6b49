/* Staging small inputs whose only fault is their alignment.
 *
 * Most runtimes want 64 bytes and NumPy gives 16, so this is the usual case, and the general way
 * would cost more than a small model does. Anything else is left to programs/run.py. */
#include <string.h>

#include "fast.h"

enum { MOST_BYTES = 32 * 1024 }; /* the GIL is held */

/* The items of an input's rule. */
enum { NAME, STAGED_NAME, ALIGNMENT_BYTES, REASON, DESCRIBE_COPY };

static bool is_only_misaligned(PyObject *memory, PyObject *rule) {
  if (!is_handle(memory)) return false;
  const pt_tensor *tensor = handle_tensor(memory);
  const int64_t size_bytes = pt_tensor_size_bytes(tensor);
  const size_t alignment_bytes = PyLong_AsSize_t(PyTuple_GetItem(rule, ALIGNMENT_BYTES));
  return size_bytes > 0 && size_bytes <= MOST_BYTES && pt_tensor_is_contiguous(tensor) &&
         pt_tensor_device(tensor).kind == PT_DEVICE_CPU &&
         (uintptr_t)pt_tensor_data(tensor) % alignment_bytes != 0;
}

/* A Handle on a copy, which is counted in the ledger and described in `copies`. */
static PyObject *stage(const pt_tensor *tensor, PyObject *rule, const char *origin,
                       PyObject *copies) {
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = pt_tensor_dtype(tensor),
                               .rank = pt_tensor_rank(tensor),
                               .shape = pt_tensor_shape(tensor)};
  pt_tensor_options options = {.struct_size = sizeof options, .origin = origin};
  const char *reason;
  if (!text_from_python(PyTuple_GetItem(rule, STAGED_NAME), "name", &options.name) ||
      !text_from_python(PyTuple_GetItem(rule, REASON), "reason", &reason))
    return NULL;
  pt_tensor *copy;
  const pt_status status = pt_tensor_allocate(&spec, &options, &copy);
  if (status != PT_OK) return raise_status(status);
  const int64_t size_bytes = pt_tensor_size_bytes(tensor);
  memcpy(pt_tensor_data(copy), pt_tensor_data(tensor), (size_t)size_bytes);
  pt_memory_count_copy(pt_tensor_device(copy), size_bytes, reason);

  PyObject *staged = handle_adopt(copy);
  PyObject *described =
      staged ? PyObject_CallFunction(PyTuple_GetItem(rule, DESCRIBE_COPY), "LO",
                                     (long long)size_bytes, PyTuple_GetItem(rule, REASON))
             : NULL;
  if (!described || PyDict_SetItem(copies, PyTuple_GetItem(rule, NAME), described) < 0)
    Py_CLEAR(staged);
  Py_XDECREF(described);
  return staged;
}

/* `places` ascend. */
static PyObject *stage_all(PyObject *rules, PyObject *inputs, PyObject *places, PyObject *copies) {
  const char *origin_text;
  PyObject *origin = current_origin(&origin_text);
  const Py_ssize_t count = PyTuple_Size(inputs);
  PyObject *staged = origin ? PyTuple_New(count) : NULL;
  for (Py_ssize_t i = 0, next = 0; staged && i < count; i++) {
    PyObject *memory = PyTuple_GetItem(inputs, i);
    const bool is_listed =
        next < PyList_Size(places) && PyLong_AsSsize_t(PyList_GetItem(places, next)) == i;
    next += is_listed;
    memory = is_listed
                 ? stage(handle_tensor(memory), PyTuple_GetItem(rules, i), origin_text, copies)
                 : Py_NewRef(memory);
    if (!memory || PyTuple_SetItem(staged, i, memory) < 0) Py_CLEAR(staged);
  }
  Py_XDECREF(origin);
  return staged;
}

static PyObject *realign(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (!expect_arguments(count, 3)) return NULL;
  PyObject *rules = args[0];
  PyObject *inputs = args[1];
  PyObject *places = args[2];
  for (Py_ssize_t i = 0; i < PyList_Size(places); i++) {
    const Py_ssize_t place = PyLong_AsSsize_t(PyList_GetItem(places, i));
    if (place < 0 ||
        !is_only_misaligned(PyTuple_GetItem(inputs, place), PyTuple_GetItem(rules, place)))
      Py_RETURN_NONE;
  }
  PyObject *copies = PyDict_New();
  PyObject *staged = copies ? stage_all(rules, inputs, places, copies) : NULL;
  PyObject *both = staged ? PyTuple_Pack(2, staged, copies) : NULL;
  Py_XDECREF(staged);
  Py_XDECREF(copies);
  return both;
}

bool realigning_init(PyObject *module) {
  static PyMethodDef functions[] = {{"realign", FASTCALL(realign), NULL}, {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
