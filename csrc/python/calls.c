/* A Call takes Python's arguments into a pt_call, and its results out. Its three steps are `begin`,
 * `execute` and `finish`. A plain run takes them all in one call from Python, so that no exception
 * can come between them. An awaited run executes on another thread, and finishes only if its task
 * is still there to take the results. */
#include "running.h"

static const double SECOND_NS = 1e9;
static const double LONGEST_TIMEOUT_SECONDS = 1e9;

/* The arguments of `begin` and `run`. */
enum { BINDING, TENSORS, INPUTS, OUTPUTS, OPS, TIMEOUT, CANCEL, ARGUMENT_COUNT };

static PyTypeObject *call_type;

call_object *call_new(model_object *model, int64_t timeout_ns, pt_cancel_token *token) {
  call_object *self = (call_object *)PyType_GenericAlloc(call_type, 0);
  if (!self) return NULL;
  self->model = (model_object *)Py_NewRef((PyObject *)model);
  pt_cancel_token_retain(token);
  pt_stop_init(&self->stop, model->model->name, timeout_ns, token);
  self->stop.host = &python_host;
  self->stop.host_context = self;
  return self;
}

call_object *call_from_python(PyObject *object) {
  if (Py_TYPE(object) == call_type) return (call_object *)object;
  PyErr_Format(PyExc_TypeError, "expected a Call, got %R", (PyObject *)Py_TYPE(object));
  return NULL;
}

static void end_call(void *call) {
  pt_call_end(call);
}

/* Lets go of the memory and of the binding. A traceback may keep the object itself for long. */
static void let_go(call_object *self) {
  pt_call *call = self->call;
  self->call = NULL;
  if (call) release_and_drain(end_call, call);
  Py_CLEAR(self->failure);
  Py_CLEAR(self->destinations);
  Py_CLEAR(self->runner);
  Py_CLEAR(self->binding);
}

static void call_dealloc(PyObject *object) {
  call_object *self = (call_object *)object;
  let_go(self);
  pt_cancel_token_release(self->stop.token);
  Py_XDECREF(self->origin);
  Py_XDECREF(self->wanted);
  Py_XDECREF(self->ops);
  Py_DECREF(self->model);
  free_instance(object);
}

/* Begin. */

static bool read_timeout(const model_object *model, PyObject *timeout, int64_t *out_timeout_ns) {
  *out_timeout_ns = PT_NO_TIMEOUT;
  if (timeout == Py_None) return true;
  if (model->no_timeout != Py_None)
    return raise_message(PT_ERROR_ARGUMENT, "%S", model->no_timeout);
  const double seconds = PyFloat_AsDouble(timeout);
  if (PyBool_Check(timeout) || (seconds == -1 && PyErr_Occurred())) {
    PyErr_Clear();
    return PyErr_Format(PyExc_TypeError,
                        "'timeout' must be a number of seconds or None, got %.200R", timeout);
  }
  if (!(seconds >= 0))
    return raise_message(PT_ERROR_ARGUMENT, "'timeout' must be 0 or more seconds, got %R", timeout);
  if (seconds < LONGEST_TIMEOUT_SECONDS) *out_timeout_ns = (int64_t)(seconds * SECOND_NS);
  return true;
}

static bool read_token(const model_object *model, PyObject *cancel, pt_cancel_token **out_token) {
  *out_token = cancel == Py_None ? NULL : token_from_python(cancel);
  if (*out_token && model->no_cancel != Py_None)
    return raise_message(PT_ERROR_ARGUMENT, "cancel= %S", model->no_cancel);
  return cancel == Py_None || *out_token;
}

static PyObject *names_to_tuple(PyObject *names) {
  return PyUnicode_Check(names) ? PyTuple_Pack(1, names) : PySequence_Tuple(names);
}

