/* One call of ONNX Runtime's Run, from pt_tensors to pt_tensors. It is C because each port takes
 * several of the runtime's calls, which from Python would cost more than a small model does. */
#ifndef PYTENSOR_SERVICES_ORT_RUN_H
#define PYTENSOR_SERVICES_ORT_RUN_H

#include "services/native_run.h"
#include "services/ort_allocator.h"

/* Entries of the runtime's table, by its names for them. A `void *` result is an OrtStatus. */
typedef struct ort_functions {
  void *(*Run)(void *session, void *options, void *input_names, void *inputs, size_t input_count,
               void *output_names, size_t output_count, void *outputs);
  void *(*CreateRunOptions)(void *out);
  void *(*RunOptionsSetTerminate)(void *options);
  void *(*CreateTensorWithDataAsOrtValue)(void *memory_info, void *data, size_t size_bytes,
                                          void *shape, size_t rank, int element_type, void *out);
  void *(*HasValue)(void *value, void *out);
  void *(*GetTensorMutableData)(void *value, void *out);
  void *(*GetTensorElementTypeAndShapeDataReference)(void *value, void *out_type, void *out_shape,
                                                     void *out_rank);
  const char *(*GetErrorMessage)(void *status);
  void (*ReleaseRunOptions)(void *options);
  void (*ReleaseStatus)(void *status);
  void (*ReleaseValue)(void *value);
} ort_functions;

typedef struct ort_port {
  const char *name;
  pt_dtype dtype; /* PT_DTYPE_INVALID if it holds no numbers */
  int element_type;
  int64_t same_input; /* for an output that is also an input, that one's place; else -1 */
} ort_port;

/* OrtValues that pass between Python and one run, for the ports that hold text. */
typedef struct ort_values {
  const ort_functions *api;
  size_t count;
  void **values; /* one for each port; NULL for the others */
} ort_values;

/* What the runs for one choice of outputs share. */
typedef struct ort_runner {
  const ort_functions *api;
  void *session;
  ort_allocator *allocator;
  void *host_memory;          /* an OrtMemoryInfo */
  void *device_memory;        /* likewise, or NULL */
  const char *failure_prefix; /* which comes before the runtime's words */
  const ort_port *ports;      /* the inputs, then the outputs */
  ort_values *text;           /* or NULL. A runner that has them serves one run */
} ort_runner;

/* A native_run_fn, whose context is an ort_runner. */
pt_status ort_run(void *context, native_run *run);

/* NULL if there is no memory. Releasing it releases each value. */
ort_values *ort_values_create(const ort_functions *api, size_t count);
void ort_values_release(ort_values *values);

#endif
