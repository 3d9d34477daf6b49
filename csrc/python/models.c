/* A Model is a pt_model. Python enters and leaves its gate only with the GIL, so the program is
 * freed with the GIL too. */
#include <stddef.h>

#include "run/ort/invoke.h"
#include "running.h"

#include <structmember.h>

static PyTypeObject *model_type;

model_object *model_from_python(PyObject *object) {
  if (Py_TYPE(object) == model_type) return (model_object *)object;
  PyErr_Format(PyExc_TypeError, "expected a Model, got %R", (PyObject *)Py_TYPE(object));
  return NULL;
}

bool find_place(const model_object *model, pt_side side, PyObject *name, size_t *out_place) {
  PyObject *found =
      side == PT_SIDE_OUTPUT ? NULL : PyDict_GetItemWithError(model->input_places, name);
  if (!found && side != PT_SIDE_INPUT && !PyErr_Occurred())
    found = PyDict_GetItemWithError(model->output_places, name);
  if (found) {
    *out_place = PyLong_AsSize_t(found);
    return true;
  }
  PyObject *shown = PyErr_Occurred() ? NULL : PyObject_Repr(name);
  const char *quoted = shown ? PyUnicode_AsUTF8AndSize(shown, NULL) : NULL;
  if (quoted) raise_status(pt_model_refuse_name(model->model, side, quoted));
  Py_XDECREF(shown);
  return false;
}

/* Each ending runs once, whatever the others raise. The first exception is the one that is left. */
static void free_program(void *context) {
  model_object *self = context;
  PyObject *type;
  PyObject *value;
  PyObject *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyDict_Clear(self->runners);
  for (Py_ssize_t i = 0; i < PyTuple_Size(self->endings); i++) {
    PyObject *ending = PyTuple_GetItem(self->endings, i);
    PyObject *result = PyObject_CallNoArgs(ending);
    if (!result && type) PyErr_WriteUnraisable(ending);
    if (!result && !type) PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(result);
  }
  Py_CLEAR(self->endings);
  Py_CLEAR(self->program);
  PyErr_Restore(type, value, traceback);
}

static bool read_ports(PyObject *contracts, pt_port *out_ports) {
  for (Py_ssize_t i = 0; i < PyTuple_Size(contracts); i++) {
    const pt_contract *contract = contract_from_python(PyTuple_GetItem(contracts, i));
    if (!contract) return false;
    out_ports[i] = contract->port;
  }
  return true;
}

static bool create_model(model_object *self, pt_model_spec *spec, PyObject *contracts) {
  const size_t count = (size_t)PyTuple_Size(contracts);
  pt_port *ports = PyMem_Calloc(count + 1, sizeof *ports);
  if (!ports) return PyErr_NoMemory() != NULL;
  spec->ports = ports;
  spec->output_count = count - spec->input_count;
  spec->free = free_program;
  spec->free_context = self;
  if (read_ports(contracts, ports)) {
    const pt_status status = pt_model_create(spec, &self->model);
    if (status != PT_OK) raise_status(status);
  }
  PyMem_Free(ports);
  return self->model != NULL;
}

