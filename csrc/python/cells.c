/* A Cell is a pt_slot: what one GraphTensor points at. */
#include "running.h"

typedef struct cell {
  PyObject_HEAD
  pt_slot *slot;
  /* Every live cell is on one ring, so that a report can say who holds a root. */
  struct cell *previous;
  struct cell *next;
} cell;

static PyTypeObject *cell_type;
static cell ring = {.previous = &ring, .next = &ring};

static pt_slot *slot_of(PyObject *self) {
  return ((cell *)self)->slot;
}

static void release_slot(void *slot) {
  pt_slot_release(slot);
}

PyObject *cell_adopt(pt_slot *slot) {
  cell *self = PyObject_New(cell, cell_type);
  if (!self) {
    release_and_drain(release_slot, slot);
    return NULL;
  }
  self->slot = slot;
  self->previous = ring.previous;
  self->next = &ring;
  ring.previous->next = self;
  ring.previous = self;
  return (PyObject *)self;
}

static void cell_dealloc(PyObject *object) {
  cell *self = (cell *)object;
  pt_slot *slot = self->slot;
  self->previous->next = self->next;
  self->next->previous = self->previous;
  free_instance(object);
  release_and_drain(release_slot, slot);
}

static PyObject *cell_read(PyObject *self, PyObject *Py_UNUSED(unused)) {
  const pt_content content = pt_slot_read(slot_of(self));
  return Py_BuildValue("iN", (int)content.kind,
                       content.tensor ? handle_in_passing(content.tensor) : Py_NewRef(Py_None));
}

/* Takes the tensor over, which may be NULL. */
static bool append_memory(PyObject *list, pt_tensor *tensor) {
  if (!tensor) return true;
  PyObject *memory = handle_adopt(tensor);
  const bool is_added = memory && PyList_Append(list, memory) == 0;
  Py_XDECREF(memory);
  return is_added;
}

/* Nothing here can start the collector, which would change the ring. */
static bool append_held(PyObject *list, pt_slot *slot) {
  return append_memory(list, pt_slot_read(slot).tensor) &&
         append_memory(list, pt_slot_read_initial(slot).tensor);
}

static PyObject *cell_held(PyObject *self, PyObject *Py_UNUSED(unused)) {
  PyObject *list = PyList_New(0);
  if (list && !append_held(list, slot_of(self))) Py_CLEAR(list);
  return list;
}

PyObject *held_by_all_cells(void) {
  PyObject *list = PyList_New(0);
  bool is_whole = list != NULL;
  for (const cell *each = ring.next; is_whole && each != &ring; each = each->next)
    is_whole = append_held(list, each->slot);
  if (!is_whole) Py_CLEAR(list);
  return list;
}

typedef struct change {
  pt_slot *slot;
  pt_content content;
} change;

static bool read_content(PyObject *kind, PyObject *memory, pt_content *out_content) {
  *out_content = (pt_content){(pt_content_kind)PyLong_AsLong(kind),
                              memory == Py_None ? NULL : handle_tensor(memory)};
  return !PyErr_Occurred();
}

static void assign(void *context) {
  const change *asked = context;
  pt_slot_assign(asked->slot, asked->content);
}

static PyObject *cell_assign(PyObject *self, PyObject *const *args, Py_ssize_t count) {
  change asked = {.slot = slot_of(self)};
  if (!expect_arguments(count, 2) || !read_content(args[0], args[1], &asked.content)) return NULL;
  release_and_drain(assign, &asked);
  Py_RETURN_NONE;
}

static PyObject *cell_check_giving(PyObject *self, PyObject *memory) {
  const pt_tensor *tensor = memory == Py_None ? NULL : handle_tensor(memory);
  return PyErr_Occurred() ? NULL : none_from_status(pt_slot_check_giving(slot_of(self), tensor));
}

/* The list ends with a change that has no slot. */
static void advance_all(void *changes) {
  for (const change *each = changes; each->slot; each++) pt_slot_advance(each->slot, each->content);
}

static PyObject *advance_cells(PyObject *Py_UNUSED(module), PyObject *given) {
  const Py_ssize_t count = PyList_Size(given);
  change *changes = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, sizeof *changes);
  if (!changes) return count < 0 ? NULL : PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++) {
    PyObject *target;
    PyObject *kind;
    PyObject *memory;
    if (PyArg_ParseTuple(PyList_GetItem(given, i), "O!OO", cell_type, &target, &kind, &memory) &&
        read_content(kind, memory, &changes[i].content))
      changes[i].slot = slot_of(target);
  }
  if (!PyErr_Occurred()) release_and_drain(advance_all, changes);
  PyMem_Free(changes);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

bool cells_init(PyObject *module) {
  static PyMethodDef methods[] = {
      {"read", cell_read, METH_NOARGS, NULL},
      {"held", cell_held, METH_NOARGS, NULL},
      {"assign", FASTCALL(cell_assign), NULL},
      {"check_giving", cell_check_giving, METH_O, NULL},
      {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, (void *)cell_dealloc}, {Py_tp_methods, methods}, {0}};
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Cell",
      .basicsize = sizeof(cell),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  static PyMethodDef functions[] = {{"advance_cells", advance_cells, METH_O, NULL}, {0}};
  cell_type = add_type(module, &spec);
  return cell_type && PyModule_AddFunctions(module, functions) == 0 &&
         PyModule_AddIntConstant(module, "NOTHING", PT_CONTENT_NONE) == 0 &&
         PyModule_AddIntConstant(module, "GIVEN", PT_CONTENT_GIVEN) == 0 &&
         PyModule_AddIntConstant(module, "RESULT", PT_CONTENT_RESULT) == 0 &&
         PyModule_AddIntConstant(module, "INDIRECT", PT_CONTENT_HOSTS) == 0;
}
