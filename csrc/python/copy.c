/* copy_from on the host. A small frame takes microseconds, so its arguments are read here. */
#include "fast.h"

/* Below this, a copy is over sooner than the GIL could change hands. */
enum { DROP_GIL_BYTES = 32 * 1024 };
enum { FEW = 4 };

typedef struct numbers {
  const double *values;
  int64_t count;
  double few[FEW];
  PyObject *array; /* holds `values`, unless they are in `few` */
} numbers;

/* The usual spellings: a float, or a short list or tuple of them. */
static bool read_few_floats(PyObject *given, numbers *out) {
  const bool is_tuple = PyTuple_CheckExact(given);
  const bool several = is_tuple || PyList_CheckExact(given);
  const Py_ssize_t count = several ? PySequence_Size(given) : 1;
  if (count < 1 || count > FEW) return false;
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *item = given;
    if (several) item = is_tuple ? PyTuple_GetItem(given, i) : PyList_GetItem(given, i);
    if (!PyFloat_CheckExact(item)) return false;
    out->few[i] = PyFloat_AsDouble(item);
  }
  out->values = out->few;
  out->count = count;
  return true;
}

static bool read_numbers(PyObject *given, const char *what, numbers *out) {
  if (given == Py_None || read_few_floats(given, out)) return true;
  out->array = doubles_from_array_like(given, &out->values, &out->count);
  if (out->array && out->count > 0) return true;
  if (out->array || PyErr_ExceptionMatches(PyExc_TypeError) ||
      PyErr_ExceptionMatches(PyExc_ValueError))
    raise_message(PT_ERROR_SHAPE, "'%s' must be a number, or one for each channel, got %.200R",
                  what, given);
  return false;
}

pt_status copy_on_host(const pt_tensor *dst, const pt_tensor *src, const pt_copy_options *options) {
  PyThreadState *state = pt_tensor_size_bytes(dst) >= DROP_GIL_BYTES ? PyEval_SaveThread() : NULL;
  const pt_status status = pt_tensor_copy(dst, src, options);
  if (state) PyEval_RestoreThread(state);
  return status;
}

static PyObject *run_copy(const pt_tensor *dst, const pt_tensor *src,
                          const pt_copy_options *options) {
  return none_from_status(copy_on_host(dst, src, options));
}

static PyObject *run_checks(const pt_tensor *dst, const pt_tensor *src,
                            const pt_copy_options *options) {
  int32_t channel_axis;
  pt_tensor *resolved;
  const pt_status status = pt_copy_resolve(dst, src, options, &channel_axis, &resolved);
  if (status != PT_OK) return raise_status(status);
  return Py_BuildValue("Ni", handle_adopt(resolved), (int)channel_axis);
}

typedef PyObject *copy_action(const pt_tensor *dst, const pt_tensor *src,
                              const pt_copy_options *options);

static PyObject *with_arguments(copy_action *action, PyObject *const *args, Py_ssize_t count) {
  if (!expect_arguments(count, 6)) return NULL;
  const pt_tensor *dst = handle_tensor(args[0]);
  const pt_tensor *src = dst ? handle_tensor(args[1]) : NULL;
  const char *src_layout;
  numbers scale = {0};
  numbers mean = {0};
  numbers std = {0};
  PyObject *result = NULL;
  if (src && text_from_python(args[2], "src_layout", &src_layout) &&
      read_numbers(args[3], "scale", &scale) && read_numbers(args[4], "mean", &mean) &&
      read_numbers(args[5], "std", &std)) {
    const pt_copy_options options = {
        .struct_size = sizeof options,
        .src_layout = src_layout,
        .scale = scale.values,
        .mean = mean.values,
        .std = std.values,
        .scale_count = scale.count,
        .mean_count = mean.count,
        .std_count = std.count,
    };
    result = action(dst, src, &options);
  }
  Py_XDECREF(scale.array);
  Py_XDECREF(mean.array);
  Py_XDECREF(std.array);
  return result;
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  return with_arguments(run_copy, args, count);
}

static PyObject *resolve_copy(PyObject *Py_UNUSED(module), PyObject *const *args,
                              Py_ssize_t count) {
  return with_arguments(run_checks, args, count);
}

bool copy_init(PyObject *module) {
  static PyMethodDef functions[] = {
      {"copy", FASTCALL(copy), NULL}, {"resolve_copy", FASTCALL(resolve_copy), NULL}, {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
