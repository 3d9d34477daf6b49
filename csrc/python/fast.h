/* pytensor._core._fast: what CFFI cannot do (capsules, the buffer protocol, deleters) or cannot do
 * cheaply enough. Every function needs the GIL unless it says otherwise, and one that fails sets a
 * Python exception and returns NULL or false. */
#ifndef PYTENSOR_PYTHON_FAST_H
#define PYTENSOR_PYTHON_FAST_H

#include <Python.h>

#include "pytensor/pytensor.h"

#define FASTCALL(function) (PyCFunction)(void (*)(void))(function), METH_FASTCALL

/* convert.c: between Python's values and the library's. */

/* Raises the exception for `status`, with the library's message or with one of our own. */
PyObject *raise_status(pt_status status);
PyObject *raise_message(pt_status status, const char *format, ...);
/* The same exception as an object, which is not raised. */
PyObject *error_for_status(pt_status status);
/* None, or the exception for `status`. */
PyObject *none_from_status(pt_status status);
/* The class of this name in pytensor.errors. */
PyObject *error_class(const char *name);
bool expect_arguments(Py_ssize_t given, Py_ssize_t expected);
/* Borrowed. */
PyObject *dtype_to_python(pt_dtype dtype);
bool dtype_from_python(PyObject *dtype, pt_dtype *out_dtype);
PyObject *integers_to_python(int32_t count, const int64_t *values);
/* One integer, or at most PT_MAX_RANK of them. */
bool integers_from_python(PyObject *given, const char *what, int32_t *out_count,
                          int64_t *out_values);
/* None gives NULL. The text is borrowed from `given`. */
bool text_from_python(PyObject *given, const char *what, const char **out_text);
/* The new type, which is kept for good. */
PyTypeObject *add_type(PyObject *module, PyType_Spec *spec);
/* How the destructor of such a type ends. */
void free_instance(PyObject *object);
bool convert_init(PyObject *module);

/* handle.c: the Python object that owns one reference on a pt_tensor. */

/* Takes `tensor` over, even if it fails. */
PyObject *handle_adopt(pt_tensor *tensor);
/* A further reference. */
PyObject *handle_of(pt_tensor *tensor);
/* As `handle_adopt`, for a look at what a port holds, which does not count as a holder. */
PyObject *handle_in_passing(pt_tensor *tensor);
/* The handle for the result of a call, or its exception. */
PyObject *handle_from_status(pt_status status, pt_tensor *tensor);
/* A further reference, which reports show as held by an export. */
PyObject *handle_for_export(pt_tensor *tensor);
PyObject *handle_clone(PyObject *self, PyObject *unused);
bool is_handle(PyObject *object);
/* Borrowed from the handle. */
pt_tensor *handle_tensor(PyObject *object);
bool require_host(const pt_tensor *tensor);
bool handle_init(PyObject *module);

/* making.c: new Handles. */

/* A new reference that keeps `*out_text` alive: the user's line, or NULL if none is tracked. */
PyObject *current_origin(const char **out_text);
bool making_init(PyObject *module);
bool changes_init(PyObject *module);

/* views.c */
PyObject *handle_index(PyObject *self, PyObject *key);
PyObject *handle_window(PyObject *self, PyObject *const *args, Py_ssize_t count);

/* owners.c: what a borrowed root keeps alive, and how it is let go from any thread. */

typedef struct owner owner;
/* Either may be NULL. `deleter` is called before `object` is dropped. */
owner *owner_of_object(PyObject *object, PyObject *deleter);
/* For a C deleter that may itself need Python. */
owner *owner_of_foreign(pt_release_fn deleter, void *argument);
/* For an owner that no buffer took: no deleter runs. */
void owner_abandon(owner *unused);
/* A pt_release_fn. It needs no GIL, since it only queues the owner. */
void owner_release(void *context);
/* Calls `release`, then lets go of every queued owner. */
void release_and_drain(pt_release_fn release, void *argument);
void owners_drain(void);
bool owners_init(PyObject *module);

/* arrays.c: NumPy's C API. */
PyObject *handle_numpy(PyObject *self, PyObject *unused);
/* As `share_plainly`, for arrays and NumPy scalars. */
bool borrow_array_of(PyObject *given, pt_dtype dtype, const char *origin, pt_tensor **out_tensor);
/* A new reference that keeps `*out_values` alive. */
PyObject *doubles_from_array_like(PyObject *given, const double **out_values, int64_t *out_count);
bool arrays_init(PyObject *module);

/* buffers.c: the buffer protocol. */
int handle_get_buffer(PyObject *self, Py_buffer *view, int flags);
void handle_release_buffer(PyObject *self, Py_buffer *view);
bool buffers_init(PyObject *module);

/* capsules.c: DLPack. */
PyObject *handle_dlpack(PyObject *self, PyObject *const *args, Py_ssize_t count);
/* The tensor behind the base of an array that numpy.from_dlpack made of one of ours, or NULL. */
pt_tensor *capsule_source(PyObject *base);
bool capsules_init(PyObject *module);

/* copy.c */

/* pt_tensor_copy, without the GIL if the copy is large. It sets no exception. */
pt_status copy_on_host(const pt_tensor *dst, const pt_tensor *src, const pt_copy_options *options);
bool copy_init(PyObject *module);

/* devices.c */
bool devices_init(PyObject *module);

/* locks.c */
bool locks_init(PyObject *module);

/* ort_package.c */
bool ort_package_init(PyObject *module);

/* rows.c */
bool rows_init(PyObject *module);

/* tensors.c: instances of pytensor.Tensor. */

/* Takes `handle` over, which may be NULL after an exception. */
PyObject *tensor_from_handle(PyObject *handle);
/* A new reference on the memory of a Tensor, or of an array or a NumPy scalar of this dtype. It is
 * NULL for anything else, which is no failure. */
bool share_plainly(PyObject *given, pt_dtype dtype, const char *origin, pt_tensor **out_tensor);
bool tensors_init(PyObject *module);

/* The parts of a run, which running.h describes. */

/* A list of new Handles, one for each reference that the ports of bindings hold. */
PyObject *held_by_all_cells(void);
bool bindings_init(PyObject *module);
bool calls_init(PyObject *module);
bool cells_init(PyObject *module);
bool contracts_init(PyObject *module);
bool host_init(PyObject *module);
bool models_init(PyObject *module);
bool native_run_init(PyObject *module);
bool service_init(PyObject *module);
bool tokens_init(PyObject *module);

#endif
