/* An OrtAllocator whose blocks are pytensor buffers, each charged to its model and to its run. It
 * is C because ONNX Runtime calls it many times in a run, from its own threads too. It belongs to
 * the Python package and is not public API.
 *
 * When a block would pass the model's limit or the process's, the run that holds the most is told
 * to stop. Any other run still gets its block, since that much is about to be freed. */
#ifndef PYTENSOR_SERVICES_ORT_ALLOCATOR_H
#define PYTENSOR_SERVICES_ORT_ALLOCATOR_H

#include "pytensor/account.h"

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

/* NULL if there is no memory. `fallback` is the runtime's default allocator. Blocks are charged to
 * `weights` until `ort_allocator_finish_loading`. */
ort_allocator *ort_allocator_create(const char *name, pt_account *weights, ort_allocator *fallback,
                                    ort_terminate_fn terminate);
/* It goes once the runtime has freed its last block. */
void ort_allocator_release(ort_allocator *allocator);

/* Later blocks are charged to `runs`. `is_single_threaded` says that a run uses no thread but its
 * caller's. */
void ort_allocator_finish_loading(ort_allocator *allocator, pt_account *runs,
                                  bool is_single_threaded);

/* A new reference on the block that starts at `data`, or NULL if it is not one of ours. */
pt_buffer *ort_allocator_find(ort_allocator *allocator, const void *data);

/* One run, or the loading, as a holder of blocks. The caller only reads `why`. */
typedef struct ort_holder {
  struct ort_holder *next;  /* of all in flight */
  struct ort_holder *outer; /* on the same thread, if an operator runs another model */
  ort_allocator *allocator;
  void *run_options;
  const char *origin;
  int64_t held_bytes; /* with any that it is asking for */
  bool is_stopped;
  char why[1024];
} ort_holder;

/* What this thread allocates until it leaves is the holder's, and has this origin, which may be
 * NULL. `run_options` are this run's alone: they may be set to terminate. */
void ort_allocator_enter(ort_allocator *allocator, ort_holder *holder, void *run_options,
                         const char *origin);
/* True if it was stopped for memory, whatever the runtime returned. `why` is then the message. */
bool ort_allocator_leave(ort_holder *holder);

/* CreateSession or CreateSessionFromArray. */
typedef void *(*ort_load_path_fn)(void *env, void *path, void *options, void *out_session);
typedef void *(*ort_load_bytes_fn)(void *env, void *data, size_t size_bytes, void *options,
                                   void *out_session);

/* One call of either, as a holder. */
typedef struct ort_load {
  ort_load_path_fn from_path;
  ort_load_bytes_fn from_bytes;
  void *env;
  void *options;
  char *model; /* a path if `size_bytes` is 0 */
  size_t size_bytes;
  const char *origin;
  void *session;
  ort_holder holder;
} ort_load;

/* Returns the runtime's status. There may be a session although the holder `is_stopped`. */
void *ort_allocator_load(ort_allocator *allocator, ort_load *load);

#endif
