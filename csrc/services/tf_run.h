/* One call of TF_SessionRun, from pt_tensors to pt_tensors. It is C so that no Python exception can
 * come between lending memory and taking it back. */
#ifndef PYTENSOR_SERVICES_TF_RUN_H
#define PYTENSOR_SERVICES_TF_RUN_H

#include "pytensor/account.h"
#include "services/native_run.h"

/* TensorFlow's functions, by its names for them. */
typedef struct tf_functions {
  void *(*TF_NewStatus)(void);
  void (*TF_DeleteStatus)(void *status);
  unsigned (*TF_GetCode)(const void *status);
  const char *(*TF_Message)(const void *status);
  void *(*TF_NewTensor)(unsigned type, const int64_t *shape, int rank, void *data,
                        size_t size_bytes, void (*release)(void *, size_t, void *), void *context);
  void *(*TF_AllocateTensor)(unsigned type, const int64_t *shape, int rank, size_t size_bytes);
  void *(*TF_TensorMaybeMove)(void *tensor);
  void (*TF_DeleteTensor)(void *tensor);
  int (*TF_NumDims)(const void *tensor);
  int64_t (*TF_Dim)(const void *tensor, int axis);
  void *(*TF_TensorData)(const void *tensor);
  void (*TF_StringInit)(void *string);
  void (*TF_StringCopy)(void *string, const char *bytes, size_t size_bytes);
  void (*TF_StringDealloc)(void *string);
  const char *(*TF_StringGetDataPointer)(const void *string);
  size_t (*TF_StringGetSize)(const void *string);
  void (*TF_SessionRun)(void *session, const void *options, const void *feeds, void *fed,
                        int feed_count, const void *fetches, void *fetched, int fetch_count,
                        const void *targets, int target_count, void *metadata, void *status);
} tf_functions;

/* Before the first run. A process has one TensorFlow, which stays loaded. */
void tf_set_functions(const tf_functions *functions);

/* A TF_Output. */
typedef struct tf_edge {
  void *operation;
  int slot;
} tf_edge;

/* Strings come and go packed, as run/text.h says. */
typedef struct tf_port {
  tf_edge edge;
  unsigned type;      /* a TF_DataType */
  pt_dtype dtype;     /* PT_DTYPE_INVALID for strings */
  bool is_endangered; /* an input that the graph may keep or overwrite */
} tf_port;

typedef struct tf_call {
  void *session;
  const void *options; /* a TF_Buffer of RunOptions */
  const char *name;    /* the model's, for the ledger */
  pt_account *account; /* which its results are charged to */
  const tf_port *inputs;
  const tf_port *outputs;
  void *const *targets;
  int target_count;
} tf_call;

/* A native_run_fn, whose context is a tf_call. */
pt_status tf_run(void *context, native_run *run);

#endif
