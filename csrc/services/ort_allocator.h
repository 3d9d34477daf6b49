/* An OrtAllocator whose blocks are pytensor buffers. It is C because ONNX Runtime calls it from its
 * own threads, many times in a run. It belongs to the Python package and is not public API.
 *
 * ONNX Runtime aborts if it is given NULL. So a block that the ledger refuses is granted from the
 * runtime's own allocator, and the run is told to stop; if the machine refuses too, that allocator
 * throws the exception that the runtime expects. */
#ifndef PYTENSOR_SERVICES_ORT_ALLOCATOR_H
#define PYTENSOR_SERVICES_ORT_ALLOCATOR_H

#include "pytensor/buffer.h"

/* OrtAllocator, as of version 18 of the API. */
typedef struct ort_allocator {
  uint32_t version;
  void *(*allocate)(struct ort_allocator *self, size_t size_bytes);
  void (*free)(struct ort_allocator *self, void *data);
  const void *(*info)(const struct ort_allocator *self);
  void *(*reserve)(struct ort_allocator *self, size_t size_bytes);
} ort_allocator;

/* RunOptionsSetTerminate */
typedef void *(*ort_terminate_fn)(void *run_options);

/* NULL if there is no memory. `fallback` is the runtime's default allocator. */
ort_allocator *ort_allocator_create(const char *name, ort_allocator *fallback,
                                    ort_terminate_fn terminate);
/* It goes once the runtime has freed its last block. */
void ort_allocator_release(ort_allocator *allocator);

/* The origin of the blocks to come; NULL for none. */
void ort_allocator_set_origin(ort_allocator *allocator, const char *origin);

/* A new reference on the block that starts at `data`, or NULL if it is not one of ours. */
pt_buffer *ort_allocator_find(ort_allocator *allocator, const void *data);

/* Counts the blocks that the ledger has refused. It lives as long as the allocator. */
const volatile int32_t *ort_allocator_refusals(ort_allocator *allocator);
/* Copies out why the last one was. */
void ort_allocator_explain(ort_allocator *allocator, char *out_text, size_t size_bytes);
/* Names the run options that the next refusal terminates, and returns the count so far. */
int32_t ort_allocator_watch(ort_allocator *allocator, void *run_options);

#endif
