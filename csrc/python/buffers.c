/* The buffer protocol, which a class cannot offer from Python before 3.12. */
#include "fast.h"

/* NULL where the protocol has no letter. */
static const char *const formats[PT_FLOAT8_E5M2 + 1] = {
    [PT_BOOL] = "?",
    [PT_INT8] = "b",
    [PT_INT16] = "h",
    [PT_INT32] = "i",
    [PT_INT64] = sizeof(long) == 8 ? "l" : "q",
    [PT_UINT8] = "B",
    [PT_UINT16] = "H",
    [PT_UINT32] = "I",
    [PT_UINT64] = sizeof(long) == 8 ? "L" : "Q",
    [PT_FLOAT16] = "e",
    [PT_FLOAT32] = "f",
    [PT_FLOAT64] = "d",
    [PT_COMPLEX64] = "Zf",
    [PT_COMPLEX128] = "Zd",
};

static bool asks(int flags, int wanted) {
  return (flags & wanted) == wanted;
}

/* The order that the consumer needs, as PyBuffer_IsContiguous spells it; 0 if any strides do. */
static char needed_order(int flags) {
  if (!asks(flags, PyBUF_STRIDES) || asks(flags, PyBUF_C_CONTIGUOUS)) return 'C';
  if (asks(flags, PyBUF_F_CONTIGUOUS)) return 'F';
  return asks(flags, PyBUF_ANY_CONTIGUOUS) ? 'A' : 0;
}

static bool can_export(const pt_tensor *tensor, int flags) {
  if (!require_host(tensor)) return false;
  if (asks(flags, PyBUF_WRITABLE) && pt_tensor_is_read_only(tensor)) {
    PyErr_SetString(PyExc_BufferError, "a writable buffer was asked of a read-only tensor");
    return false;
  }
  if (asks(flags, PyBUF_FORMAT) && !formats[pt_tensor_dtype(tensor)]) {
    PyErr_Format(PyExc_BufferError,
                 "the buffer protocol cannot describe %s: use numpy(), DLPack, or view(\"uint8\") "
                 "for the raw bytes",
                 pt_dtype_name(pt_tensor_dtype(tensor)));
    return false;
  }
  return true;
}

int handle_get_buffer(PyObject *self, Py_buffer *view, int flags) {
  static char no_elements[1];
  view->obj = NULL;
  pt_tensor *tensor = handle_tensor(self);
  if (!tensor || !can_export(tensor, flags)) return -1;
  const int rank = pt_tensor_rank(tensor);
  Py_ssize_t *sizes = PyMem_Calloc(2 * (size_t)rank, sizeof *sizes);
  if (!sizes) {
    PyErr_NoMemory();
    return -1;
  }
  for (int axis = 0; axis < rank; axis++) {
    sizes[axis] = (Py_ssize_t)pt_tensor_shape(tensor)[axis];
    sizes[rank + axis] = (Py_ssize_t)pt_tensor_strides_bytes(tensor)[axis];
  }
  void *data = pt_tensor_data(tensor);
  *view = (Py_buffer){
      .buf = data ? data : no_elements,
      .len = (Py_ssize_t)pt_tensor_size_bytes(tensor),
      .itemsize = (Py_ssize_t)pt_dtype_size_bytes(pt_tensor_dtype(tensor)),
      .readonly = pt_tensor_is_read_only(tensor),
      .ndim = rank,
      .format = asks(flags, PyBUF_FORMAT) ? (char *)formats[pt_tensor_dtype(tensor)] : NULL,
      .shape = rank ? sizes : NULL,
      .strides = rank ? sizes + rank : NULL,
      .internal = sizes,
  };
  const char order = needed_order(flags);
  if (order && !PyBuffer_IsContiguous(view, order)) {
    raise_message(PT_ERROR_COPY_REQUIRED, "a contiguous buffer was asked of a strided tensor: "
                                          "to() makes a dense copy");
  } else {
    view->obj = handle_for_export(tensor);
  }
  if (!view->obj) {
    PyMem_Free(sizes);
    return -1;
  }
  if (!asks(flags, PyBUF_STRIDES)) view->strides = NULL;
  if (!asks(flags, PyBUF_ND)) {
    view->shape = NULL;
    view->ndim = 1;
  }
  return 0;
}

void handle_release_buffer(PyObject *Py_UNUSED(self), Py_buffer *view) {
  PyMem_Free(view->internal);
}

/* The buffer belongs to a handle of its own, so it outlasts a release or a change of the tensor. */
static int exporter_get_buffer(PyObject *self, Py_buffer *view, int flags) {
  view->obj = NULL;
  PyObject *handle = PyObject_CallMethod(self, "_view", NULL);
  if (!handle) return -1;
  const int result = handle_get_buffer(handle, view, flags);
  Py_DECREF(handle);
  return result;
}

bool buffers_init(PyObject *module) {
  static PyType_Slot slots[] = {{Py_bf_getbuffer, (void *)exporter_get_buffer}, {0}};
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.BufferExporter",
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
      .slots = slots,
  };
  return add_type(module, &spec) != NULL;
}
