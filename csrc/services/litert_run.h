/* One call of LiteRtRunCompiledModel, from pt_tensors to pt_tensors. It is C because each port
 * takes several calls, which from Python would cost more than a small model does. */
#ifndef PYTENSOR_SERVICES_LITERT_RUN_H
#define PYTENSOR_SERVICES_LITERT_RUN_H

#include "pytensor/account.h"
#include "services/native_run.h"

enum { LITERT_MOST_AXES = 8 };

/* A LiteRtLayout. */
typedef struct litert_layout {
  uint32_t rank; /* in the low 7 bits, and the next says whether there are strides */
  int32_t shape[LITERT_MOST_AXES];
  uint32_t strides[LITERT_MOST_AXES];
} litert_layout;

/* A LiteRtRankedTensorType. */
typedef struct litert_type {
  int element_type;
  litert_layout layout;
} litert_type;

/* LiteRT's functions, by its names for them. An `int` result is a LiteRtStatus. */
typedef struct litert_functions {
  int (*LiteRtCreateTensorBufferFromHostMemory)(const litert_type *type, void *data,
                                                size_t size_bytes, void *release, void **out);
  void (*LiteRtDestroyTensorBuffer)(void *buffer);
  int (*LiteRtCompiledModelResizeInputTensorNonStrict)(void *compiled, size_t signature,
                                                       size_t input, const int *shape, size_t rank);
  int (*LiteRtGetCompiledModelOutputTensorLayouts)(void *compiled, size_t signature, size_t count,
                                                   litert_layout *out, bool allocate);
  int (*LiteRtRunCompiledModel)(void *compiled, size_t signature, size_t input_count, void **inputs,
                                size_t output_count, void **outputs);
  int (*LiteRtCompiledModelGetErrorMessages)(void *compiled, char **out);
} litert_functions;

typedef struct litert_port {
  litert_type type; /* with its shape in the plan */
  pt_dtype dtype;
  /* For an output whose size only the run shows, where it is written; else NULL. */
  void *room;
  size_t room_bytes;
  /* What this port's tensor buffer describes. It is used again until that changes. */
  void *lent_data;
  size_t lent_bytes;
} litert_port;

/* For one thread at a time. */
typedef struct litert_call {
  const litert_functions *api;
  void *compiled;
  const char *name;           /* the model's, for the ledger */
  const char *failure_prefix; /* what a message starts with */
  pt_account *account;        /* which its results are charged to */
  bool takes_empty;           /* whether its kernels are right for an input with no elements */
  bool has_plan; /* whether the runtime has planned for the inputs' shapes in `ports` */
  size_t input_count;
  size_t output_count;
  litert_port *ports;         /* the inputs, then the outputs */
  void **buffers;             /* one for each port; NULL at first */
  litert_layout *layouts;     /* one for each output, and a spare for the runtime to overrun */
  const struct pt_stop *stop; /* of the run in flight */
} litert_call;

/* A native_run_fn, whose context is a litert_call. It takes every port of the model, and allocates
 * each output that has neither memory nor room. PT_ERROR_SHAPE, before anything has run, is for
 * an input that is too large, or is empty when the call does not take that. */
pt_status litert_run(void *context, native_run *run);

/* Has the runtime plan for the inputs' shapes in `ports`, and gives the outputs theirs. The result
 * is a LiteRtStatus. */
int litert_plan(litert_call *call);

/* For LiteRtSetCompiledModelCancellationFunction, with a litert_call. */
bool litert_should_stop(void *context);

/* Destroys the tensor buffers. */
void litert_forget_buffers(litert_call *call);

#endif
