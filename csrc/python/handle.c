/* A Handle never changes, so whoever holds one in a local may use its tensor with the GIL dropped,
 * whatever other threads release meanwhile. */
#include "fast.h"

typedef struct handle {
  PyObject_HEAD
  pt_tensor *tensor;
  /* Every live handle is on one ring, so that a report can say who holds a root. */
  struct handle *previous;
  struct handle *next;
  bool is_export;
  bool is_passing;
} handle;

static PyTypeObject *handle_type;
static handle ring = {.previous = &ring, .next = &ring};

static void release_tensor(void *tensor) {
  pt_tensor_release(tensor);
}

PyObject *handle_adopt(pt_tensor *tensor) {
  handle *self = PyObject_New(handle, handle_type);
  if (!self) {
    release_and_drain(release_tensor, tensor);
    return NULL;
  }
  self->tensor = tensor;
  self->is_export = self->is_passing = false;
  self->previous = ring.previous;
  self->next = &ring;
  ring.previous->next = self;
  ring.previous = self;
  return (PyObject *)self;
}

static void handle_dealloc(PyObject *object) {
  handle *self = (handle *)object;
  pt_tensor *tensor = self->tensor;
  self->previous->next = self->next;
  self->next->previous = self->previous;
  PyObject_Free(object);
  Py_DECREF(handle_type);
  release_and_drain(release_tensor, tensor);
}

PyObject *handle_from_status(pt_status status, pt_tensor *tensor) {
  return status == PT_OK ? handle_adopt(tensor) : raise_status(status);
}

PyObject *handle_of(pt_tensor *tensor) {
  pt_tensor_retain(tensor);
  return handle_adopt(tensor);
}

PyObject *handle_in_passing(pt_tensor *tensor) {
  PyObject *self = handle_adopt(tensor);
  if (self) ((handle *)self)->is_passing = true;
  return self;
}

PyObject *handle_for_export(pt_tensor *tensor) {
  PyObject *self = handle_of(tensor);
  if (self) ((handle *)self)->is_export = true;
  return self;
}

bool is_handle(PyObject *object) {
  return Py_TYPE(object) == handle_type;
}

pt_tensor *handle_tensor(PyObject *object) {
  if (is_handle(object)) return ((handle *)object)->tensor;
  PyErr_Format(PyExc_TypeError, "expected a Handle, got %R", (PyObject *)Py_TYPE(object));
  return NULL;
}

bool require_host(const pt_tensor *tensor) {
  const pt_device device = pt_tensor_device(tensor);
  if (device.kind == PT_DEVICE_CPU) return true;
  raise_message(PT_ERROR_TARGET,
                "this tensor is in the memory of %s device %d, which the host cannot read: call "
                "to(target=\"cpu\") first",
                device.kind == PT_DEVICE_CUDA ? "CUDA" : "OpenCL", (int)device.index);
  return false;
}

static PyObject *text_or_none(const char *text) {
  return text ? PyUnicode_FromString(text) : Py_NewRef(Py_None);
}

#define GETTER(name, expression)                                                                   \
  static PyObject *get_##name(PyObject *self, void *Py_UNUSED(closure)) {                          \
    pt_tensor *t = ((handle *)self)->tensor;                                                       \
    return expression;                                                                             \
  }

GETTER(shape, integers_to_python(pt_tensor_rank(t), pt_tensor_shape(t)))
GETTER(strides, integers_to_python(pt_tensor_rank(t), pt_tensor_strides_bytes(t)))
GETTER(dtype, Py_XNewRef(dtype_to_python(pt_tensor_dtype(t))))
GETTER(code, PyLong_FromLong(pt_tensor_dtype(t)))
GETTER(ndim, PyLong_FromLong(pt_tensor_rank(t)))
GETTER(size, PyLong_FromLongLong(pt_tensor_element_count(t)))
GETTER(nbytes, PyLong_FromLongLong(pt_tensor_size_bytes(t)))
GETTER(offset, PyLong_FromLongLong(pt_tensor_offset_bytes(t)))
GETTER(address, PyLong_FromVoidPtr(pt_tensor_data(t)))
GETTER(layout, text_or_none(pt_tensor_layout(t)))
GETTER(readonly, PyBool_FromLong(pt_tensor_is_read_only(t)))
GETTER(is_contiguous, PyBool_FromLong(pt_tensor_is_contiguous(t)))
GETTER(is_quantized, PyBool_FromLong(pt_tensor_quantization(t) != NULL))
GETTER(on_host, PyBool_FromLong(pt_tensor_device(t).kind == PT_DEVICE_CPU))
GETTER(device, Py_BuildValue("ii", (int)pt_tensor_device(t).kind, (int)pt_tensor_device(t).index))
GETTER(tensor, PyLong_FromVoidPtr(t))
GETTER(root, PyLong_FromVoidPtr(pt_tensor_buffer(t)))

