/* The table through which a service that is written in Python enters a run. It has the GIL.
 * pytensor/programs/service.py describes the other side. */
#include "running.h"

enum { MOST_RUNNERS = 256 };

/* The fields of a Forecast, and of a Transient. */
enum { SHAPE, OBSTACLE, KEPT, INNER };
enum { TRANSIENT_MEMORY, TRANSIENT_OBSTACLE };

static const pt_obstacle allocates_results = {"the runtime allocates its own results",
                                              "Give the output no memory."};

static PyObject *obstacles; /* from each Obstacle that has been seen to its pt_obstacle, for good */
static struct {
  PyObject *unread;
  PyObject *input_obstacles;
  PyObject *copies_inside;
  PyObject *foresee;
  PyObject *run;
} words;

static bool read_obstacle(PyObject *given, const pt_obstacle **out_obstacle) {
  *out_obstacle = NULL;
  if (!given || given == Py_None) return given != NULL;
  PyObject *known = PyDict_GetItemWithError(obstacles, given);
  if (!known) {
    pt_obstacle made;
    if (PyErr_Occurred() || !PyArg_ParseTuple(given, "ss", &made.reason, &made.way_out))
      return false;
    known = PyByteArray_FromStringAndSize((const char *)&made, sizeof made);
    const bool is_kept = known && PyDict_SetItem(obstacles, given, known) == 0;
    Py_XDECREF(known);
    if (!is_kept) return false;
  }
  *out_obstacle = (const pt_obstacle *)(void *)PyByteArray_AsString(known);
  return true;
}

static PyObject *name_at(const model_object *model, size_t place) {
  return PyObject_GetAttrString(PyTuple_GetItem(model->infos, (Py_ssize_t)place), "name");
}

static PyObject *make_runner(const call_object *self) {
  const model_object *model = self->model;
  PyObject *names = PyList_New(0);
  for (size_t place = model->model->input_count; names && place < model->model->port_count;
       place++) {
    if (!self->call->ports[place].is_wanted) continue;
    PyObject *name = name_at(model, place);
    if (!name || PyList_Append(names, name) < 0) Py_CLEAR(names);
    Py_XDECREF(name);
  }
  PyObject *runner =
      names ? PyObject_CallMethod(model->program, "runner", "NO", PyList_AsTuple(names), self->ops)
            : NULL;
  Py_XDECREF(names);
  return runner;
}

/* A service prepares a Runner once for each choice of outputs and ops. */
static PyObject *find_runner(const call_object *self) {
  const pt_model *model = self->model->model;
  const size_t count = model->port_count - model->input_count;
  PyObject *wanted = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)count);
  if (!wanted) return NULL;
  for (size_t i = 0; i < count; i++)
    PyBytes_AsString(wanted)[i] = (char)self->call->ports[model->input_count + i].is_wanted;
  PyObject *choice = PyTuple_Pack(2, wanted, self->ops);
  Py_DECREF(wanted);
  PyObject *runners = self->model->runners;
  PyObject *runner = choice ? Py_XNewRef(PyDict_GetItemWithError(runners, choice)) : NULL;
  if (!runner && !PyErr_Occurred()) {
    if (PyDict_Size(runners) >= MOST_RUNNERS) PyDict_Clear(runners);
    runner = make_runner(self);
    if (runner && PyDict_SetItem(runners, choice, runner) < 0) Py_CLEAR(runner);
  }
  Py_XDECREF(choice);
  return runner;
}

static bool mark_inputs(const call_object *self, PyObject *unread, PyObject *input_obstacles) {
  if (PyObject_Size(unread) == 0 && PyObject_Size(input_obstacles) == 0) return true;
  PyObject *name;
  PyObject *place;
  for (Py_ssize_t at = 0;
       !PyErr_Occurred() && PyDict_Next(self->model->input_places, &at, &name, &place);) {
    pt_call_port *port = &self->call->ports[PyLong_AsSize_t(place)];
    const int is_unread = PySequence_Contains(unread, name);
    port->is_unread = is_unread > 0;
    if (is_unread < 0 || PySequence_Contains(input_obstacles, name) <= 0) continue;
    PyObject *obstacle = PyObject_GetItem(input_obstacles, name);
    (void)read_obstacle(obstacle, &port->obstacle);
    Py_XDECREF(obstacle);
  }
  return !PyErr_Occurred();
}

static pt_status choose(void *Py_UNUSED(program), pt_call *call) {
  call_object *self = call->stop->host_context;
  if (!self->runner) self->runner = find_runner(self);
  PyObject *unread = self->runner ? PyObject_GetAttr(self->runner, words.unread) : NULL;
  PyObject *input_obstacles = unread ? PyObject_GetAttr(self->runner, words.input_obstacles) : NULL;
  const bool is_marked = input_obstacles && mark_inputs(self, unread, input_obstacles);
  Py_XDECREF(unread);
  Py_XDECREF(input_obstacles);
  return is_marked ? PT_OK : keep_failure(self);
}

static PyObject *handle_or_none(pt_tensor *tensor) {
  return tensor ? handle_of(tensor) : Py_NewRef(Py_None);
}

/* Before they are staged, they are as the caller gave them. */
static PyObject *gather_inputs(const pt_call *call) {
  PyObject *inputs = PyTuple_New((Py_ssize_t)call->model->input_count);
  for (size_t place = 0; inputs && place < call->model->input_count; place++) {
    const pt_call_port *port = &call->ports[place];
    PyObject *memory = handle_or_none(port->lent ? port->lent : port->ordered);
    if (!memory || PyTuple_SetItem(inputs, (Py_ssize_t)place, memory) < 0) Py_CLEAR(inputs);
  }
  return inputs;
}

