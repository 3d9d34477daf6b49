/* Running a model: the library pytensor-run, on top of libpytensor.
 *
 * A model is loaded once, and any number of threads may use it. A binding is memory for its inputs
 * and outputs, its *ports*: one thread at a time runs it, and any thread may cancel that. Every
 * function borrows its arguments, and retains the tensors that it keeps. A call that fails changes
 * no port, and pt_error_message says why. ONNX Runtime is opened when a model is loaded. */
#ifndef PYTENSOR_RUN_H
#define PYTENSOR_RUN_H

#include "pytensor/pytensor.h"

#if defined(PT_STATIC)
#define PT_RUN_API
#elif defined(_WIN32) && defined(PT_RUN_BUILDING)
#define PT_RUN_API __declspec(dllexport)
#elif defined(_WIN32)
#define PT_RUN_API __declspec(dllimport)
#else
#define PT_RUN_API __attribute__((visibility("default")))
#endif

PT_BEGIN_DECLS

typedef struct pt_model pt_model;
typedef struct pt_binding pt_binding;
typedef struct pt_cancel_token pt_cancel_token;

typedef enum pt_side {
  PT_SIDE_EITHER = 0, /* a name that both sides have means the input */
  PT_SIDE_INPUT = 1,
  PT_SIDE_OUTPUT = 2
} pt_side;

/* Only a port of numbers can be used from C. Runs leave other outputs out. */
typedef enum pt_port_kind {
  PT_PORT_NUMBERS = 0,
  PT_PORT_TEXT = 1,
  PT_PORT_OPAQUE = 2 /* such as a sequence or a map */
} pt_port_kind;

/* Only the library makes these, so later versions may add fields at the end. */
typedef struct pt_port {
  const char *name;
  const char *type_name; /* such as "f32[batch,3]" or "seq(f32[2])" */
  pt_port_kind kind;
  pt_dtype dtype;                      /* PT_DTYPE_INVALID unless it holds numbers */
  int32_t rank;                        /* -1 if the model does not say */
  bool is_optional;                    /* an input may be left out; an output may have no value */
  const int64_t *shape;                /* -1 for a dimension that is open */
  const char *const *dimension_names;  /* for each axis: an open dimension's name, or NULL */
  const char *layout;                  /* or NULL */
  const pt_quantization *quantization; /* or NULL */
} pt_port;

typedef struct pt_port_layout {
  const char *name;
  const char *layout; /* such as "NCHW" */
} pt_port_layout;

typedef struct pt_load_options {
  size_t struct_size;
  const char *runtime_library; /* ONNX Runtime 1.24 or later; NULL is the one the system finds */
  const char *name;            /* for messages and the ledger; NULL is the file's name */
  /* The most that its runs and their results may hold at once; 0 is no limit. */
  int64_t memory_limit_bytes;
  /* How many one run may use. 0 is the cores that the process may use or, under a limit, one. */
  int32_t threads;
  size_t layout_count;
  const pt_port_layout *layouts;
} pt_load_options;

/* Loads an .onnx or .ort file, whose path is UTF-8 on Windows. PT_ERROR_FORMAT if it is missing or
 * damaged, and PT_ERROR_SERVICE if the runtime is missing or cannot run it. The caller releases the
 * model. */
PT_RUN_API pt_status pt_model_load(const char *path, const pt_load_options *options,
                                   pt_model **out_model);
/* The same from a file's bytes, which are not needed after the call. */
PT_RUN_API pt_status pt_model_load_bytes(const void *data, size_t size_bytes,
                                         const pt_load_options *options, pt_model **out_model);

/* Each binding holds a reference too. Both accept NULL. */
PT_RUN_API void pt_model_retain(pt_model *model);
PT_RUN_API void pt_model_release(pt_model *model);

/* Waits for the runs in flight, and frees the weights and whatever the bindings hold. Results stay
 * valid. Later runs are PT_ERROR_STATE, as they are in the child of a fork. The model and its
 * bindings still have to be released. Accepts NULL. */
PT_RUN_API void pt_model_reset(pt_model *model);

/* What these return is borrowed from the model, and outlives a reset. PT_SIDE_EITHER counts the
 * inputs and then the outputs. A port is NULL if `index` is out of range. */
