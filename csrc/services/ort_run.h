/* One call of ONNX Runtime's Run, from pt_tensors to pt_tensors. It is C because each port takes
 * several of the runtime's calls, which from Python would cost more than a small model does. */
#ifndef PYTENSOR_SERVICES_ORT_RUN_H
#define PYTENSOR_SERVICES_ORT_RUN_H

#include "pytensor/tensor.h"
#include "services/ort_allocator.h"

/* Entries of the runtime's table, by its names for them. A `void *` result is an OrtStatus. */
typedef struct ort_functions {
  void *(*Run)(void *session, void *options, void *input_names, void *inputs, size_t input_count,
               void *output_names, size_t output_count, void *outputs);
  void *(*CreateTensorWithDataAsOrtValue)(void *memory_info, void *data, size_t size_bytes,
                                          void *shape, size_t rank, int element_type, void *out);
  void *(*GetTensorMutableData)(void *value, void *out);
  void *(*GetTensorTypeAndShape)(void *value, void *out);
  void *(*GetDimensionsCount)(void *info, void *out);
  void *(*GetDimensions)(void *info, void *out, size_t rank);
  void (*ReleaseTensorTypeAndShapeInfo)(void *info);
  void (*ReleaseValue)(void *value);
} ort_functions;

typedef struct ort_port {
  const char *name;
  pt_dtype dtype;
  int element_type;
  /* Dense memory to lend, and its OrtMemoryInfo; NULL for an output that the runtime allocates. */
  uintptr_t given;
  void *memory_info;
  /* After a run that succeeds, for such an output: a pt_tensor for the caller to release, and
   * whether the runtime may still change its memory. */
  uintptr_t result;
  bool is_kept;
} ort_port;

typedef struct ort_call {
  const ort_functions *api;
  void *session;
  ort_allocator *allocator;
  size_t input_count;
  size_t output_count;
  ort_port *ports; /* the inputs, then the outputs */
  void **scratch;  /* two for each port */
  void *failure;   /* NULL or, after an error, an OrtStatus for the caller to release */
  ort_holder holder;
} ort_call;

/* An error with no `failure` is explained by pt_error_message. An error leaves no result. */
pt_status ort_run(ort_call *call, void *run_options, const char *origin);

#endif