static PyObject *model_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  static char *names[] = {
      "name",    "infos",     "contracts",      "input_count", "input_places", "output_places",
      "account", "program",   "endings",        "no_timeout",  "no_cancel",    "session",
      "device",  "alignment", "overread_bytes", "takes_turns", "shape_hint",   NULL};
  model_object given;
  PyObject *contracts;
  Py_ssize_t input_count;
  unsigned long long account;
  unsigned long long session;
  int device_kind;
  int device_index;
  long long alignment_bytes;
  long long overread_bytes;
  int takes_turns;
  const char *shape_hint;
  if (!PyArg_ParseTupleAndKeywords(
          args, keywords, "UO!O!nO!O!KOO!OOK(ii)LLpz", names, &given.name, &PyTuple_Type,
          &given.infos, &PyTuple_Type, &contracts, &input_count, &PyDict_Type, &given.input_places,
          &PyDict_Type, &given.output_places, &account, &given.program, &PyTuple_Type,
          &given.endings, &given.no_timeout, &given.no_cancel, &session, &device_kind,
          &device_index, &alignment_bytes, &overread_bytes, &takes_turns, &shape_hint))
    return NULL;
  model_object *self = (model_object *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->name = Py_NewRef(given.name);
  self->infos = Py_NewRef(given.infos);
  self->input_places = Py_NewRef(given.input_places);
  self->output_places = Py_NewRef(given.output_places);
  self->no_timeout = Py_NewRef(given.no_timeout);
  self->no_cancel = Py_NewRef(given.no_cancel);
  self->program = Py_NewRef(given.program);
  self->endings = Py_NewRef(given.endings);
  self->is_in_python = !session;
  self->runners = PyDict_New();

  const pt_traits own = {.alignment_bytes = alignment_bytes,
                         .overread_bytes = overread_bytes,
                         .takes_turns = takes_turns,
                         .may_be_stateful = true,
                         .shape_hint = shape_hint};
  PyObject *name =
      self->runners ? PyUnicode_AsEncodedString(self->name, NULL, "backslashreplace") : NULL;
  pt_model_spec spec = {.name = name ? PyBytes_AsString(name) : NULL,
                        .service = session ? pt_ort_service() : &python_service,
                        .program = session ? (void *)(uintptr_t)session : self,
                        .traits = session ? pt_ort_traits() : own,
                        .account = (pt_account *)(uintptr_t)account,
                        .input_count = (size_t)input_count};
  spec.traits.device = (pt_device){(pt_device_kind)device_kind, device_index};
  if (!name || !create_model(self, &spec, contracts)) Py_CLEAR(self);
  Py_XDECREF(name);
  return (PyObject *)self;
}

static void model_dealloc(PyObject *object) {
  model_object *self = (model_object *)object;
  /* While the interpreter shuts down, the runtime may be half gone itself: leave it all alone. */
  if (!Py_IsInitialized()) return;
  PyObject *type;
  PyObject *value;
  PyObject *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  const bool was_made = self->model != NULL;
  pt_model_release(self->model);
  if (PyErr_Occurred()) PyErr_WriteUnraisable(self->name);
  /* A program that is left was inherited, and freeing it could wait for ever. */
  if (!was_made || !self->program) {
    Py_XDECREF(self->program);
    Py_XDECREF(self->endings);
    Py_XDECREF(self->runners);
  }
  Py_DECREF(self->name);
  Py_DECREF(self->infos);
  Py_DECREF(self->input_places);
  Py_DECREF(self->output_places);
  Py_DECREF(self->no_timeout);
  Py_DECREF(self->no_cancel);
  PyErr_Restore(type, value, traceback);
  free_instance(object);
}

static pt_model_port *port_at(PyObject *self, Py_ssize_t place) {
  pt_model *model = ((model_object *)self)->model;
  if (place >= 0 && (size_t)place < model->port_count) return &model->ports[place];
  if (!PyErr_Occurred()) PyErr_SetString(PyExc_IndexError, "no port has this place");
  return NULL;
}

static PyObject *model_note_port(PyObject *self, PyObject *args, PyObject *keywords) {
  static char *names[] = {"", "is_unread", "is_read_back", "is_on_device", "lacked_input", NULL};
  Py_ssize_t place;
  Py_ssize_t lacked_input;
  int is_unread;
  int is_read_back;
  int is_on_device;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "npppn", names, &place, &is_unread,
                                   &is_read_back, &is_on_device, &lacked_input))
    return NULL;
  pt_model_port *port = port_at(self, place);
  if (!port) return NULL;
  port->is_unread = is_unread;
  port->is_read_back = is_read_back;
  port->is_on_device = is_on_device;
  port->lacked_input = lacked_input < 0 ? PT_NOWHERE : (size_t)lacked_input;
  Py_RETURN_NONE;
}

