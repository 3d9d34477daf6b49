/* The calls that give Python a new tensor. Each has its Handle before any bytecode runs, so an
 * exception cannot come between making a tensor and owning it. */
#include "fast.h"

/* What `configure_making` gives. */
static PyObject *cast;
static PyObject *tensor_type;
static PyObject *tensor_out_type;
static PyObject *trackers;
static PyObject *find_origin;

PyObject *current_origin(const char **out_text) {
  *out_text = NULL;
  if (PySet_Size(trackers) == 0) Py_RETURN_NONE;
  PyObject *origin = PyObject_CallNoArgs(find_origin);
  if (origin && !text_from_python(origin, "origin", out_text)) Py_CLEAR(origin);
  return origin;
}

static PyObject *c_pointer(PyObject *type, void *pointer) {
  PyObject *address = PyLong_FromVoidPtr(pointer);
  PyObject *made = address ? PyObject_CallFunctionObjArgs(cast, type, address, NULL) : NULL;
  Py_XDECREF(address);
  return made;
}

static PyObject *make(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (count == 0 && !expect_arguments(count, 1)) return NULL;
  pt_tensor *tensor = NULL;
  PyObject *arguments = PyTuple_New(count);
  for (Py_ssize_t i = 1; arguments && i <= count; i++) {
    PyObject *argument;
    if (i == count) {
      argument = c_pointer(tensor_out_type, (void *)&tensor);
    } else {
      argument =
          is_handle(args[i]) ? c_pointer(tensor_type, handle_tensor(args[i])) : Py_NewRef(args[i]);
    }
    if (!argument || PyTuple_SetItem(arguments, i - 1, argument) < 0) Py_CLEAR(arguments);
  }
  PyObject *result = arguments ? PyObject_CallObject(args[0], arguments) : NULL;
  const long status = result ? PyLong_AsLong(result) : -1;
  Py_XDECREF(result);
  Py_XDECREF(arguments);
  return status < 0 ? NULL : handle_from_status((pt_status)status, tensor);
}

static PyObject *adopt(PyObject *Py_UNUSED(module), PyObject *address) {
  pt_tensor *tensor = PyLong_AsVoidPtr(address);
  if (tensor) return handle_adopt(tensor);
  return PyErr_Occurred() ? NULL : raise_message(PT_ERROR_ARGUMENT, "the address is NULL");
}

static PyObject *allocate(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  int64_t shape[PT_MAX_RANK];
  pt_tensor_spec spec = {.struct_size = sizeof spec, .shape = shape};
  pt_tensor_options options = {.struct_size = sizeof options};
  if (!expect_arguments(count, 5) || !integers_from_python(args[0], "shape", &spec.rank, shape) ||
      !dtype_from_python(args[1], &spec.dtype) ||
      !text_from_python(args[2], "layout", &spec.layout) ||
      !text_from_python(args[4], "name", &options.name))
    return NULL;
  options.zeroed = args[3] == Py_True;
  PyObject *origin = current_origin(&options.origin);
  if (!origin) return NULL;
  pt_tensor *tensor;
  PyThreadState *state = options.zeroed ? PyEval_SaveThread() : NULL;
  const pt_status status = pt_tensor_allocate(&spec, &options, &tensor);
  if (state) PyEval_RestoreThread(state);
  Py_DECREF(origin);
  return handle_from_status(status, tensor);
}

static PyObject *wrap(PyObject *Py_UNUSED(module), PyObject *args) {
  unsigned long long address;
  PyObject *given_shape;
  PyObject *dtype;
  PyObject *given_strides;
  int read_only;
  PyObject *object;
  PyObject *deleter;
  int kind = PT_DEVICE_CPU;
  int index = 0;
  pt_wrap_options options = {.struct_size = sizeof options, .release = owner_release};
  if (!PyArg_ParseTuple(args, "KOOOpOOzz|(ii)", &address, &given_shape, &dtype, &given_strides,
                        &read_only, &object, &deleter, &options.name, &options.allocator_name,
                        &kind, &index))
    return NULL;
  options.device = (pt_device){(pt_device_kind)kind, index};
  int64_t shape[PT_MAX_RANK];
  int64_t strides[PT_MAX_RANK] = {0};
  int32_t stride_count;
  pt_tensor_spec spec = {.struct_size = sizeof spec, .shape = shape};
  if (!integers_from_python(given_shape, "shape", &spec.rank, shape) ||
      !dtype_from_python(dtype, &spec.dtype) ||
      (given_strides != Py_None &&
       !integers_from_python(given_strides, "strides", &stride_count, strides)))
    return NULL;
  PyObject *origin = current_origin(&options.origin);
  if (origin)
    options.release_context = owner_of_object(object, deleter == Py_None ? NULL : deleter);
  PyObject *handle = NULL;
  if (options.release_context) {
    pt_tensor *tensor;
    const pt_status status =
        pt_tensor_wrap(&spec, (void *)(uintptr_t)address, given_strides == Py_None ? NULL : strides,
                       read_only, &options, &tensor);
    handle = handle_from_status(status, tensor);
    if (status != PT_OK) owner_abandon(options.release_context);
    owners_drain(); /* with no elements, it has been let go already */
  }
  Py_XDECREF(origin);
  return handle;
}

static PyObject *configure_making(PyObject *Py_UNUSED(module), PyObject *args) {
  if (!PyArg_ParseTuple(args, "OOOO!O", &cast, &tensor_type, &tensor_out_type, &PySet_Type,
                        &trackers, &find_origin))
    return NULL;
  Py_INCREF(args); /* which holds them for good */
  Py_RETURN_NONE;
}

bool making_init(PyObject *module) {
  static PyMethodDef functions[] = {
      {"configure_making", configure_making, METH_VARARGS, NULL},
      {"make", FASTCALL(make), NULL},
      {"adopt", adopt, METH_O, NULL},
      {"allocate", FASTCALL(allocate), NULL},
      {"wrap", wrap, METH_VARARGS, NULL},
      {0},
  };
  return PyModule_AddFunctions(module, functions) == 0;
}
