/* The two loops over a run's ports, for memory that needs nothing done to it.
 *
 * They refuse nothing and explain nothing. Whatever they do not recognise is left, unchanged, to
 * the rules in programs/run.py. A port's cell is a list whose first item is what it points at:
 * None, a Handle for a plain tensor or an adopted result, or anything else for the rest. */
#include <string.h>

#include "stop.h"

enum { OPEN = -1, NOWHERE = -1, SMALLEST_PAGE_BYTES = 4096 };

typedef struct input_rule {
  PyObject *name;
  pt_dtype dtype; /* PT_DTYPE_INVALID recognises nothing */
  int32_t rank;
  int64_t shape[PT_MAX_RANK];
  const char *layout;
  uintptr_t alignment_bytes;
  bool is_quantized;
  bool may_be_absent;
  bool may_be_lent;
} input_rule;

typedef struct output_rule {
  PyObject *name;
  Py_ssize_t cell;
  PyObject *label;       /* None, or what gives a result the port's layout and quantization */
  Py_ssize_t carried_to; /* an input's place */
  bool is_returned;
} output_rule;

typedef struct shortcut {
  PyObject_HEAD
  PyObject *arguments; /* which hold all that is borrowed here */
  PyTypeObject *tensor_type;
  Py_ssize_t overread_bytes;
  pt_account *account; /* the model's, which is charged for the results */
  Py_ssize_t input_count;
  Py_ssize_t output_count;
  input_rule *inputs;
  output_rule *outputs;
} shortcut;

static PyObject *handle_attribute;

static PyObject *cell_content(PyObject *cells, Py_ssize_t place) {
  return cells == Py_None ? Py_None : PyList_GetItem(PyTuple_GetItem(cells, place), 0);
}

static bool has_shape(const input_rule *rule, const pt_tensor *tensor) {
  if (rule->rank == OPEN) return true;
  if (pt_tensor_rank(tensor) != rule->rank) return false;
  const int64_t *shape = pt_tensor_shape(tensor);
  for (int32_t axis = 0; axis < rule->rank; axis++) {
    if (rule->shape[axis] != OPEN && rule->shape[axis] != shape[axis]) return false;
  }
  const char *layout = rule->layout ? pt_tensor_layout(tensor) : NULL;
  return !layout || strcmp(layout, rule->layout) == 0;
}

/* What is read past the end is discarded, so all that matters is that those bytes are mapped. */
static bool can_be_overread(const pt_tensor *tensor, int64_t overread_bytes) {
  if (overread_bytes == 0) return true;
  const pt_buffer *root = pt_tensor_buffer(tensor);
  const int64_t size_bytes = pt_tensor_size_bytes(tensor);
  const uintptr_t end = (uintptr_t)pt_tensor_data(tensor) + (uintptr_t)size_bytes;
  if (size_bytes == 0 || (int64_t)((0 - end) % SMALLEST_PAGE_BYTES) >= overread_bytes) return true;
  return pt_tensor_offset_bytes(tensor) + size_bytes + overread_bytes <=
         pt_buffer_size_bytes(root) + pt_buffer_spare_bytes(root);
}

static bool fits(const input_rule *rule, PyObject *memory) {
  if (!is_handle(memory)) return false;
  const pt_tensor *tensor = handle_tensor(memory);
  return pt_tensor_dtype(tensor) == rule->dtype && has_shape(rule, tensor);
}

static bool can_be_lent(const shortcut *self, const input_rule *rule, const pt_tensor *tensor) {
  return rule->may_be_lent && pt_tensor_device(tensor).kind == PT_DEVICE_CPU &&
         pt_tensor_is_contiguous(tensor) &&
         ((uintptr_t)pt_tensor_data(tensor) & (rule->alignment_bytes - 1)) == 0 &&
         can_be_overread(tensor, self->overread_bytes);
}

/* The Handle of a Tensor or an array, or None. */
static PyObject *share(const shortcut *self, const input_rule *rule, PyObject *given) {
  if (Py_TYPE(given) != self->tensor_type) return borrow_array_of(given, rule->dtype);
  PyObject *memory = PyObject_GetAttr(given, handle_attribute);
  if (memory && rule->is_quantized && is_handle(memory) &&
      pt_tensor_quantization(handle_tensor(memory))) {
    Py_DECREF(memory);
    Py_RETURN_NONE;
  }
  return memory;
}

