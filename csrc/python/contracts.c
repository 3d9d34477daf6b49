/* A Contract is a pt_contract: what a port or an IOTensor asks of memory. */
#include <string.h>

#include "running.h"

typedef struct contract_object {
  PyObject_HEAD
  pt_contract *contract;
} contract_object;

static PyTypeObject *contract_type;

static pt_contract *contract_of(PyObject *self) {
  return ((contract_object *)self)->contract;
}

PyObject *contract_to_python(pt_contract *contract) {
  contract_object *self = PyObject_New(contract_object, contract_type);
  if (!self) return NULL;
  pt_contract_retain(contract);
  self->contract = contract;
  return (PyObject *)self;
}

pt_contract *contract_from_python(PyObject *object) {
  if (Py_TYPE(object) == contract_type) return contract_of(object);
  PyErr_Format(PyExc_TypeError, "expected a Contract, got %R", (PyObject *)Py_TYPE(object));
  return NULL;
}

/* Each dimension is a size, or else None or the bytes of a name. Those stay the tuple's. */
static bool read_dimensions(PyObject *given, pt_port *port, int64_t *shape, const char **names) {
  port->rank = given == Py_None ? -1 : (int32_t)PyTuple_Size(given);
  if (port->rank > PT_MAX_RANK) PyErr_SetString(PyExc_ValueError, "too many dimensions");
  for (int32_t axis = 0; axis < port->rank && !PyErr_Occurred(); axis++) {
    PyObject *size = PyTuple_GetItem(given, axis);
    names[axis] = PyBytes_Check(size) ? PyBytes_AsString(size) : NULL;
    shape[axis] = names[axis] || size == Py_None ? -1 : PyLong_AsLongLong(size);
  }
  port->shape = shape;
  port->dimension_names = names;
  return !PyErr_Occurred();
}

static PyObject *contract_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords) {
  static char *names[] = {
      "label",        "name",          "dtype",       "shape",       "layout", "type_name",
      "quantization", "axis_from_end", "is_constant", "is_optional", NULL};
  pt_port port = {0};
  pt_contract_terms terms = {0};
  PyObject *dtype;
  PyObject *dimensions;
  const char *type_name;
  unsigned long long quantization;
  int is_constant;
  int is_optional;
  int64_t shape[PT_MAX_RANK];
  const char *dimension_names[PT_MAX_RANK];
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "yyOOzyKipp", names, &terms.label, &port.name,
                                   &dtype, &dimensions, &port.layout, &type_name, &quantization,
                                   &terms.scaled_axis_from_end, &is_constant, &is_optional) ||
      !read_dimensions(dimensions, &port, shape, dimension_names) ||
      (dtype != Py_None && !dtype_from_python(dtype, &port.dtype)))
    return NULL;
  if (dtype == Py_None) port.kind = *type_name ? PT_PORT_OPAQUE : PT_PORT_TEXT;
  port.type_name = type_name;
  port.quantization = (const pt_quantization *)(uintptr_t)quantization;
  port.is_optional = is_optional;
  terms.is_constant = is_constant;
  pt_contract *contract;
  const pt_status status = pt_contract_create(&port, &terms, &contract);
  if (status != PT_OK) return raise_status(status);
  PyObject *self = contract_to_python(contract);
  pt_contract_release(contract);
  return self;
}

static void contract_dealloc(PyObject *self) {
  pt_contract_release(contract_of(self));
  free_instance(self);
}

typedef pt_status check_fn(const pt_contract *contract, const pt_port *given);

static PyObject *check_with(check_fn *check, PyObject *self, PyObject *given) {
  if (!is_handle(given) && !contract_from_python(given)) return NULL;
  const pt_port port =
      is_handle(given) ? pt_port_of_tensor(handle_tensor(given)) : contract_of(given)->port;
  return none_from_status(check(contract_of(self), &port));
}

static PyObject *check_values(PyObject *self, PyObject *given) {
  return check_with(pt_contract_check_values, self, given);
}

static PyObject *check_shape(PyObject *self, PyObject *given) {
  return check_with(pt_contract_check_shape, self, given);
}

static PyObject *empty_error(PyObject *self, PyObject *is_input) {
  return error_for_status(pt_contract_refuse_empty(contract_of(self), is_input == Py_True));
}

static PyObject *labelled(PyObject *self, PyObject *memory) {
  pt_tensor *tensor = handle_tensor(memory);
  if (!tensor) return NULL;
  pt_tensor_retain(tensor);
  const pt_status status = pt_contract_label(contract_of(self), false, &tensor);
  if (status != PT_OK) pt_tensor_release(tensor);
  return handle_from_status(status, tensor);
}

static PyObject *allocate(PyObject *self, PyObject *const *args, Py_ssize_t count) {
  int32_t rank = -1;
  int64_t shape[PT_MAX_RANK];
  const char *layout;
  const char *origin_text;
  if (!expect_arguments(count, 3) ||
      (args[0] != Py_None && !integers_from_python(args[0], "shape", &rank, shape)) ||
      !text_from_python(args[1], "layout", &layout))
    return NULL;
  pt_allocator *allocator = args[2] == Py_True ? pt_allocator_paged() : NULL;
  PyObject *origin = current_origin(&origin_text);
  if (!origin) return NULL;
  pt_tensor *tensor = NULL;
  PyThreadState *state = PyEval_SaveThread();
  const pt_status status =
      pt_contract_allocate(contract_of(self), rank, shape, layout, allocator, origin_text, &tensor);
  PyEval_RestoreThread(state);
  Py_DECREF(origin);
  return handle_from_status(status, tensor);
}

static PyObject *get_label(PyObject *self, void *Py_UNUSED(closure)) {
  const char *label = contract_of(self)->terms.label;
  return PyUnicode_DecodeUTF8(label, (Py_ssize_t)strlen(label), "backslashreplace");
}

bool contracts_init(PyObject *module) {
  static PyGetSetDef fields[] = {{.name = "label", .get = get_label}, {0}};
  static PyMethodDef methods[] = {
      {"check_values", check_values, METH_O, NULL}, {"check_shape", check_shape, METH_O, NULL},
      {"empty_error", empty_error, METH_O, NULL},   {"labelled", labelled, METH_O, NULL},
      {"allocate", FASTCALL(allocate), NULL},       {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)contract_new},
      {Py_tp_dealloc, (void *)contract_dealloc},
      {Py_tp_getset, fields},
      {Py_tp_methods, methods},
      {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Contract",
      .basicsize = sizeof(contract_object),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  contract_type = add_type(module, &spec);
  return contract_type != NULL;
}
