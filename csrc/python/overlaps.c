/* Which of a run's tensors share bytes, in one sort however many ports there are. */
#include <stdlib.h>

#include "fast.h"

enum { FEW_SPANS = 16, ONLY_READ = -1 };

typedef struct span {
  uintptr_t begin;
  uintptr_t end;
  Py_ssize_t place; /* among the written, or ONLY_READ */
  bool overlaps;
} span;

static int by_address(const void *first, const void *second) {
  const span *a = first;
  const span *b = second;
  if (a->begin != b->begin) return a->begin > b->begin ? 1 : -1;
  return (a->place > b->place) - (a->place < b->place);
}

static span span_of(const pt_tensor *tensor, Py_ssize_t place) {
  const uintptr_t first = (uintptr_t)pt_tensor_data(tensor);
  span bytes = {first, first + (uintptr_t)pt_dtype_size_bytes(pt_tensor_dtype(tensor)), place, 0};
  for (int32_t axis = 0; axis < pt_tensor_rank(tensor); axis++) {
    const int64_t stride = pt_tensor_strides_bytes(tensor)[axis];
    *(stride < 0 ? &bytes.begin : &bytes.end) +=
        (uintptr_t)stride * (uintptr_t)(pt_tensor_shape(tensor)[axis] - 1);
  }
  return bytes;
}

static size_t add_spans(PyObject *tuple, bool is_written, span *spans, size_t count) {
  for (Py_ssize_t i = 0, size = PyTuple_Size(tuple); i < size; i++) {
    PyObject *item = PyTuple_GetItem(tuple, i);
    if (is_handle(item) && pt_tensor_element_count(handle_tensor(item)) > 0)
      spans[count++] = span_of(handle_tensor(item), is_written ? i : ONLY_READ);
  }
  return count;
}

static void mark_overlaps(span *spans, size_t count) {
  qsort(spans, count, sizeof *spans, by_address);
  uintptr_t furthest_end = 0;
  for (size_t i = 0; i < count; i++) {
    spans[i].overlaps = spans[i].begin < furthest_end;
    if (spans[i].end > furthest_end) furthest_end = spans[i].end;
  }
  uintptr_t next_read = UINTPTR_MAX;
  for (size_t i = count; i-- > 0;) {
    if (spans[i].end > next_read) spans[i].overlaps = true;
    if (spans[i].place == ONLY_READ) next_read = spans[i].begin;
  }
}

bool append_place(PyObject *list, Py_ssize_t place) {
  PyObject *number = PyLong_FromSsize_t(place);
  const bool added = number && PyList_Append(list, number) == 0;
  Py_XDECREF(number);
  return added;
}

PyObject *find_overlaps(PyObject *written, PyObject *read) {
  const size_t most = (size_t)(PyTuple_Size(written) + PyTuple_Size(read));
  span few[FEW_SPANS];
  span *spans = most <= FEW_SPANS ? few : PyMem_Malloc(most * sizeof *spans);
  if (!spans) return PyErr_NoMemory();
  size_t count = add_spans(written, true, spans, 0);
  if (count) count = add_spans(read, false, spans, count);
  mark_overlaps(spans, count);
  PyObject *places = PyList_New(0);
  for (size_t i = 0; places && i < count; i++) {
    if (spans[i].overlaps && spans[i].place != ONLY_READ && !append_place(places, spans[i].place))
      Py_CLEAR(places);
  }
  if (spans != few) PyMem_Free(spans);
  return places;
}

static PyObject *overlapping(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (!expect_arguments(count, 2)) return NULL;
  if (!PyTuple_Check(args[0]) || !PyTuple_Check(args[1]))
    return PyErr_Format(PyExc_TypeError, "expected two tuples");
  return find_overlaps(args[0], args[1]);
}

bool overlaps_init(PyObject *module) {
  static PyMethodDef functions[] = {{"find_overlaps", FASTCALL(overlapping), NULL}, {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
