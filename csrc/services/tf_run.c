#include "services/tf_run.h"

#include <stdlib.h>
#include <string.h>

#include "memory/size_class.h"
#include "run/text.h"

enum { STRING_BYTES = 24 }; /* of a TF_TString */

static tf_functions tf;

void tf_set_functions(const tf_functions *functions) {
  tf = *functions;
}

/* The tensors that go to TensorFlow, or those that come from it. */
typedef struct tensor_list {
  tf_edge *edges;
  void **tensors;
  int count;
} tensor_list;

static pt_status fail(native_run *run, pt_status status, const char *message) {
  const size_t size_bytes = strlen(message) + 1;
  run->failure = malloc(size_bytes);
  if (run->failure) memcpy(run->failure, message, size_bytes);
  return status;
}

/* A graph that keeps a tensor drops it later, on a thread of TensorFlow's. */
static void return_loan(void *data, size_t size_bytes, void *root) {
  (void)data;
  (void)size_bytes;
  pt_buffer_release(root);
}

static void *lend_numbers(unsigned type, const pt_tensor *tensor) {
  const int64_t *shape = pt_tensor_shape(tensor);
  const size_t size_bytes = (size_t)pt_tensor_size_bytes(tensor);
  if (size_bytes == 0) return tf.TF_AllocateTensor(type, shape, pt_tensor_rank(tensor), 0);
  pt_buffer_retain(pt_tensor_buffer(tensor));
  return tf.TF_NewTensor(type, shape, pt_tensor_rank(tensor), pt_tensor_data(tensor), size_bytes,
                         return_loan, pt_tensor_buffer(tensor));
}

static void free_strings(void *strings, size_t size_bytes, void *block) {
  for (size_t at = 0; at < size_bytes; at += STRING_BYTES)
    tf.TF_StringDealloc((char *)strings + at);
  free(block);
}

/* Each string owns its bytes. A table or a variable would keep a view after the run. */
static void *unpack_strings(unsigned type, const pt_tensor *packed) {
  const pt_strings given = pt_strings_of(packed);
  char *block = malloc((given.count * STRING_BYTES) + PT_ALIGNMENT_BYTES);
  if (!block) return NULL;
  char *strings = block + pt_distance_to_multiple(block, PT_ALIGNMENT_BYTES);
  const char *bytes = given.bytes;
  for (size_t i = 0; i < given.count; bytes += given.sizes_bytes[i++]) {
    tf.TF_StringInit(strings + (i * STRING_BYTES));
    tf.TF_StringCopy(strings + (i * STRING_BYTES), bytes, (size_t)given.sizes_bytes[i]);
  }
  return tf.TF_NewTensor(type, given.shape, given.rank, strings, given.count * STRING_BYTES,
                         free_strings, block);
}

static pt_status pack_strings(const pt_tensor_spec *spec, const char *strings,
                              const pt_tensor_options *options, pt_tensor **out_packed) {
  int64_t total_bytes = 0;
  for (size_t i = pt_strings_count(spec->rank, spec->shape); i-- > 0;)
    total_bytes += (int64_t)tf.TF_StringGetSize(strings + (i * STRING_BYTES));
  const pt_status status =
      pt_strings_allocate(spec->rank, spec->shape, total_bytes, options, out_packed);
  if (status != PT_OK) return status;

  const pt_strings packed = pt_strings_of(*out_packed);
  char *bytes = packed.bytes;
  for (size_t i = 0; i < packed.count; bytes += packed.sizes_bytes[i++]) {
    const char *string = strings + (i * STRING_BYTES);
    packed.sizes_bytes[i] = (int64_t)tf.TF_StringGetSize(string);
    memcpy(bytes, tf.TF_StringGetDataPointer(string), (size_t)packed.sizes_bytes[i]);
  }
  return PT_OK;
}

static pt_status feed(const tf_call *call, native_run *run, tensor_list *fed) {
  for (size_t i = 0; i < run->input_count; i++) {
    const tf_port *port = &call->inputs[i];
    if (!run->inputs[i]) continue;
    void *tensor = port->dtype == PT_DTYPE_INVALID ? unpack_strings(port->type, run->inputs[i])
                                                   : lend_numbers(port->type, run->inputs[i]);
    if (!tensor) return fail(run, PT_ERROR_OUT_OF_MEMORY, "there is no memory for an input");
    fed->edges[fed->count] = port->edge;
    fed->tensors[fed->count++] = tensor;
  }
  return PT_OK;
}

/* TensorFlow refuses to fetch what it is fed, so such an output is the input itself. */
static bool echo(const tf_call *call, native_run *run, size_t output) {
  const tf_edge wanted = call->outputs[output].edge;
  for (size_t i = 0; i < run->input_count; i++) {
    const tf_port *port = &call->inputs[i];
    if (run->inputs[i] && port->edge.operation == wanted.operation &&
        port->edge.slot == wanted.slot) {
      pt_tensor_retain(run->inputs[i]);
      run->results[output] = run->inputs[i];
      run->is_kept[output] = port->is_endangered && port->dtype != PT_DTYPE_INVALID;
      return true;
    }
  }
  return false;
}