static PyObject *model_contract(PyObject *self, PyObject *place) {
  const pt_model_port *port = port_at(self, PyLong_AsSsize_t(place));
  return port ? contract_to_python(port->contract) : NULL;
}

static PyObject *model_find(PyObject *self, PyObject *const *args, Py_ssize_t count) {
  size_t place;
  if (!expect_arguments(count, 2) ||
      !find_place((model_object *)self, (pt_side)PyLong_AsLong(args[1]), args[0], &place))
    return NULL;
  return PyLong_FromSize_t(place);
}

static PyObject *model_require(PyObject *object, PyObject *Py_UNUSED(unused)) {
  const model_object *self = (model_object *)object;
  const pt_status status = pt_gate_check(&self->model->gate);
  return status == PT_OK ? Py_NewRef(self->program) : raise_status(status);
}

static PyObject *get_is_closed(PyObject *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(atomic_load(&((model_object *)self)->model->gate.is_closed));
}

static PyObject *call_inside(model_object *self, bool is_exclusive, PyObject *function) {
  call_object *call = call_new(self, PT_NO_TIMEOUT, NULL);
  if (!call) return NULL;
  pt_turn turn;
  const pt_status status = pt_gate_enter(&self->model->gate, is_exclusive, &call->stop, &turn);
  PyObject *result = status == PT_OK ? PyObject_CallFunctionObjArgs(function, self->program, NULL)
                                     : raise_failure(call, status);
  if (status == PT_OK) pt_gate_leave(&turn);
  if (PyErr_Occurred()) Py_CLEAR(result);
  Py_DECREF(call);
  return result;
}

static PyObject *model_beside_runs(PyObject *object, PyObject *function) {
  model_object *self = (model_object *)object;
  return call_inside(self, self->model->traits.takes_turns, function);
}

static PyObject *model_between_runs(PyObject *object, PyObject *function) {
  model_object *self = (model_object *)object;
  if (pt_gate_has_this_thread(&self->model->gate))
    return raise_message(PT_ERROR_STATE, "this thread is inside a run of %R", self->name);
  return call_inside(self, true, function);
}

static PyObject *model_close(PyObject *object, PyObject *Py_UNUSED(unused)) {
  model_object *self = (model_object *)object;
  call_object *call = call_new(self, PT_NO_TIMEOUT, NULL);
  if (!call) return NULL;
  const pt_status status = pt_gate_close(&self->model->gate, &call->stop);
  if (status != PT_OK && !PyErr_Occurred()) raise_failure(call, status);
  Py_DECREF(call);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

bool models_init(PyObject *module) {
  static PyMemberDef members[] = {
      {"no_cancel", T_OBJECT_EX, offsetof(model_object, no_cancel), READONLY, NULL}, {0}};
  static PyGetSetDef fields[] = {{.name = "is_closed", .get = get_is_closed}, {0}};
  static PyMethodDef methods[] = {
      {"note_port", (PyCFunction)(void (*)(void))model_note_port, METH_VARARGS | METH_KEYWORDS,
       NULL},
      {"contract", model_contract, METH_O, NULL},
      {"find", FASTCALL(model_find), NULL},
      {"require", model_require, METH_NOARGS, NULL},
      {"begin", FASTCALL(call_begin), NULL},
      {"run", FASTCALL(call_run), NULL},
      {"beside_runs", model_beside_runs, METH_O, NULL},
      {"between_runs", model_between_runs, METH_O, NULL},
      {"close", model_close, METH_NOARGS, NULL},
      {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)model_new}, {Py_tp_dealloc, (void *)model_dealloc},
      {Py_tp_members, members},       {Py_tp_getset, fields},
      {Py_tp_methods, methods},       {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Model",
      .basicsize = sizeof(model_object),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  model_type = add_type(module, &spec);
  return model_type != NULL;
}
