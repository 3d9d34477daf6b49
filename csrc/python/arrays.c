/* Sharing memory with NumPy arrays, in both directions. Its C API also carries the dtypes that the
 * buffer protocol has no letter for. */
#include "fast.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

PyObject *handle_numpy(PyObject *self, PyObject *Py_UNUSED(unused)) {
  /* Given NULL, NumPy would allocate. */
  static _Alignas(PT_ALIGNMENT_BYTES) char no_elements[1];
  pt_tensor *tensor = handle_tensor(self);
  PyObject *dtype = require_host(tensor) ? dtype_to_python(pt_tensor_dtype(tensor)) : NULL;
  if (!dtype) return NULL;
  const int rank = pt_tensor_rank(tensor);
  npy_intp shape[PT_MAX_RANK];
  npy_intp strides[PT_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    shape[axis] = (npy_intp)pt_tensor_shape(tensor)[axis];
    strides[axis] = (npy_intp)pt_tensor_strides_bytes(tensor)[axis];
  }
  void *data = pt_tensor_data(tensor);
  PyObject *array = PyArray_NewFromDescr(
      &PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), rank, shape, strides,
      data ? data : no_elements, pt_tensor_is_read_only(tensor) ? 0 : NPY_ARRAY_WRITEABLE, NULL);
  if (!array) return NULL;
  PyObject *base = handle_for_export(tensor);
  if (!base || PyArray_SetBaseObject((PyArrayObject *)array, base) < 0) Py_CLEAR(array);
  return array;
}

/* Addresses, as [begin, end). */
typedef struct span {
  uintptr_t begin;
  uintptr_t end;
} span;

static span span_of(PyArrayObject *array) {
  const uintptr_t first = (uintptr_t)PyArray_DATA(array);
  span bytes = {first, first + (uintptr_t)PyArray_ITEMSIZE(array)};
  for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
    const npy_intp stride = PyArray_STRIDE(array, axis);
    if (PyArray_DIM(array, axis) == 0) return (span){first, first};
    *(stride < 0 ? &bytes.begin : &bytes.end) +=
        (uintptr_t)stride * (uintptr_t)(PyArray_DIM(array, axis) - 1);
  }
  return bytes;
}

static span span_at(const void *data, int64_t size_bytes) {
  return (span){(uintptr_t)data, (uintptr_t)data + (uintptr_t)size_bytes};
}

static bool contains(span outer, span inner) {
  return outer.begin <= inner.begin && inner.end <= outer.end;
}

/* Follows arrays and memoryviews to whatever owns the memory, and widens `bytes` on the way. The
 * result is borrowed from `array`, and is NULL if the owner is an array. */
static PyObject *ultimate_base(PyArrayObject *array, span *bytes) {
  PyObject *base = PyArray_BASE(array);
  while (base) {
    if (PyArray_Check(base)) {
      const span wider = span_of((PyArrayObject *)base);
      if (contains(wider, *bytes)) *bytes = wider;
      base = PyArray_BASE((PyArrayObject *)base);
    } else if (PyMemoryView_Check(base)) {
      base = PyObject_GetAttrString(base, "obj");
      if (!base) PyErr_Clear();
      Py_XDECREF(base); /* the memoryview holds it */
    } else {
      break;
    }
  }
  return base;
}

/* A new reference on the root that `base` is an export of, or NULL. */
static pt_buffer *own_root(PyObject *base, span bytes) {
  const pt_tensor *source = is_handle(base) ? handle_tensor(base) : capsule_source(base);
  pt_buffer *root = source ? pt_tensor_buffer(source) : NULL;
  if (!root || !contains(span_at(pt_buffer_data(root), pt_buffer_size_bytes(root)), bytes))
    return NULL;
  pt_buffer_retain(root);
  return root;
}

/* What a root must hold to keep `array` valid. NumPy takes no lock on a bytearray or mmap that it
 * points into, so hold a memoryview of that too: then it cannot be resized or closed. */
static PyObject *lender(PyObject *array, PyObject *base, span *bytes) {
  Py_buffer view;
  if (!base || !PyObject_CheckBuffer(base)) return Py_NewRef(array);
  if (PyObject_GetBuffer(base, &view, PyBUF_SIMPLE) < 0) {
    PyErr_Clear();
    return Py_NewRef(array);
  }
  const span wider = span_at(view.buf, view.len);
  if (contains(wider, *bytes)) *bytes = wider;
  PyBuffer_Release(&view);
  return Py_BuildValue("ON", array, PyMemoryView_FromObject(base));
}

static pt_buffer *root_of(PyArrayObject *array, const char *origin) {
  span bytes = span_of(array);
  const span used = bytes;
  PyObject *base = ultimate_base(array, &bytes);
  pt_buffer *root = base ? own_root(base, used) : NULL;
  if (root) return root;

  PyObject *held = lender((PyObject *)array, base, &bytes);
  owner *context = held ? owner_of_object(held, NULL) : NULL;
  Py_XDECREF(held);
  if (!context) return NULL;
  const pt_wrap_options options = {.struct_size = sizeof options,
                                   .release = owner_release,
                                   .release_context = context,
                                   .origin = origin};
  char *begin = (char *)PyArray_DATA(array) - ((uintptr_t)PyArray_DATA(array) - bytes.begin);
  const pt_status status =
      pt_buffer_wrap(begin, (int64_t)(bytes.end - bytes.begin), &options, &root);
  if (status == PT_OK) return root;
  raise_status(status);
  owner_abandon(context);
  return NULL;
}