/* Makes `*list` if it is NULL, and adds an input's place, or NOWHERE for anything else. */
static bool note_unusual(PyObject **list, Py_ssize_t place) {
  if (!*list) *list = PyList_New(0);
  return *list && append_place(*list, place);
}

static PyObject *gather_inputs(const shortcut *self, PyObject *given, PyObject *cells,
                               PyObject **unusual) {
  Py_ssize_t unread = given == Py_None ? 0 : PyDict_Size(given);
  PyObject *inputs = PyTuple_New(self->input_count);
  for (Py_ssize_t i = 0; inputs && i < self->input_count; i++) {
    const input_rule *rule = &self->inputs[i];
    PyObject *value = unread ? Py_XNewRef(PyDict_GetItem(given, rule->name)) : NULL;
    PyObject *memory = value ? share(self, rule, value) : Py_NewRef(cell_content(cells, i));
    unread -= value != NULL;
    const bool is_absent = !value && memory == Py_None && rule->may_be_absent;
    Py_XDECREF(value);
    if (memory && !is_absent && !fits(rule, memory)) {
      Py_DECREF(memory);
      memory = note_unusual(unusual, i) ? Py_NewRef(Py_None) : NULL;
    } else if (memory && !is_absent && !can_be_lent(self, rule, handle_tensor(memory))) {
      if (!note_unusual(unusual, i)) Py_CLEAR(memory);
    }
    if (!memory || PyTuple_SetItem(inputs, i, memory) < 0) Py_CLEAR(inputs);
  }
  if (inputs && unread && !note_unusual(unusual, NOWHERE)) Py_CLEAR(inputs);
  return inputs;
}

static bool adopts(PyObject *content) {
  return content == Py_None || is_handle(content);
}

static PyObject *gather(PyObject *object, PyObject *const *args, Py_ssize_t count) {
  const shortcut *self = (shortcut *)object;
  if (!expect_arguments(count, 2)) return NULL;
  PyObject *given = args[0];
  PyObject *cells = args[1];
  PyObject *unusual = NULL;
  if (given != Py_None && !PyDict_Check(given)) return PyErr_Format(PyExc_TypeError, "not a dict");
  PyObject *inputs = gather_inputs(self, given, cells, &unusual);
  bool is_plain = true;
  for (Py_ssize_t i = 0; cells != Py_None && is_plain && i < self->output_count; i++)
    is_plain = adopts(cell_content(cells, self->outputs[i].cell));
  PyObject *gathered = NULL;
  if (inputs && (is_plain || note_unusual(&unusual, NOWHERE)))
    gathered = PyTuple_Pack(2, inputs, unusual ? unusual : Py_None);
  Py_XDECREF(inputs);
  Py_XDECREF(unusual);
  return gathered;
}

/* A block that was allocated for this result alone cannot be an input's. */
static bool is_fresh(const pt_tensor *tensor) {
  const pt_buffer *root = pt_tensor_buffer(tensor);
  pt_allocation_description found = {.struct_size = sizeof found};
  return !root || (pt_buffer_describe(root, &found) == PT_OK && found.has_single_reference &&
                   pt_buffer_spare_bytes(root) > 0);
}

