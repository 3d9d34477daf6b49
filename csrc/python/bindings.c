/* A Slots is a pt_binding. */
#include <stddef.h>

#include "running.h"

#include <structmember.h>

typedef struct binding_object {
  PyObject_HEAD
  pt_binding *binding;
  PyObject *model;
  PyObject *carried; /* a tuple of (output, input) places, in the order in which they were given */
} binding_object;

static PyTypeObject *binding_type;

static pt_binding *binding_of(PyObject *self) {
  return ((binding_object *)self)->binding;
}

pt_binding *binding_from_python(PyObject *object) {
  if (Py_TYPE(object) == binding_type) return binding_of(object);
  PyErr_Format(PyExc_TypeError, "expected a Slots, got %R", (PyObject *)Py_TYPE(object));
  return NULL;
}

static PyObject *binding_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  PyObject *model;
  int forbids_copies;
  if (!PyArg_ParseTuple(args, "Op", &model, &forbids_copies) || !model_from_python(model))
    return NULL;
  binding_object *self = (binding_object *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->model = Py_NewRef(model);
  self->carried = PyTuple_New(0);
  const pt_binding_options options = {sizeof options, forbids_copies};
  const pt_status status =
      pt_binding_create(((model_object *)model)->model, &options, &self->binding);
  if (status != PT_OK) raise_status(status);
  if (PyErr_Occurred()) Py_CLEAR(self);
  return (PyObject *)self;
}

static void destroy(void *binding) {
  pt_binding_destroy(binding);
}

static void binding_dealloc(PyObject *object) {
  binding_object *self = (binding_object *)object;
  release_and_drain(destroy, self->binding);
  Py_XDECREF(self->carried);
  Py_DECREF(self->model);
  free_instance(object);
}

static bool is_a_place(const pt_binding *binding, Py_ssize_t place) {
  if (place >= 0 && (size_t)place < binding->model->port_count) return true;
  if (!PyErr_Occurred()) PyErr_SetString(PyExc_IndexError, "no port has this place");
  return false;
}

static PyObject *binding_cell(PyObject *self, PyObject *given) {
  const Py_ssize_t place = PyLong_AsSsize_t(given);
  if (!is_a_place(binding_of(self), place)) return NULL;
  pt_slot *slot;
  const pt_status status = pt_binding_get_slot(binding_of(self), (size_t)place, &slot);
  return status == PT_OK ? cell_adopt(slot) : raise_status(status);
}

/* The caller frees them. */
static pt_carry_pair *read_pairs(const pt_binding *binding, PyObject *places) {
  const Py_ssize_t count = PyTuple_Size(places);
  pt_carry_pair *pairs = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, sizeof *pairs);
  if (!pairs && count >= 0) PyErr_NoMemory();
  for (Py_ssize_t i = 0; pairs && i < count; i++) {
    Py_ssize_t output;
    Py_ssize_t input;
    if (!PyArg_ParseTuple(PyTuple_GetItem(places, i), "nn", &output, &input) ||
        !is_a_place(binding, output) || !is_a_place(binding, input)) {
      PyMem_Free(pairs);
      return NULL;
    }
    const pt_model_port *ports = binding->model->ports;
    pairs[i] = (pt_carry_pair){ports[output].contract->port.name, ports[input].contract->port.name};
  }
  return pairs;
}

static PyObject *binding_check_carry(PyObject *self, PyObject *places) {
  pt_carry_pair *pairs = read_pairs(binding_of(self), places);
  if (!pairs) return NULL;
  const pt_status status =
      pt_binding_check_carry(binding_of(self), (size_t)PyTuple_Size(places), pairs);
  PyMem_Free(pairs);
  return none_from_status(status);
}

static PyObject *binding_carry(PyObject *object, PyObject *const *args, Py_ssize_t count) {
  binding_object *self = (binding_object *)object;
  pt_carry_pair *pairs = expect_arguments(count, 2) ? read_pairs(self->binding, args[0]) : NULL;
  if (!pairs) return NULL;
  const pt_status status =
      pt_binding_set_carry(self->binding, (size_t)PyTuple_Size(args[0]), pairs, args[1] == Py_True);
  PyMem_Free(pairs);
  if (status != PT_OK) return raise_status(status);
  PyObject *before = self->carried;
  self->carried = Py_NewRef(args[0]);
  Py_DECREF(before);
  owners_drain();
  Py_RETURN_NONE;
}

static PyObject *binding_restart(PyObject *self, PyObject *Py_UNUSED(unused)) {
  PyObject *result = none_from_status(pt_binding_restart(binding_of(self)));
  owners_drain();
  return result;
}

static PyObject *binding_between_runs(PyObject *self, PyObject *function) {
  const pt_status status = pt_binding_occupy(binding_of(self), NULL);
  if (status != PT_OK) return raise_status(status);
  PyObject *result = PyObject_CallNoArgs(function);
  pt_binding_vacate(binding_of(self));
  return result;
}

static PyObject *binding_cancel(PyObject *self, PyObject *Py_UNUSED(unused)) {
  pt_binding_cancel(binding_of(self));
  Py_RETURN_NONE;
}

/* A run commits with the GIL, and a Python object may be made without it: so read them all first.
 */
static PyObject *binding_copies(PyObject *self, PyObject *Py_UNUSED(unused)) {
  const pt_binding *binding = binding_of(self);
  const size_t count = binding->copy_count;
  pt_port_copy *copies = PyMem_Calloc(count + 1, sizeof *copies);
  if (!copies) return PyErr_NoMemory();
  for (size_t i = 0; i < count; i++) copies[i] = binding->copies[i];
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    PyObject *row = Py_BuildValue("yLs", copies[i].port->name, (long long)copies[i].size_bytes,
                                  copies[i].reason);
    if (!row || PyList_SetItem(list, (Py_ssize_t)i, row) < 0) Py_CLEAR(list);
  }
  PyMem_Free(copies);
  return list;
}

static PyObject *get_is_in_place(PyObject *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(binding_of(self)->is_in_place);
}

bool bindings_init(PyObject *module) {
  static PyMemberDef members[] = {
      {"carried", T_OBJECT_EX, offsetof(binding_object, carried), READONLY, NULL}, {0}};
  static PyGetSetDef fields[] = {{.name = "is_in_place", .get = get_is_in_place}, {0}};
  static PyMethodDef methods[] = {
      {"cell", binding_cell, METH_O, NULL},
      {"check_carry", binding_check_carry, METH_O, NULL},
      {"carry", FASTCALL(binding_carry), NULL},
      {"restart", binding_restart, METH_NOARGS, NULL},
      {"between_runs", binding_between_runs, METH_O, NULL},
      {"cancel", binding_cancel, METH_NOARGS, NULL},
      {"copies", binding_copies, METH_NOARGS, NULL},
      {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)binding_new}, {Py_tp_dealloc, (void *)binding_dealloc},
      {Py_tp_members, members},         {Py_tp_getset, fields},
      {Py_tp_methods, methods},         {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Slots",
      .basicsize = sizeof(binding_object),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  binding_type = add_type(module, &spec);
  return binding_type != NULL;
}