PyObject *handle_clone(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return handle_of(((handle *)self)->tensor);
}

static PyObject *get_is_passing(PyObject *self, void *Py_UNUSED(closure)) {
  return PyBool_FromLong(((handle *)self)->is_passing);
}

static PyObject *handle_overlaps(PyObject *self, PyObject *other) {
  const pt_tensor *tensor = handle_tensor(other);
  return tensor ? PyBool_FromLong(pt_tensor_may_overlap(((handle *)self)->tensor, tensor)) : NULL;
}

typedef struct holding {
  int64_t allocation_id;
  int64_t size_bytes;
  bool is_export;
} holding;

static PyObject *list_ring(void) {
  /* Making a Python object may collect garbage and so change the ring: read it all first. */
  size_t count = 0;
  for (const handle *h = ring.next; h != &ring; h = h->next) count++;
  holding *rows = PyMem_Calloc(count, sizeof *rows);
  if (!rows) return PyErr_NoMemory();
  count = 0;
  for (const handle *h = ring.next; h != &ring; h = h->next) {
    const pt_buffer *root = pt_tensor_buffer(h->tensor);
    pt_allocation_description found = {.struct_size = sizeof found};
    if (root && pt_buffer_describe(root, &found) == PT_OK)
      rows[count++] = (holding){found.allocation_id, pt_tensor_size_bytes(h->tensor), h->is_export};
  }
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    PyObject *row =
        Py_BuildValue("LLO", (long long)rows[i].allocation_id, (long long)rows[i].size_bytes,
                      rows[i].is_export ? Py_True : Py_False);
    if (!row || PyList_SetItem(list, (Py_ssize_t)i, row) < 0) Py_CLEAR(list);
  }
  PyMem_Free(rows);
  return list;
}

/* What ports hold is listed as Handles too. */
static PyObject *live_handles(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
  PyObject *held = held_by_all_cells();
  PyObject *list = held ? list_ring() : NULL;
  Py_XDECREF(held);
  return list;
}

#define FIELD(field) {.name = #field, .get = get_##field}

bool handle_init(PyObject *module) {
  static PyGetSetDef fields[] = {
      FIELD(shape),
      FIELD(strides),
      FIELD(dtype),
      FIELD(code),
      FIELD(ndim),
      FIELD(size),
      FIELD(nbytes),
      FIELD(offset),
      FIELD(address),
      FIELD(layout),
      FIELD(readonly),
      FIELD(is_contiguous),
      FIELD(is_quantized),
      FIELD(on_host),
      FIELD(device),
      FIELD(tensor),
      FIELD(root),
      FIELD(is_passing),
      {0},
  };
  static PyMethodDef methods[] = {
      {"clone", handle_clone, METH_NOARGS, NULL},
      {"overlaps", handle_overlaps, METH_O, NULL},
      {"index", handle_index, METH_O, NULL},
      {"window", FASTCALL(handle_window), NULL},
      {"numpy", handle_numpy, METH_NOARGS, NULL},
      {"dlpack", FASTCALL(handle_dlpack), NULL},
      {0},
  };
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, (void *)handle_dealloc},
      {Py_tp_getset, fields},
      {Py_tp_methods, methods},
      {Py_bf_getbuffer, (void *)handle_get_buffer},
      {Py_bf_releasebuffer, (void *)handle_release_buffer},
      {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Handle",
      .basicsize = sizeof(handle),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  static PyMethodDef functions[] = {
      {"live_handles", live_handles, METH_NOARGS, NULL},
      {0},
  };
  handle_type = add_type(module, &spec);
  return handle_type && PyModule_AddFunctions(module, functions) == 0;
}