/* The memory of each output, labelled; or None if any needs more than that. */
static PyObject *plain_results(const shortcut *self, PyObject *made, PyObject *inputs,
                               PyObject *outputs) {
  bool are_fresh = true;
  bool are_as_made = true;
  for (Py_ssize_t i = 0; i < self->output_count; i++) {
    const output_rule *rule = &self->outputs[i];
    PyObject *result = PyTuple_GetItem(made, i);
    if (!result) return NULL;
    if (result == Py_None && is_handle(PyTuple_GetItem(outputs, i)) &&
        rule->carried_to == NOWHERE) {
      are_as_made = false;
      continue;
    }
    if (!is_handle(result) || PyTuple_GetItem(outputs, i) != Py_None) Py_RETURN_NONE;
    if (rule->carried_to != NOWHERE) {
      const input_rule *target = &self->inputs[rule->carried_to];
      if (target->layout || target->is_quantized || rule->label != Py_None ||
          !has_shape(target, handle_tensor(result)))
        Py_RETURN_NONE;
    }
    are_fresh = are_fresh && is_fresh(handle_tensor(result));
    are_as_made = are_as_made && rule->label == Py_None;
  }
  if (!are_fresh) {
    PyObject *places = find_overlaps(made, inputs);
    if (!places) return NULL;
    const bool has_overlaps = PyList_Size(places) > 0;
    Py_DECREF(places);
    if (has_overlaps) Py_RETURN_NONE;
  }
  for (Py_ssize_t i = 0; i < self->output_count; i++) {
    PyObject *result = PyTuple_GetItem(made, i);
    if (result != Py_None)
      pt_account_charge(self->account, pt_tensor_buffer(handle_tensor(result)));
  }
  if (are_as_made) return Py_NewRef(made);

  PyObject *results = PyTuple_New(self->output_count);
  for (Py_ssize_t i = 0; results && i < self->output_count; i++) {
    PyObject *label = self->outputs[i].label;
    PyObject *result = PyTuple_GetItem(made, i);
    if (result == Py_None) {
      result = Py_NewRef(PyTuple_GetItem(outputs, i));
    } else {
      result =
          label == Py_None ? Py_NewRef(result) : PyObject_CallFunctionObjArgs(label, result, NULL);
    }
    if (!result || PyTuple_SetItem(results, i, result) < 0) Py_CLEAR(results);
  }
  return results;
}

static PyObject *tensors_by_name(const shortcut *self, PyObject *results) {
  PyObject *tensors = PyDict_New();
  for (Py_ssize_t i = 0; tensors && i < self->output_count; i++) {
    if (!self->outputs[i].is_returned) continue;
    PyObject *memory = handle_clone(PyTuple_GetItem(results, i), NULL);
    PyObject *tensor = memory ? PyType_GenericAlloc(self->tensor_type, 0) : NULL;
    if (!tensor || PyObject_SetAttr(tensor, handle_attribute, memory) < 0 ||
        PyDict_SetItem(tensors, self->outputs[i].name, tensor) < 0)
      Py_CLEAR(tensors);
    Py_XDECREF(tensor);
    Py_XDECREF(memory);
  }
  return tensors;
}

/* Puts `content` in the cell, and what was there in `replaced`. */
static void replace(PyObject *cells, Py_ssize_t place, PyObject *content, PyObject **replaced) {
  PyObject *cell = PyTuple_GetItem(cells, place);
  *replaced = Py_NewRef(PyList_GetItem(cell, 0));
  (void)PyList_SetItem(cell, 0, Py_NewRef(content));
}

/* Points the ports at the results. Letting go of memory can run Python code, so that comes last. */
static bool commit(const shortcut *self, PyObject *results, PyObject *outputs, PyObject *cells) {
  enum { FEW = 16 };
  PyObject *few[FEW];
  const size_t most = 2 * (size_t)self->output_count;
  PyObject **replaced = most <= FEW ? few : (PyObject **)PyMem_Malloc(most * sizeof *replaced);
  if (!replaced) return PyErr_NoMemory() != NULL;
  size_t count = 0;
  for (Py_ssize_t i = 0; i < self->output_count; i++) {
    const output_rule *rule = &self->outputs[i];
    PyObject *result = PyTuple_GetItem(results, i);
    const bool was_given = PyTuple_GetItem(outputs, i) != Py_None;
    if (!was_given && adopts(cell_content(cells, rule->cell)))
      replace(cells, rule->cell, result, &replaced[count++]);
    if (rule->carried_to != NOWHERE) replace(cells, rule->carried_to, result, &replaced[count++]);
  }
  while (count) Py_DECREF(replaced[--count]);
  if (replaced != few) PyMem_Free((void *)replaced);
  return true;
}

static PyObject *finish(PyObject *object, PyObject *const *args, Py_ssize_t count) {
  const shortcut *self = (shortcut *)object;
  stop *call = expect_arguments(count, 5) ? stop_from_python(args[4]) : NULL;
  if (!call || !stop_check(call)) return NULL;
  PyObject *outputs = args[2];
  PyObject *cells = args[3];
  PyObject *made = PySequence_Tuple(args[0]);
  PyObject *results = made ? plain_results(self, made, args[1], outputs) : NULL;
  Py_XDECREF(made);
  if (!results || results == Py_None) return results;
  PyObject *tensors = tensors_by_name(self, results);
  if (tensors && cells != Py_None && !commit(self, results, outputs, cells)) Py_CLEAR(tensors);
  Py_DECREF(results);
  return tensors;
}