PT_RUN_API const char *pt_model_name(const pt_model *model);
PT_RUN_API size_t pt_model_port_count(const pt_model *model, pt_side side);
PT_RUN_API const pt_port *pt_model_port_at(const pt_model *model, pt_side side, size_t index);
PT_RUN_API pt_status pt_model_find_port(const pt_model *model, pt_side side, const char *name,
                                        const pt_port **out_port);
/* What its runs in flight and its live results are charged to. */
PT_RUN_API pt_account *pt_model_account(const pt_model *model);

typedef struct pt_binding_options {
  size_t struct_size;
  bool forbids_copies; /* a run that would need one is PT_ERROR_COPY_REQUIRED */
} pt_binding_options;

/* The caller destroys the binding, when no other thread is using it. That accepts NULL. */
PT_RUN_API pt_status pt_binding_create(pt_model *model, const pt_binding_options *options,
                                       pt_binding **out_binding);
PT_RUN_API void pt_binding_destroy(pt_binding *binding);

/* Checks a tensor against the graph and binds it, with no copy; NULL unbinds. Each run reads an
 * input's memory as it is then, and overwrites an output's. An output with no memory gets a new
 * result from each run, which later runs leave alone. */
PT_RUN_API pt_status pt_binding_set_tensor(pt_binding *binding, pt_side side, const char *name,
                                           pt_tensor *tensor);

/* Binds new, zeroed memory that a run uses with no copy. A rank of -1 takes the model's shape,
 * which must have nothing open. The caller releases the tensor. */
PT_RUN_API pt_status pt_binding_allocate(pt_binding *binding, pt_side side, const char *name,
                                         int32_t rank, const int64_t *shape,
                                         pt_tensor **out_tensor);

/* What a port has now: its memory, or the last result. PT_ERROR_STATE if it has neither. The caller
 * releases the tensor. */
PT_RUN_API pt_status pt_binding_get_tensor(const pt_binding *binding, pt_side side,
                                           const char *name, pt_tensor **out_tensor);

typedef struct pt_carry_pair {
  const char *output;
  const char *input;
} pt_carry_pair;

/* After each successful run, points each input at its output's result, which is read-only. What the
 * inputs hold now is their initial state. No pairs stops carrying. */
PT_RUN_API pt_status pt_binding_carry(pt_binding *binding, size_t count,
                                      const pt_carry_pair *pairs);
/* Puts the carried inputs back to their initial state. */
PT_RUN_API pt_status pt_binding_restart(pt_binding *binding);

typedef struct pt_run_options {
  size_t struct_size;
  int64_t timeout_ns;      /* 0 is none. Waiting for memory counts */
  pt_cancel_token *cancel; /* or NULL */
  size_t output_count;
  const char *const *outputs; /* the names of those wanted; NULL is all that hold numbers */
} pt_run_options;

/* Runs the model on what the inputs hold now. PT_ERROR_DEADLINE or PT_ERROR_CANCELLED if it is
 * stopped, PT_ERROR_OUT_OF_MEMORY if it is too large for a limit by itself, PT_ERROR_SERVICE if the
 * runtime fails, and PT_ERROR_STATE if an input has no memory or the binding is running already. */
PT_RUN_API pt_status pt_binding_run(pt_binding *binding, const pt_run_options *options);

/* Stops the run in flight, if there is one. */
PT_RUN_API void pt_binding_cancel(pt_binding *binding);

/* A copy that a run could not avoid. The strings are borrowed from the binding. */
typedef struct pt_port_copy {
  const pt_port *port;
  int64_t size_bytes;
  const char *reason; /* such as "the memory is strided" */
} pt_port_copy;

/* Those of the last successful run, for the thread that runs it. An entry is valid until the next
 * run, and NULL if `index` is out of range. */
PT_RUN_API size_t pt_binding_copy_count(const pt_binding *binding);
PT_RUN_API const pt_port_copy *pt_binding_copy_at(const pt_binding *binding, size_t index);

/* A token stops every run that is given it, before it starts or in flight, and stays cancelled. Any
 * thread may use it. The caller releases it; retain and release accept NULL. */
PT_RUN_API pt_status pt_cancel_token_create(pt_cancel_token **out_token);
PT_RUN_API void pt_cancel_token_retain(pt_cancel_token *token);
PT_RUN_API void pt_cancel_token_release(pt_cancel_token *token);
PT_RUN_API void pt_cancel_token_cancel(pt_cancel_token *token);
PT_RUN_API bool pt_cancel_token_is_cancelled(const pt_cancel_token *token);

PT_END_DECLS

#endif
