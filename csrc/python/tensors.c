/* A Tensor is a class of Python's with one slot, for its Handle. */
#include "fast.h"

static PyTypeObject *tensor_type;
static PyObject *handle_slot; /* that slot's descriptor */
static descrgetfunc get_slot;
static descrsetfunc set_slot;

PyObject *tensor_from_handle(PyObject *handle) {
  PyObject *tensor = handle ? PyType_GenericAlloc(tensor_type, 0) : NULL;
  if (tensor && set_slot(handle_slot, tensor, handle) < 0) Py_CLEAR(tensor);
  Py_XDECREF(handle);
  return tensor;
}

bool share_plainly(PyObject *given, pt_dtype dtype, const char *origin, pt_tensor **out_tensor) {
  *out_tensor = NULL;
  if (dtype == PT_DTYPE_INVALID) return true;
  if (Py_TYPE(given) != tensor_type) return borrow_array_of(given, dtype, origin, out_tensor);
  PyObject *handle = get_slot(handle_slot, given, (PyObject *)tensor_type);
  if (!handle) return false;
  if (is_handle(handle)) *out_tensor = handle_tensor(handle);
  pt_tensor_retain(*out_tensor);
  Py_DECREF(handle);
  return true;
}

static PyObject *tensor_of_handle(PyObject *Py_UNUSED(module), PyObject *handle) {
  return handle_tensor(handle) ? tensor_from_handle(Py_NewRef(handle)) : NULL;
}

static PyObject *configure_tensors(PyObject *Py_UNUSED(module), PyObject *type) {
  handle_slot = PyObject_GetAttrString(type, "_handle");
  if (!handle_slot) return NULL;
  tensor_type = (PyTypeObject *)Py_NewRef(type);
  get_slot = (descrgetfunc)PyType_GetSlot(Py_TYPE(handle_slot), Py_tp_descr_get);
  set_slot = (descrsetfunc)PyType_GetSlot(Py_TYPE(handle_slot), Py_tp_descr_set);
  Py_RETURN_NONE;
}

bool tensors_init(PyObject *module) {
  static PyMethodDef functions[] = {{"configure_tensors", configure_tensors, METH_O, NULL},
                                    {"tensor_of_handle", tensor_of_handle, METH_O, NULL},
                                    {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
