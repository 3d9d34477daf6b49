/* A batch from its rows and back, for streams. In Python, each row would take several calls. */
#include <string.h>

#include "fast.h"

/* A dense tensor is `piece_count` pieces, in each of which the axis's entries lie side by side. */
typedef struct row_shape {
  int64_t dimensions[PT_MAX_RANK];
  pt_tensor_spec spec;
  int32_t axis;
  int64_t piece_count;
  int64_t piece_bytes; /* of one entry */
} row_shape;

static bool read_row_shape(const pt_tensor *tensor, PyObject *given_axis, row_shape *out_row) {
  const long axis = tensor ? PyLong_AsLong(given_axis) : -1;
  if (PyErr_Occurred() || !require_host(tensor)) return false;
  const int32_t rank = pt_tensor_rank(tensor);
  if (axis < 0 || axis >= rank || !pt_tensor_is_contiguous(tensor)) {
    raise_message(PT_ERROR_SHAPE, "rows need dense memory that has the axis %ld", axis);
    return false;
  }
  *out_row =
      (row_shape){.spec = {sizeof out_row->spec, pt_tensor_dtype(tensor), rank, out_row->dimensions,
                           pt_tensor_layout(tensor), pt_tensor_quantization(tensor)},
                  .axis = (int32_t)axis,
                  .piece_count = 1,
                  .piece_bytes = pt_dtype_size_bytes(pt_tensor_dtype(tensor))};
  for (int32_t each = 0; each < rank; each++) {
    out_row->dimensions[each] = each == axis ? 1 : pt_tensor_shape(tensor)[each];
    *(each < axis ? &out_row->piece_count : &out_row->piece_bytes) *= out_row->dimensions[each];
  }
  if (!out_row->piece_bytes) out_row->piece_count = 0;
  return true;
}

static PyObject *allocate_named(const pt_tensor_spec *spec, PyObject *name) {
  pt_tensor_options options = {.struct_size = sizeof options};
  PyObject *origin =
      text_from_python(name, "name", &options.name) ? current_origin(&options.origin) : NULL;
  if (!origin) return NULL;
  pt_tensor *tensor;
  const pt_status status = pt_tensor_allocate(spec, &options, &tensor);
  Py_DECREF(origin);
  return handle_from_status(status, tensor);
}

static void copy_row(const row_shape *row, const pt_tensor *to, int64_t to_entry,
                     const pt_tensor *from, int64_t from_entry) {
  for (int64_t piece = 0; piece < row->piece_count; piece++) {
    const int64_t to_place = (piece * pt_tensor_shape(to)[row->axis]) + to_entry;
    const int64_t from_place = (piece * pt_tensor_shape(from)[row->axis]) + from_entry;
    memcpy((char *)pt_tensor_data(to) + (to_place * row->piece_bytes),
           (const char *)pt_tensor_data(from) + (from_place * row->piece_bytes),
           (size_t)row->piece_bytes);
  }
}

static PyObject *split_rows(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  row_shape row;
  const pt_tensor *batch = expect_arguments(count, 4) ? handle_tensor(args[0]) : NULL;
  pt_account *account = batch ? PyLong_AsVoidPtr(args[3]) : NULL;
  if (!account || !read_row_shape(batch, args[1], &row)) return NULL;
  const Py_ssize_t row_count = (Py_ssize_t)pt_tensor_shape(batch)[row.axis];
  PyObject *rows = PyList_New(0);
  for (Py_ssize_t i = 0; rows && i < row_count; i++) {
    PyObject *made = allocate_named(&row.spec, args[2]);
    if (made) {
      copy_row(&row, handle_tensor(made), 0, batch, i);
      pt_account_charge(account, pt_tensor_buffer(handle_tensor(made)));
    }
    if (!made || PyList_Append(rows, made) < 0) Py_CLEAR(rows);
    Py_XDECREF(made);
  }
  return rows;
}

static bool has_row_shape(const pt_tensor *tensor, const row_shape *row) {
  const size_t shape_bytes = (size_t)row->spec.rank * sizeof *row->dimensions;
  if (!tensor || !require_host(tensor)) return false;
  if (pt_tensor_dtype(tensor) == row->spec.dtype && pt_tensor_rank(tensor) == row->spec.rank &&
      pt_tensor_is_contiguous(tensor) &&
      memcmp(pt_tensor_shape(tensor), row->dimensions, shape_bytes) == 0)
    return true;
  return raise_message(PT_ERROR_SHAPE, "rows must be dense, and of one dtype and shape");
}

static PyObject *stack_rows(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  row_shape row;
  PyObject *first = expect_arguments(count, 3) ? PyTuple_GetItem(args[0], 0) : NULL;
  if (!first || !read_row_shape(handle_tensor(first), args[1], &row)) return NULL;
  row_shape whole = row;
  whole.spec.shape = whole.dimensions;
  whole.dimensions[row.axis] = PyTuple_Size(args[0]);
  PyObject *batch = allocate_named(&whole.spec, args[2]);
  for (Py_ssize_t i = 0; batch && i < whole.dimensions[row.axis]; i++) {
    const pt_tensor *one = handle_tensor(PyTuple_GetItem(args[0], i));
    if (has_row_shape(one, &row)) {
      copy_row(&row, handle_tensor(batch), i, one, 0);
    } else {
      Py_CLEAR(batch);
    }
  }
  return batch;
}

bool rows_init(PyObject *module) {
  static PyMethodDef functions[] = {
      {"split_rows", FASTCALL(split_rows), NULL}, {"stack_rows", FASTCALL(stack_rows), NULL}, {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
