/* The part of a run that a service in Python makes in C. `_fast.NativeRun` calls it with the GIL
 * dropped, and turns its results into Handles before any Python code runs. It is not public API. */
#ifndef PYTENSOR_SERVICES_NATIVE_RUN_H
#define PYTENSOR_SERVICES_NATIVE_RUN_H

#include "pytensor/tensor.h"

struct pt_stop;

typedef struct native_run {
  size_t input_count;
  size_t output_count;
  pt_tensor *const *inputs;  /* borrowed; NULL for one that is left out or holds no numbers */
  pt_tensor *const *outputs; /* borrowed memory to write; NULL for one to return */
  /* All NULL and false at first. The caller releases the results, after an error too. */
  pt_tensor **results;
  bool *is_kept;      /* the runtime may still change that result's memory */
  const char *origin; /* for the ledger; or NULL */
  const struct pt_stop *stop;
  /* After an error, the runtime's own words, from malloc, for the caller to free. Left NULL, the
   * error is the library's, and pt_error_message explains it. */
  char *failure;
} native_run;

typedef pt_status (*native_run_fn)(void *context, native_run *run);

#endif