/* The input, lent and safe from the graph, that has this address in it; or NULL. */
static const pt_tensor *find_lent(const tf_call *call, const native_run *run, const void *data) {
  for (size_t i = 0; i < run->input_count; i++) {
    const pt_tensor *input = run->inputs[i];
    if (input && !call->inputs[i].is_endangered &&
        (uintptr_t)data - (uintptr_t)pt_tensor_data(input) < (uintptr_t)pt_tensor_size_bytes(input))
      return input;
  }
  return NULL;
}

/* Clears `*tensor` if the result has taken it over. */
static pt_status take(const tf_call *call, native_run *run, size_t output, void **tensor) {
  int64_t shape[PT_MAX_RANK];
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = call->outputs[output].dtype,
                               .rank = tf.TF_NumDims(*tensor),
                               .shape = shape};
  if (spec.rank > PT_MAX_RANK) return fail(run, PT_ERROR_SHAPE, "a result has too many axes");
  for (int axis = 0; axis < spec.rank; axis++) shape[axis] = tf.TF_Dim(*tensor, axis);
  pt_tensor **result = &run->results[output];
  const pt_tensor_options named = {
      .struct_size = sizeof named, .name = call->name, .origin = run->origin};
  if (spec.dtype == PT_DTYPE_INVALID)
    return pack_strings(&spec, tf.TF_TensorData(*tensor), &named, result);
  if (pt_strings_count(spec.rank, shape) == 0) return pt_tensor_allocate(&spec, NULL, result);

  void *moved = tf.TF_TensorMaybeMove(*tensor); /* only if nothing else holds its memory */
  if (moved) *tensor = moved;
  char *data = tf.TF_TensorData(*tensor);
  const pt_tensor *lent = moved ? NULL : find_lent(call, run, data);
  if (lent) {
    const int64_t offset_bytes =
        pt_tensor_offset_bytes(lent) + (data - (const char *)pt_tensor_data(lent));
    return pt_tensor_create(&spec, pt_tensor_buffer(lent), offset_bytes, NULL, false, result);
  }
  const pt_wrap_options options = {.struct_size = sizeof options,
                                   .release = tf.TF_DeleteTensor,
                                   .release_context = *tensor,
                                   .name = call->name,
                                   .allocator_name = "tensorflow",
                                   .origin = run->origin};
  const pt_status status = pt_tensor_wrap(&spec, data, NULL, false, &options, result);
  if (status == PT_OK) *tensor = NULL;
  if (status == PT_OK && moved) pt_account_charge(call->account, pt_tensor_buffer(*result));
  run->is_kept[output] = !moved;
  return status;
}

/* Results that show the same staged input must not be left to share its memory. */
static void mark_aliases(const tf_call *call, native_run *run) {
  for (size_t i = 1; i < run->output_count; i++) {
    const pt_tensor *result = run->results[i];
    if (call->outputs[i].dtype == PT_DTYPE_INVALID || !find_lent(call, run, pt_tensor_data(result)))
      continue;
    for (size_t j = 0; j < i && !run->is_kept[i]; j++)
      run->is_kept[i] = pt_tensor_may_overlap(result, run->results[j]);
  }
}

static pt_status fetch(const tf_call *call, native_run *run, const tensor_list *fed,
                       tensor_list *fetched) {
  for (size_t i = 0; i < run->output_count; i++) {
    if (!echo(call, run, i)) fetched->edges[fetched->count++] = call->outputs[i].edge;
  }
  if (fetched->count == 0 && call->target_count == 0) return PT_OK;

  void *outcome = tf.TF_NewStatus();
  tf.TF_SessionRun(call->session, call->options, fed->edges, (void *)fed->tensors, fed->count,
                   fetched->edges, (void *)fetched->tensors, fetched->count,
                   (const void *)call->targets, call->target_count, NULL, outcome);
  pt_status status =
      tf.TF_GetCode(outcome) ? fail(run, PT_ERROR_SERVICE, tf.TF_Message(outcome)) : PT_OK;
  tf.TF_DeleteStatus(outcome);
  void **next = fetched->tensors;
  for (size_t i = 0; status == PT_OK && i < run->output_count; i++) {
    if (!run->results[i]) status = take(call, run, i, next++);
  }
  return status;
}

pt_status tf_run(void *context, native_run *run) {
  const tf_call *call = context;
  const size_t count = run->input_count + run->output_count;
  tf_edge *edges = calloc(count + 1, sizeof *edges + sizeof(void *));
  if (!edges) return fail(run, PT_ERROR_OUT_OF_MEMORY, "there is no memory for a run's ports");
  void **tensors = (void **)(edges + count);
  tensor_list fed = {edges, tensors, 0};
  tensor_list fetched = {edges + run->input_count, tensors + run->input_count, 0};

  pt_status status = feed(call, run, &fed);
  if (status == PT_OK) status = fetch(call, run, &fed, &fetched);
  if (status == PT_OK) mark_aliases(call, run);
  for (size_t i = 0; i < count; i++) {
    if (tensors[i]) tf.TF_DeleteTensor(tensors[i]);
  }
  free(edges);
  return status;
}