static bool read_input_rule(PyObject *given, input_rule *rule) {
  PyObject *dtype;
  PyObject *shape;
  Py_ssize_t alignment_bytes;
  int is_quantized;
  int may_be_absent;
  int may_be_lent;
  if (!PyArg_ParseTuple(given, "UOOznppp", &rule->name, &dtype, &shape, &rule->layout,
                        &alignment_bytes, &is_quantized, &may_be_absent, &may_be_lent))
    return false;
  rule->alignment_bytes = (uintptr_t)alignment_bytes;
  rule->is_quantized = is_quantized;
  rule->may_be_absent = may_be_absent;
  rule->may_be_lent = may_be_lent;
  rule->dtype = PT_DTYPE_INVALID;
  rule->rank = OPEN;
  return (dtype == Py_None || dtype_from_python(dtype, &rule->dtype)) &&
         (shape == Py_None || integers_from_python(shape, "shape", &rule->rank, rule->shape));
}

static bool read_output_rule(PyObject *given, output_rule *rule) {
  int is_returned;
  if (!PyArg_ParseTuple(given, "UnOnp", &rule->name, &rule->cell, &rule->label, &rule->carried_to,
                        &is_returned))
    return false;
  rule->is_returned = is_returned;
  return true;
}

static bool read_rules(shortcut *self, PyObject *inputs, PyObject *outputs) {
  self->input_count = PyTuple_Size(inputs);
  self->output_count = PyTuple_Size(outputs);
  self->inputs = PyMem_Calloc((size_t)self->input_count, sizeof *self->inputs);
  self->outputs = PyMem_Calloc((size_t)self->output_count, sizeof *self->outputs);
  if (!self->inputs || !self->outputs) return PyErr_NoMemory() != NULL;
  for (Py_ssize_t i = 0; i < self->output_count; i++) {
    if (!read_output_rule(PyTuple_GetItem(outputs, i), &self->outputs[i])) return false;
  }
  for (Py_ssize_t i = 0; i < self->input_count; i++) {
    if (!read_input_rule(PyTuple_GetItem(inputs, i), &self->inputs[i])) return false;
  }
  return true;
}

static PyObject *shortcut_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
  shortcut *self = (shortcut *)PyType_GenericAlloc(type, 0);
  if (!self) return NULL;
  self->arguments = Py_NewRef(args);
  PyObject *inputs;
  PyObject *outputs;
  PyObject *account;
  if (PyArg_ParseTuple(args, "O!O!O!nO", &PyType_Type, &self->tensor_type, &PyTuple_Type, &inputs,
                       &PyTuple_Type, &outputs, &self->overread_bytes, &account) &&
      read_rules(self, inputs, outputs)) {
    self->account = PyLong_AsVoidPtr(account);
    pt_account_retain(self->account);
    if (self->account) return (PyObject *)self;
  }
  Py_DECREF(self);
  return NULL;
}

static void shortcut_dealloc(PyObject *object) {
  shortcut *self = (shortcut *)object;
  pt_account_release(self->account);
  PyMem_Free(self->inputs);
  PyMem_Free(self->outputs);
  Py_DECREF(self->arguments);
  free_instance(object);
}

static PyObject *is_overreadable(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *memory;
  long long overread_bytes;
  if (!PyArg_ParseTuple(args, "OL", &memory, &overread_bytes)) return NULL;
  const pt_tensor *tensor = handle_tensor(memory);
  return tensor ? PyBool_FromLong(can_be_overread(tensor, overread_bytes)) : NULL;
}

bool shortcut_init(PyObject *module) {
  static PyMethodDef methods[] = {
      {"gather", FASTCALL(gather), NULL}, {"finish", FASTCALL(finish), NULL}, {0}};
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)shortcut_new},
      {Py_tp_dealloc, (void *)shortcut_dealloc},
      {Py_tp_methods, methods},
      {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Shortcut",
      .basicsize = sizeof(shortcut),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  static PyMethodDef functions[] = {{"can_be_overread", is_overreadable, METH_VARARGS, NULL}, {0}};
  handle_attribute = PyUnicode_InternFromString("_handle");
  return handle_attribute && add_type(module, &spec) &&
         PyModule_AddFunctions(module, functions) == 0;
}
