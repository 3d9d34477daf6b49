/* The two kinds of view that loops make. */
#include "fast.h"

/* An index for each axis that goes, one for each that is new, and an ellipsis. */
enum { MOST_INDICES = (2 * PT_MAX_RANK) + 1 };

static bool refuse_index(PyObject *item) {
  PyObject *type = (PyObject *)Py_TYPE(item);
  if (PyBool_Check(item) || (PySequence_Check(item) && !PyUnicode_Check(item))) {
    raise_message(PT_ERROR_COPY_REQUIRED,
                  "an index of type %R would need a copy, and indexing only gives views: index "
                  "numpy() instead",
                  type);
  } else {
    raise_message(PT_ERROR_BOUNDS, "an index must be an integer, a slice, ... or None, got %.200R",
                  item);
  }
  return false;
}

static bool read_index(PyObject *item, pt_index *out_index) {
  if (PySlice_Check(item)) {
    Py_ssize_t start;
    Py_ssize_t stop;
    Py_ssize_t step;
    if (PySlice_Unpack(item, &start, &stop, &step) < 0) return false;
    *out_index = (pt_index){PT_INDEX_SLICE, start, stop, step};
  } else if (item == Py_None || item == Py_Ellipsis) {
    *out_index = (pt_index){.kind = item == Py_None ? PT_INDEX_NEW_AXIS : PT_INDEX_ELLIPSIS};
  } else {
    if (PyBool_Check(item)) return refuse_index(item);
    const Py_ssize_t at = PyNumber_AsSsize_t(item, NULL);
    if (at == -1 && PyErr_Occurred())
      return PyErr_ExceptionMatches(PyExc_TypeError) && refuse_index(item);
    *out_index = (pt_index){.kind = PT_INDEX_AT, .start = at};
  }
  return true;
}

PyObject *handle_index(PyObject *self, PyObject *key) {
  pt_index indices[MOST_INDICES];
  const bool several = PyTuple_Check(key);
  const Py_ssize_t count = several ? PyTuple_Size(key) : 1;
  if (count > MOST_INDICES)
    return raise_message(PT_ERROR_BOUNDS, "too many indices: %zd, for a tensor of rank %d", count,
                         (int)pt_tensor_rank(handle_tensor(self)));
  for (Py_ssize_t i = 0; i < count; i++) {
    if (!read_index(several ? PyTuple_GetItem(key, i) : key, &indices[i])) return NULL;
  }
  pt_tensor *view;
  const pt_status status = pt_tensor_index(handle_tensor(self), (int32_t)count, indices, &view);
  return handle_from_status(status, view);
}

PyObject *handle_window(PyObject *self, PyObject *const *args, Py_ssize_t count) {
  int32_t shape_rank;
  int32_t coords_rank;
  int64_t shape[PT_MAX_RANK];
  int64_t coords[PT_MAX_RANK];
  if (!expect_arguments(count, 2) || !integers_from_python(args[0], "shape", &shape_rank, shape) ||
      !integers_from_python(args[1], "coords", &coords_rank, coords))
    return NULL;
  const pt_tensor *parent = handle_tensor(self);
  const int rank = pt_tensor_rank(parent);
  if (shape_rank != rank || coords_rank != rank)
    return raise_message(PT_ERROR_SHAPE,
                         "a window has its parent's rank, %d, but got shape %R at coords %R", rank,
                         args[0], args[1]);
  pt_tensor *view;
  const pt_status status = pt_tensor_window(parent, shape, coords, &view);
  return handle_from_status(status, view);
}
