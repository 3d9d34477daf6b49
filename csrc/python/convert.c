#include "fast.h"

#include <stdarg.h>
#include <string.h>

enum { DTYPE_COUNT = PT_FLOAT8_E5M2 + 1 };

/* The Python functions that `configure` gives, so that each mapping is written once. */
static PyObject *error_for;
static PyObject *dtype_for;
static PyObject *code_for;
static PyObject *errors; /* the module */
/* Filled on first use, since three of them import ml_dtypes. */
static PyObject *dtypes[DTYPE_COUNT];

/* Takes `text` over, which may be NULL after an exception. */
static PyObject *make_error(pt_status status, PyObject *text) {
  return text ? PyObject_CallFunction(error_for, "iN", (int)status, text) : NULL;
}

/* Likewise. */
static PyObject *raise_error(PyObject *error) {
  if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
  Py_XDECREF(error);
  return NULL;
}

PyObject *error_for_status(pt_status status) {
  const char *message = pt_error_message();
  return make_error(status, PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace"));
}

PyObject *raise_status(pt_status status) {
  return raise_error(error_for_status(status));
}

PyObject *raise_message(pt_status status, const char *format, ...) {
  PyErr_Clear();
  va_list arguments;
  va_start(arguments, format);
  PyObject *text = PyUnicode_FromFormatV(format, arguments);
  va_end(arguments);
  return raise_error(make_error(status, text));
}

PyObject *none_from_status(pt_status status) {
  return status == PT_OK ? Py_NewRef(Py_None) : raise_status(status);
}

PyObject *error_class(const char *name) {
  return PyObject_GetAttrString(errors, name);
}

bool expect_arguments(Py_ssize_t given, Py_ssize_t expected) {
  if (given == expected) return true;
  PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", expected, given);
  return false;
}

PyObject *dtype_to_python(pt_dtype dtype) {
  if (!dtypes[dtype]) dtypes[dtype] = PyObject_CallFunction(dtype_for, "i", (int)dtype);
  return dtypes[dtype];
}

bool dtype_from_python(PyObject *dtype, pt_dtype *out_dtype) {
  for (int code = PT_BOOL; code < DTYPE_COUNT; code++) {
    if (dtypes[code] == dtype) {
      *out_dtype = (pt_dtype)code;
      return true;
    }
  }
  PyObject *code = PyObject_CallFunctionObjArgs(code_for, dtype, NULL);
  if (!code) return false;
  *out_dtype = (pt_dtype)PyLong_AsLong(code);
  Py_DECREF(code);
  return dtype_to_python(*out_dtype) != NULL;
}

PyObject *integers_to_python(int32_t count, const int64_t *values) {
  PyObject *tuple = PyTuple_New(count);
  for (int32_t i = 0; tuple && i < count; i++) {
    PyObject *value = PyLong_FromLongLong(values[i]);
    if (!value || PyTuple_SetItem(tuple, i, value) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

/* Clamps to 64 bits: the library refuses either extreme, and says why. */
static bool read_integer(PyObject *given, int64_t *out_value) {
  int overflow;
  *out_value = PyLong_AsLongLongAndOverflow(given, &overflow);
  if (overflow) *out_value = overflow > 0 ? INT64_MAX : INT64_MIN;
  return *out_value != -1 || !PyErr_Occurred();
}

static bool read_integers(PyObject *given, const char *what, int32_t *out_count,
                          int64_t *out_values) {
  if (!PySequence_Check(given)) {
    *out_count = 1;
    return read_integer(given, out_values);
  }
  const Py_ssize_t count = PySequence_Size(given);
  if (count > PT_MAX_RANK) {
    raise_message(PT_ERROR_SHAPE, "'%s' has %zd entries, and the highest rank is %d", what, count,
                  PT_MAX_RANK);
    return false;
  }
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *item = PySequence_GetItem(given, i);
    const bool read = item && read_integer(item, &out_values[i]);
    Py_XDECREF(item);
    if (!read) return false;
  }
  *out_count = (int32_t)count;
  return count >= 0;
}

bool integers_from_python(PyObject *given, const char *what, int32_t *out_count,
                          int64_t *out_values) {
  if (read_integers(given, what, out_count, out_values)) return true;
  if (PyErr_ExceptionMatches(PyExc_TypeError))
    raise_message(PT_ERROR_SHAPE, "'%s' must be integers, got %.200R", what, given);
  return false;
}

bool text_from_python(PyObject *given, const char *what, const char **out_text) {
  *out_text = NULL;
  if (given == Py_None) return true;
  if (!PyUnicode_Check(given)) {
    PyErr_Format(PyExc_TypeError, "'%s' must be a string or None, got %.200R", what, given);
    return false;
  }
  Py_ssize_t length;
  *out_text = PyUnicode_AsUTF8AndSize(given, &length);
  if (!*out_text) return false;
  if (strlen(*out_text) == (size_t)length) return true;
  raise_message(PT_ERROR_ARGUMENT, "'%s' has a NUL character: %.200R", what, given);
  return false;
}

PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
  PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
  return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

void free_instance(PyObject *object) {
  PyTypeObject *type = Py_TYPE(object);
  if (PyType_IS_GC(type)) { /* a subclass may be */
    PyObject_GC_Del(object);
  } else {
    PyObject_Free(object);
  }
  Py_DECREF(type);
}

static PyObject *configure(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  if (!expect_arguments(count, 3)) return NULL;
  error_for = Py_NewRef(args[0]);
  dtype_for = Py_NewRef(args[1]);
  code_for = Py_NewRef(args[2]);
  Py_RETURN_NONE;
}

static PyObject *integers(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
  const char *what;
  int32_t rank;
  int64_t values[PT_MAX_RANK];
  if (!expect_arguments(count, 2) || !text_from_python(args[1], "what", &what) ||
      !integers_from_python(args[0], what, &rank, values))
    return NULL;
  return integers_to_python(rank, values);
}

bool convert_init(PyObject *module) {
  static PyMethodDef functions[] = {
      {"configure", FASTCALL(configure), NULL},
      {"integers", FASTCALL(integers), NULL},
      {0},
  };
  errors = PyImport_ImportModule("pytensor.errors");
  return errors && PyModule_AddFunctions(module, functions) == 0;
}
