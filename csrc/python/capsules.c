/* DLPack's Python side: a capsule owns its struct until a consumer renames it. */
#include "fast.h"

static const char VERSIONED[] = "dltensor_versioned";
static const char LEGACY[] = "dltensor";

static void delete_versioned(void *pointer) {
  pt_dlpack *managed = pointer;
  if (managed->deleter) managed->deleter(managed);
}

static void delete_legacy(void *pointer) {
  pt_dlpack_legacy *managed = pointer;
  if (managed->deleter) managed->deleter(managed);
}

/* NULL unless `object` is a capsule of this name. */
static void *pointer_in(PyObject *object, const char *name) {
  return PyCapsule_IsValid(object, name) ? PyCapsule_GetPointer(object, name) : NULL;
}

static void destroy_capsule(PyObject *capsule) {
  void *versioned = pointer_in(capsule, VERSIONED);
  void *legacy = pointer_in(capsule, LEGACY);
  if (versioned) release_and_drain(delete_versioned, versioned);
  if (legacy) release_and_drain(delete_legacy, legacy);
}

PyObject *handle_dlpack(PyObject *self, PyObject *const *args, Py_ssize_t count) {
  if (!expect_arguments(count, 2)) return NULL;
  pt_dlpack *versioned = NULL;
  pt_dlpack_legacy *legacy = NULL;
  const pt_status status = args[0] == Py_True
                               ? pt_dlpack_export(handle_tensor(self), &versioned)
                               : pt_dlpack_export_legacy(handle_tensor(self), &legacy);
  if (status != PT_OK) return raise_status(status);
  if (versioned && args[1] == Py_True) versioned->flags |= PT_DLPACK_IS_COPIED;
  PyObject *capsule = versioned ? PyCapsule_New(versioned, VERSIONED, destroy_capsule)
                                : PyCapsule_New(legacy, LEGACY, destroy_capsule);
  if (!capsule && versioned) delete_versioned(versioned);
  if (!capsule && legacy) delete_legacy(legacy);
  return capsule;
}

pt_tensor *capsule_source(PyObject *base) {
  const pt_dlpack *versioned = pointer_in(base, "numpy_dltensor_versioned");
  if (versioned) return pt_dlpack_source(versioned);
  const pt_dlpack_legacy *legacy = pointer_in(base, "numpy_dltensor");
  return legacy ? pt_dlpack_source_legacy(legacy) : NULL;
}

static PyObject *import_capsule(PyObject *Py_UNUSED(module), PyObject *const *args,
                                Py_ssize_t count) {
  pt_wrap_options options = {.struct_size = sizeof options, .release = owner_release};
  if (!expect_arguments(count, 2) || !text_from_python(args[1], "origin", &options.origin))
    return NULL;
  PyObject *capsule = args[0];
  pt_dlpack *versioned = pointer_in(capsule, VERSIONED);
  pt_dlpack_legacy *legacy = pointer_in(capsule, LEGACY);
  if (!versioned && !legacy)
    return raise_message(PT_ERROR_ARGUMENT,
                         "%.200R is not an unused DLPack capsule: each can be imported only once",
                         capsule);
  /* Producers' deleters take the GIL, so they wait in the same queue as our own. */
  options.release_context = versioned ? owner_of_foreign(delete_versioned, versioned)
                                      : owner_of_foreign(delete_legacy, legacy);
  if (!options.release_context) return NULL;
  pt_tensor *tensor;
  const pt_status status = versioned ? pt_dlpack_import(versioned, &options, &tensor)
                                     : pt_dlpack_import_legacy(legacy, &options, &tensor);
  if (status != PT_OK) {
    owner_abandon(options.release_context);
    return raise_status(status);
  }
  /* The struct is still there, even if its deleter is queued already. */
  const bool copied = versioned && (versioned->flags & PT_DLPACK_IS_COPIED);
  (void)PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
  owners_drain();
  return Py_BuildValue("NO", handle_adopt(tensor), copied ? Py_True : Py_False);
}

bool capsules_init(PyObject *module) {
  static PyMethodDef functions[] = {{"import_capsule", FASTCALL(import_capsule), NULL}, {0}};
  return PyModule_AddFunctions(module, functions) == 0;
}