static PyObject *gather_outputs(const pt_call *call) {
  Py_ssize_t count = 0;
  for (size_t place = 0; place < call->model->port_count; place++)
    count += call->ports[place].is_wanted;
  PyObject *outputs = PyTuple_New(count);
  count = 0;
  for (size_t place = 0; outputs && place < call->model->port_count; place++) {
    if (!call->ports[place].is_wanted) continue;
    PyObject *memory = handle_or_none(call->ports[place].lent);
    if (!memory || PyTuple_SetItem(outputs, count++, memory) < 0) Py_CLEAR(outputs);
  }
  return outputs;
}

static pt_status take_forecast(call_object *self, PyObject *name, PyObject *forecast) {
  size_t place;
  PyObject *shape = PyTuple_GetItem(forecast, SHAPE);
  if (!shape || !find_place(self->model, PT_SIDE_OUTPUT, name, &place)) return keep_failure(self);
  pt_call_port *port = &self->call->ports[place];
  int32_t rank = -1;
  int64_t sizes[PT_MAX_RANK];
  if ((shape != Py_None && !integers_from_python(shape, "shape", &rank, sizes)) ||
      !read_obstacle(PyTuple_GetItem(forecast, OBSTACLE), &port->obstacle) ||
      !read_obstacle(PyTuple_GetItem(forecast, KEPT), &port->kept) ||
      !read_obstacle(PyTuple_GetItem(forecast, INNER), &port->inner))
    return keep_failure(self);
  if (!port->is_wanted) port->obstacle = port->kept = NULL;
  if (rank < 0) return PT_OK;
  port->inner_bytes = pt_dtype_size_bytes(self->model->model->ports[place].contract->port.dtype);
  for (int32_t axis = 0; axis < rank; axis++) port->inner_bytes *= sizes[axis];
  return pt_call_expect(self->call, place, rank, sizes);
}

static bool has_memory_given(const pt_call *call) {
  for (size_t place = call->model->input_count; place < call->model->port_count; place++) {
    const pt_request *request = &call->requests[place];
    if (call->ports[place].is_wanted && (request->memory || request->is_raw_bytes)) return true;
  }
  return false;
}

static pt_status foresee(void *Py_UNUSED(program), pt_call *call) {
  call_object *self = call->stop->host_context;
  PyObject *copies_inside = PyObject_GetAttr(self->runner, words.copies_inside);
  if (!copies_inside) return keep_failure(self);
  const bool matters = copies_inside == Py_True || has_memory_given(call);
  Py_DECREF(copies_inside);
  if (!matters) return PT_OK;

  for (size_t place = call->model->input_count; place < call->model->port_count; place++) {
    if (call->ports[place].is_wanted) call->ports[place].obstacle = &allocates_results;
  }
  PyObject *inputs = gather_inputs(call);
  PyObject *forecasts =
      inputs ? PyObject_CallMethodObjArgs(self->runner, words.foresee, inputs, NULL) : NULL;
  pt_status status = forecasts && PyDict_Size(forecasts) >= 0 ? PT_OK : keep_failure(self);
  PyObject *name;
  PyObject *forecast;
  for (Py_ssize_t at = 0; status == PT_OK && PyDict_Next(forecasts, &at, &name, &forecast);)
    status = take_forecast(self, name, forecast);
  Py_XDECREF(inputs);
  Py_XDECREF(forecasts);
  return status;
}

static bool take_result(pt_call_port *port, PyObject *result) {
  if (!result || result == Py_None) return result != NULL;
  if (PyTuple_Check(result)) {
    if (!read_obstacle(PyTuple_GetItem(result, TRANSIENT_OBSTACLE), &port->kept)) return false;
    result = PyTuple_GetItem(result, TRANSIENT_MEMORY);
  }
  port->result = handle_tensor(result);
  pt_tensor_retain(port->result);
  return port->result != NULL;
}

static pt_status invoke(void *Py_UNUSED(program), pt_call *call) {
  call_object *self = call->stop->host_context;
  PyObject *inputs = gather_inputs(call);
  PyObject *outputs = inputs ? gather_outputs(call) : NULL;
  PyObject *made =
      outputs ? PyObject_CallMethodObjArgs(self->runner, words.run, inputs, outputs, self, NULL)
              : NULL;
  PyObject *results = made ? PySequence_Tuple(made) : NULL;
  bool is_whole = results != NULL;
  Py_ssize_t next = 0;
  for (size_t place = 0; is_whole && place < call->model->port_count; place++) {
    if (call->ports[place].is_wanted)
      is_whole = take_result(&call->ports[place], PyTuple_GetItem(results, next++));
  }
  const pt_status status = is_whole ? PT_OK : keep_failure(self);
  Py_XDECREF(inputs);
  Py_XDECREF(outputs);
  Py_XDECREF(made);
  Py_XDECREF(results);
  return status;
}

const pt_service python_service = {choose, foresee, invoke};

bool service_init(PyObject *module) {
  obstacles = PyDict_New();
  words.unread = PyUnicode_InternFromString("unread");
  words.input_obstacles = PyUnicode_InternFromString("input_obstacles");
  words.copies_inside = PyUnicode_InternFromString("copies_inside");
  words.foresee = PyUnicode_InternFromString("foresee");
  words.run = PyUnicode_InternFromString("run");
  return !PyErr_Occurred() &&
         PyModule_AddStringConstant(module, "SHAPE_UNKNOWN",
                                    pt_obstacle_for(PT_REASON_SHAPE_UNKNOWN)->reason) == 0;
}