/* What lies under a mask is a filler, such as -999, which would be taken for data. */
static bool require_unmasked(PyObject *array) {
  if (PyArray_CheckExact(array) || !PyObject_HasAttrString(array, "mask")) return true;
  PyObject *module = PyImport_ImportModule("numpy.ma");
  PyObject *is_masked = module ? PyObject_CallMethod(module, "is_masked", "(O)", array) : NULL;
  const int found = is_masked ? PyObject_IsTrue(is_masked) : -1;
  Py_XDECREF(is_masked);
  Py_XDECREF(module);
  if (found > 0)
    raise_message(PT_ERROR_DTYPE, "this array has masked entries, and a tensor has no mask: give "
                                  "array.filled(value)");
  return found == 0;
}

static pt_tensor *borrow(PyArrayObject *array, pt_dtype dtype, const char *origin) {
  if (!require_unmasked((PyObject *)array)) return NULL;
  int64_t shape[PT_MAX_RANK];
  int64_t strides[PT_MAX_RANK];
  pt_tensor_spec spec = {.struct_size = sizeof spec, .dtype = dtype, .shape = shape};
  spec.rank = PyArray_NDIM(array);
  if (spec.rank > PT_MAX_RANK) {
    raise_message(PT_ERROR_SHAPE, "the array has rank %d, and the highest is %d", (int)spec.rank,
                  PT_MAX_RANK);
    return NULL;
  }
  bool has_elements = true;
  for (int axis = 0; axis < spec.rank; axis++) {
    shape[axis] = PyArray_DIM(array, axis);
    strides[axis] = PyArray_STRIDE(array, axis);
    if (shape[axis] == 0) has_elements = false;
  }
  const char *data = PyArray_DATA(array);
  const bool read_only = !PyArray_ISWRITEABLE(array);
  pt_buffer *root = has_elements ? root_of(array, origin) : NULL;
  if (has_elements && !root) return NULL;
  const int64_t offset = root ? data - (const char *)pt_buffer_data(root) : 0;
  pt_tensor *tensor;
  const pt_status status = pt_tensor_create(&spec, root, offset, strides, read_only, &tensor);
  if (status != PT_OK) raise_status(status);
  pt_buffer_release(root);
  return tensor;
}

static PyObject *borrow_array(PyObject *Py_UNUSED(module), PyObject *given) {
  PyArrayObject *array = (PyArrayObject *)given;
  if (!PyArray_Check(given) || PyArray_ISBYTESWAPPED(array)) Py_RETURN_NONE;
  pt_dtype dtype;
  if (!dtype_from_python((PyObject *)PyArray_DESCR(array), &dtype)) return NULL;
  const char *origin_text;
  PyObject *origin = current_origin(&origin_text);
  pt_tensor *tensor = origin ? borrow(array, dtype, origin_text) : NULL;
  Py_XDECREF(origin);
  return tensor ? handle_adopt(tensor) : NULL;
}

static bool has_dtype(PyArrayObject *array, PyArray_Descr *dtype) {
  return PyArray_DESCR(array) == dtype ||
         (PyArray_TYPE(array) == dtype->type_num && !PyArray_ISBYTESWAPPED(array));
}

bool borrow_array_of(PyObject *given, pt_dtype dtype, const char *origin, pt_tensor **out_tensor) {
  *out_tensor = NULL;
  if (!PyArray_Check(given) && !PyArray_IsScalar(given, Number)) return true;
  PyArray_Descr *wanted = (PyArray_Descr *)dtype_to_python(dtype);
  if (!wanted) return false;
  PyObject *array = PyArray_Check(given) ? Py_NewRef(given) : PyArray_FromScalar(given, NULL);
  if (!array) return false;
  const bool fits = has_dtype((PyArrayObject *)array, wanted);
  if (fits) *out_tensor = borrow((PyArrayObject *)array, dtype, origin);
  Py_DECREF(array);
  return !fits || *out_tensor;
}

PyObject *doubles_from_array_like(PyObject *given, const double **out_values, int64_t *out_count) {
  /* In two steps, so that text and None are refused where a direct cast would parse them. */
  PyObject *natural = PyArray_FROM_O(given);
  if (!natural) return NULL;
  PyArrayObject *array = (PyArrayObject *)PyArray_FROM_OTF(natural, NPY_DOUBLE, NPY_ARRAY_IN_ARRAY);
  Py_DECREF(natural);
  if (!array) return NULL;
  *out_values = PyArray_DATA(array);
  *out_count = PyArray_SIZE(array);
  /* A column such as mean[:, None, None] is still one list of values. */
  for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
    if (PyArray_DIM(array, axis) != 1 && PyArray_DIM(array, axis) != *out_count) *out_count = 0;
  }
  return (PyObject *)array;
}

bool arrays_init(PyObject *module) {
  static PyMethodDef functions[] = {{"borrow_array", borrow_array, METH_O, NULL}, {0}};
  return PyArray_ImportNumPyAPI() == 0 && PyModule_AddFunctions(module, functions) == 0;
}