static bool choose_work(call_object *self, PyObject *outputs, PyObject *ops) {
  self->ops = names_to_tuple(ops);
  if (!self->ops) return false;
  self->call->has_ops = PyTuple_Size(self->ops) > 0;
  if (self->call->has_ops) {
    PyObject *program = PyObject_CallMethod((PyObject *)self->model, "require", NULL);
    PyObject *checked =
        program ? PyObject_CallMethod(program, "check_ops", "(O)", self->ops) : NULL;
    Py_XDECREF(program);
    if (!checked) return false;
    Py_DECREF(checked);
  }
  if (outputs == Py_None) {
    const pt_status status = pt_call_want_usable(self->call, true);
    return status == PT_OK || raise_status(status);
  }
  self->wanted = names_to_tuple(outputs);
  if (!self->wanted) return false;
  for (Py_ssize_t i = 0; i < PyTuple_Size(self->wanted); i++) {
    size_t place;
    if (!find_place(self->model, PT_SIDE_OUTPUT, PyTuple_GetItem(self->wanted, i), &place))
      return false;
    self->call->requests[place].is_returned = true;
  }
  return true;
}

/* Takes `memory` over: a Handle, None, or NULL after an exception. */
static bool set_memory(const call_object *self, size_t place, PyObject *memory) {
  pt_tensor *tensor = memory && memory != Py_None ? handle_tensor(memory) : NULL;
  const bool is_set = tensor || memory == Py_None;
  pt_tensor_retain(tensor);
  if (is_set) pt_call_set_memory(self->call, place, tensor);
  Py_XDECREF(memory);
  return is_set;
}

static bool pass_input(const call_object *self, size_t place, PyObject *value) {
  pt_contract *contract = self->model->model->ports[place].contract;
  pt_request *request = &self->call->requests[place];
  request->is_passed = true;
  request->is_hosts = false;
  pt_tensor *tensor = NULL;
  if (value != Py_None && !share_plainly(value, contract->port.dtype, self->call->origin, &tensor))
    return false;
  if (tensor || value == Py_None) {
    pt_call_set_memory(self->call, place, tensor);
    return true;
  }
  return set_memory(self, place,
                    PyObject_CallFunction(helpers.memory_for, "NOO", contract_to_python(contract),
                                          PyTuple_GetItem(self->model->infos, (Py_ssize_t)place),
                                          value));
}

static PyObject *inputs_to_dict(const model_object *model, PyObject *inputs) {
  if (PyDict_CheckExact(inputs)) return Py_NewRef(inputs);
  if (PyObject_HasAttrString(inputs, "keys"))
    return PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, inputs, NULL);
  PyObject *names = PyDict_Keys(model->input_places);
  PyObject *kind = names ? PyType_GetName(Py_TYPE(inputs)) : NULL;
  if (kind)
    PyErr_Format(PyExc_TypeError, "'inputs' must be a dict by name, with keys from %.600R; got %U",
                 names, kind);
  Py_XDECREF(names);
  Py_XDECREF(kind);
  return NULL;
}

static bool pass_inputs(const call_object *self, PyObject *inputs) {
  PyObject *dict = inputs_to_dict(self->model, inputs);
  bool is_whole = dict != NULL;
  PyObject *name;
  PyObject *value;
  for (Py_ssize_t at = 0; is_whole && PyDict_Next(dict, &at, &name, &value);) {
    size_t place;
    Py_INCREF(value); /* converting it runs Python code, which may change the dict */
    is_whole =
        find_place(self->model, PT_SIDE_INPUT, name, &place) && pass_input(self, place, value);
    Py_DECREF(value);
  }
  Py_XDECREF(dict);
  return is_whole;
}

/* For an output with raw bytes, or at the start of a chain. See programs/destinations.py. */
static bool follow_output(call_object *self, size_t place, PyObject *tensor) {
  if (!self->destinations) self->destinations = PyDict_New();
  PyObject *destination =
      self->destinations ? PyObject_CallMethod(tensor, "_destination", NULL) : NULL;
  PyObject *key = destination ? PyLong_FromSize_t(place) : NULL;
  const bool is_kept = key && PyDict_SetItem(self->destinations, key, destination) == 0;
  Py_XDECREF(key);
  Py_XDECREF(destination);
  if (!is_kept) return false;
  PyObject *is_raw_bytes = PyObject_GetAttrString(destination, "is_raw_bytes");
  self->call->requests[place].is_raw_bytes = is_raw_bytes == Py_True;
  Py_XDECREF(is_raw_bytes);
  return is_raw_bytes && set_memory(self, place, PyObject_GetAttrString(destination, "memory"));
}

