/* An allocator whose blocks are Python objects, such as pyopencl's buffers. Only Python code asks
 * it for memory, but a block may be freed on any thread, so its object is an `owner`. */
#include "fast.h"

static bool take_block(PyObject *made, pt_block *out_block) {
  unsigned long long handle;
  PyObject *object;
  if (made == Py_None || !PyArg_ParseTuple(made, "KO", &handle, &object)) return false;
  owner *held = owner_of_object(object, NULL);
  out_block->data = (void *)(uintptr_t)handle;
  out_block->tag = (intptr_t)held;
  return held != NULL;
}

static bool allocate(void *function, int64_t size_bytes, pt_block *out_block) {
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject *made = PyObject_CallFunction(function, "L", (long long)size_bytes);
  const bool granted = made && take_block(made, out_block);
  if (PyErr_Occurred()) PyErr_WriteUnraisable(function);
  Py_XDECREF(made);
  PyGILState_Release(state);
  out_block->size_bytes = size_bytes;
  return granted;
}

static void deallocate(void *Py_UNUSED(function), const pt_block *block) {
  owner_release((void *)block->tag);
}

static PyObject *device_allocator(PyObject *Py_UNUSED(module), PyObject *args) {
  pt_allocator_spec spec = {
      .struct_size = sizeof spec, .allocate = allocate, .deallocate = deallocate};
  int kind;
  int index;
  PyObject *function;
  if (!PyArg_ParseTuple(args, "s(ii)O", &spec.name, &kind, &index, &function)) return NULL;
  spec.device = (pt_device){(pt_device_kind)kind, index};
  spec.context = function;
  pt_allocator *allocator;
  const pt_status status = pt_allocator_create(&spec, &allocator);
  if (status != PT_OK) return raise_status(status);
  Py_INCREF(function);
  return PyLong_FromVoidPtr(allocator);
}

bool devices_init(PyObject *module) {
  static PyMethodDef functions[] = {{"device_allocator", device_allocator, METH_VARARGS, NULL},
                                    {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
