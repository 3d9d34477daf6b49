#include "fast.h"

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "pytensor._core._fast",
    .m_doc = "Handles, exports, deleters and the hot calls.",
    .m_size = -1, /* the ledger, and so our state, is the process's */
};

PyMODINIT_FUNC PyInit__fast(void) {
  PyObject *module = PyModule_Create(&definition);
  if (!module) return NULL;
  if (convert_init(module) && handle_init(module) && owners_init(module) && arrays_init(module) &&
      buffers_init(module) && capsules_init(module) && copy_init(module) && devices_init(module) &&
      making_init(module) && locks_init(module) && ort_package_init(module) &&
      tensors_init(module) && rows_init(module) && bindings_init(module) && calls_init(module) &&
      changes_init(module) && cells_init(module) && contracts_init(module) && host_init(module) &&
      models_init(module) && native_run_init(module) && service_init(module) && tokens_init(module))
    return module;
  Py_DECREF(module);
  return NULL;
}
