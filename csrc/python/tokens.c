/* A Token is a pt_cancel_token. pytensor.CancelToken derives from it. */
#include "running.h"

typedef struct token_object {
  PyObject_HEAD
  pt_cancel_token *token;
} token_object;

static PyTypeObject *token_type;

pt_cancel_token *token_from_python(PyObject *object) {
  if (PyObject_TypeCheck(object, token_type)) return ((token_object *)object)->token;
  PyErr_Format(PyExc_TypeError, "'cancel' must be a CancelToken or None, got %.200R", object);
  return NULL;
}

static PyObject *token_new(PyTypeObject *type, PyObject *Py_UNUSED(args),
                           PyObject *Py_UNUSED(keywords)) {
  token_object *self = (token_object *)PyType_GenericAlloc(type, 0);
  const pt_status status = self ? pt_cancel_token_create(&self->token) : PT_OK;
  if (status == PT_OK) return (PyObject *)self;
  Py_DECREF(self);
  return raise_status(status);
}

static void token_dealloc(PyObject *self) {
  pt_cancel_token_release(((token_object *)self)->token);
  free_instance(self);
}

static PyObject *token_cancel(PyObject *self, PyObject *Py_UNUSED(unused)) {
  pt_cancel_token_cancel(((token_object *)self)->token);
  Py_RETURN_NONE;
}

static PyObject *token_is_cancelled(PyObject *self, PyObject *Py_UNUSED(unused)) {
  return PyBool_FromLong(pt_cancel_token_is_cancelled(((token_object *)self)->token));
}

bool tokens_init(PyObject *module) {
  static PyMethodDef methods[] = {{"_cancel", token_cancel, METH_NOARGS, NULL},
                                  {"_is_cancelled", token_is_cancelled, METH_NOARGS, NULL},
                                  {0}};
  static PyType_Slot slots[] = {
      {Py_tp_new, (void *)token_new},
      {Py_tp_dealloc, (void *)token_dealloc},
      {Py_tp_methods, methods},
      {0},
  };
  static PyType_Spec spec = {
      .name = "pytensor._core._fast.Token",
      .basicsize = sizeof(token_object),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
      .slots = slots,
  };
  token_type = add_type(module, &spec);
  return token_type != NULL;
}