/* Asks each GraphTensor that points at something which only Python can follow. */
static bool follow_chains(call_object *self, PyObject *tensors) {
  const pt_model *model = self->model->model;
  for (size_t place = 0; place < model->port_count; place++) {
    const pt_request *request = &self->call->requests[place];
    const bool is_input = place < model->input_count;
    if (!request->is_hosts || !(is_input || request->is_returned)) continue;
    PyObject *tensor = PySequence_GetItem(tensors, (Py_ssize_t)place);
    if (!tensor) { /* a reset has emptied the list */
      PyErr_Clear();
      return raise_status(pt_gate_check(&model->gate));
    }
    const bool is_followed =
        is_input ? set_memory(self, place, PyObject_CallMethod(tensor, "_memory_for_run", NULL))
                 : follow_output(self, place, tensor);
    Py_DECREF(tensor);
    if (!is_followed) return false;
  }
  return true;
}

static bool read_arguments(call_object *self, PyObject *const *args) {
  pt_binding *binding = args[BINDING] == Py_None ? NULL : binding_from_python(args[BINDING]);
  if (!binding && args[BINDING] != Py_None) return false;
  self->binding = Py_NewRef(args[BINDING]);
  const pt_status status = pt_call_begin(self->model->model, binding, &self->stop, &self->call);
  if (status != PT_OK) return raise_status(status);
  if (!self->call->copies_forbidden && PySet_Size(helpers.forbidders) > 0)
    self->call->copies_forbidden = "memory.no_copies()";
  self->origin = current_origin(&self->call->origin);
  return self->origin && choose_work(self, args[OUTPUTS], args[OPS]) &&
         (args[INPUTS] == Py_None || pass_inputs(self, args[INPUTS])) &&
         (!binding || follow_chains(self, args[TENSORS]));
}

PyObject *call_begin(PyObject *object, PyObject *const *args, Py_ssize_t count) {
  model_object *model = (model_object *)object;
  int64_t timeout_ns;
  pt_cancel_token *token;
  if (!expect_arguments(count, ARGUMENT_COUNT) ||
      !read_timeout(model, args[TIMEOUT], &timeout_ns) || !read_token(model, args[CANCEL], &token))
    return NULL;
  call_object *self = call_new(model, timeout_ns, token);
  if (self && !read_arguments(self, args)) Py_CLEAR(self);
  return (PyObject *)self;
}

/* Execute. */

static pt_status run_observed(call_object *self) {
  PyObject *observing = NULL;
  if (PyList_Size(helpers.observers) > 0) {
    observing = PyObject_CallFunctionObjArgs(helpers.observe, self->model->name, NULL);
    if (!observing) return keep_failure(self);
  }
  if (!self->model->is_in_python) self->without_gil = PyEval_SaveThread();
  pt_status status = pt_call_run(self->call);
  if (self->without_gil) PyEval_RestoreThread(self->without_gil);
  self->without_gil = NULL;
  if (!observing) return status;

  PyObject *message = PyBytes_FromString(pt_error_message());
  PyObject *closed = message ? PyObject_CallMethod(observing, "close", NULL) : NULL;
  if (closed) pt_error_set_message(PyBytes_AsString(message));
  if (!closed) status = keep_failure(self);
  Py_XDECREF(closed);
  Py_XDECREF(message);
  Py_DECREF(observing);
  return status;
}

static bool execute(call_object *self) {
  pt_model *model = self->model->model;
  pt_turn turn;
  self->is_running = true;
  const pt_status entered =
      pt_gate_enter(&model->gate, model->traits.takes_turns, &self->stop, &turn);
  const pt_status status = entered == PT_OK ? run_observed(self) : entered;
  if (status != PT_OK) raise_failure(self, status);
  Py_CLEAR(self->runner);
  if (entered == PT_OK) pt_gate_leave(&turn);
  self->is_running = false;
  self->has_succeeded = !PyErr_Occurred();
  if (!self->has_succeeded || self->is_abandoned) let_go(self);
  return self->has_succeeded;
}

/* Finish. */

static bool add_result(const call_object *self, PyObject *results, size_t place, PyObject *name) {
  pt_tensor *result = self->call->ports[place].result;
  if (!result) return true;
  const bool is_text = self->model->model->ports[place].contract->port.kind == PT_PORT_TEXT;
  PyObject *value = is_text ? PyObject_CallFunction(helpers.unpack_text, "N", handle_of(result))
                            : tensor_from_handle(handle_of(result));
  const bool is_added = value && PyDict_SetItem(results, name, value) == 0;
  Py_XDECREF(value);
  return is_added;
}

