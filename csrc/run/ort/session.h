/* A session of ONNX Runtime, whose memory is in the ledger, and what it says of its ports. */
#ifndef PYTENSOR_RUN_ORT_SESSION_H
#define PYTENSOR_RUN_ORT_SESSION_H

#include "run/ort/allocator.h"
#include "run/ort/library.h"

typedef struct pt_ort_settings {
  const char *name;
  const char *origin; /* for the ledger; or NULL */
  const char *path;   /* NULL if the model is the bytes that follow */
  const void *data;
  size_t size_bytes;
  /* OrtSessionOptions, or NULL. The threads, the logging and all about memory are set here. */
  void *options;
  int32_t threads;        /* 0 is the default */
  bool has_other_threads; /* a provider or a library of operators may have threads of its own */
  pt_account *weights;
  pt_account *runs;
} pt_ort_settings;

typedef struct pt_ort_session {
  const pt_ort *ort;
  void *handle; /* the OrtSession */
  pt_ort_allocator *allocator;
  void *device_memory; /* an OrtMemoryInfo, for whoever gave it a device to set; or NULL */
  /* The inputs, the initializers that a run may override, and then the outputs. */
  size_t input_count;
  size_t initializer_count;
  size_t output_count;
  pt_port *ports;
  struct pt_contract **owners; /* of what the ports point to */
} pt_ort_session;

/* The caller destroys the session. That takes the pointer that holds it, which may hold NULL, so
 * that Python can own it before it is made. */
PT_RUN_INTERNAL pt_status pt_ort_session_create(const pt_ort *ort, const pt_ort_settings *settings,
                                                pt_ort_session **out_session);
PT_RUN_INTERNAL void pt_ort_session_destroy(pt_ort_session **holder);

#endif