/* In the order in which they were asked for, or else the model's. */
static PyObject *gather_results(const call_object *self) {
  PyObject *results = PyDict_New();
  bool is_whole = results != NULL;
  PyObject *name;
  if (self->wanted) {
    for (Py_ssize_t i = 0; is_whole && i < PyTuple_Size(self->wanted); i++) {
      size_t place;
      name = PyTuple_GetItem(self->wanted, i);
      is_whole = find_place(self->model, PT_SIDE_OUTPUT, name, &place) &&
                 add_result(self, results, place, name);
    }
  } else {
    PyObject *place;
    for (Py_ssize_t at = 0;
         is_whole && PyDict_Next(self->model->output_places, &at, &name, &place);)
      is_whole = add_result(self, results, PyLong_AsSize_t(place), name);
  }
  if (!is_whole) Py_CLEAR(results);
  return results;
}

static bool tell_destinations(const call_object *self, const char *method) {
  PyObject *place;
  PyObject *destination;
  for (Py_ssize_t at = 0;
       self->destinations && PyDict_Next(self->destinations, &at, &place, &destination);) {
    pt_tensor *result = self->call->ports[PyLong_AsSize_t(place)].result;
    if (!result) continue;
    PyObject *told = PyObject_CallMethod(destination, method, "N", handle_of(result));
    if (!told) return false;
    Py_DECREF(told);
  }
  return true;
}

/* All that can fail comes before the commit. */
static PyObject *finish(call_object *self) {
  PyObject *results = gather_results(self);
  if (results && tell_destinations(self, "check") && tell_destinations(self, "show")) {
    pt_call_commit(self->call);
  } else {
    Py_CLEAR(results);
  }
  let_go(self);
  return results;
}

PyObject *call_run(PyObject *model, PyObject *const *args, Py_ssize_t count) {
  call_object *self = (call_object *)call_begin(model, args, count);
  if (!self) return NULL;
  PyObject *results = execute(self) ? finish(self) : NULL;
  Py_DECREF(self);
  return results;
}

/* The steps by themselves, and what a service may ask. */

static PyObject *call_execute(PyObject *object, PyObject *Py_UNUSED(unused)) {
  call_object *self = (call_object *)object;
  if (!self->call || self->is_running || self->has_succeeded) Py_RETURN_NONE;
  return execute(self) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *call_finish(PyObject *object, PyObject *Py_UNUSED(unused)) {
  call_object *self = (call_object *)object;
  if (self->call && self->has_succeeded) return finish(self);
  return raise_message(PT_ERROR_STATE, "this run has no results to give");
}

static PyObject *call_abandon(PyObject *object, PyObject *Py_UNUSED(unused)) {
  call_object *self = (call_object *)object;
  self->is_abandoned = true;
  if (self->is_running) {
    pt_stop_cancel(&self->stop);
  } else {
    let_go(self);
  }
  return PyBool_FromLong(self->is_running);
}

static PyObject *call_check(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return none_from_status(pt_stop_check(&((call_object *)self)->stop));
}

static PyObject *get_remaining(PyObject *self, void *Py_UNUSED(closure)) {
  const int64_t left_ns = pt_stop_remaining_ns(&((call_object *)self)->stop);
  return left_ns == PT_NO_TIMEOUT ? Py_NewRef(Py_None)
                                  : PyFloat_FromDouble((double)left_ns / SECOND_NS);
}

bool calls_init(PyObject *module) {
  static PyGetSetDef fields[] = {{.name = "remaining", .get = get_remaining}, {0}};
  static PyMethodDef methods[] = {
      {"execute", call_execute, METH_NOARGS, NULL},
      {"finish", call_finish, METH_NOARGS, NULL},
      {"abandon", call_abandon, METH_NOARGS, NULL},
      {"check", call_check, METH_NOARGS, NULL},
      {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, (void *)call_dealloc}, {Py_tp_getset, fields}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Call",
      .basicsize = sizeof(call_object),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  call_type = add_type(module, &spec);
  return call_type != NULL;
}
