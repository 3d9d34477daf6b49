#include "services/ort_run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FEW_PORTS = 32 };

typedef struct call {
  const ort_runner *runner;
  const ort_functions *api;
  native_run *run;
  void *options;
  /* The feeds, then the fetches. A port that is left out has no entry. */
  void **values;
  const char **names;
  size_t feed_count;
  size_t count;
} call;

/* The runtime has no code for it, and its words depend on its version. */
static bool is_about_given_shape(const char *message) {
  return strstr(message, "shape verification failed") ||
         strstr(message, "invalid dimensions for output") ||
         strstr(message, "OrtValue provided for");
}

static void set_failure(native_run *run, const char *first, const char *second) {
  const size_t size_bytes = strlen(first) + strlen(second) + 1;
  char *text = malloc(size_bytes);
  if (text) (void)snprintf(text, size_bytes, "%s%s", first, second);
  free(run->failure);
  run->failure = text;
}

/* Takes an OrtStatus over. */
static pt_status outcome(const call *self, void *failure) {
  if (!failure) return PT_OK;
  set_failure(self->run, self->runner->failure_prefix, self->api->GetErrorMessage(failure));
  self->api->ReleaseStatus(failure);
  return PT_ERROR_STATE;
}

static pt_status lend(const call *self, const ort_port *port, const pt_tensor *tensor,
                      void **out_value) {
  static _Alignas(PT_ALIGNMENT_BYTES) char no_elements[1]; /* the runtime refuses NULL */
  void *data = pt_tensor_data(tensor);
  const bool on_host = pt_tensor_device(tensor).kind == PT_DEVICE_CPU;
  return outcome(self, self->api->CreateTensorWithDataAsOrtValue(
                           on_host ? self->runner->host_memory : self->runner->device_memory,
                           data ? data : no_elements, (size_t)pt_tensor_size_bytes(tensor),
                           (void *)pt_tensor_shape(tensor), (size_t)pt_tensor_rank(tensor),
                           port->element_type, (void *)out_value));
}

/* The shape is borrowed from the value. A rank past the highest is left for the library to refuse.
 */
static pt_status read_shape(const call *self, void *value, pt_tensor_spec *spec) {
  int element_type;
  size_t rank = 0;
  void *failure = self->api->GetTensorElementTypeAndShapeDataReference(value, &element_type,
                                                                       (void *)&spec->shape, &rank);
  spec->rank = (int32_t)rank;
  return outcome(self, failure);
}

static void move_value(void **to, void **from) {
  *to = *from;
  *from = NULL;
}

/* Makes the result of an output. Clears `*value` if that has taken it over. */
static pt_status take(const call *self, size_t output, void **value) {
  const ort_functions *api = self->api;
  native_run *run = self->run;
  const size_t place = run->input_count + output;
  int has_value = 0;
  pt_status status = *value ? outcome(self, api->HasValue(*value, &has_value)) : PT_OK;
  if (!has_value) return status;
  pt_tensor_spec spec = {.struct_size = sizeof spec, .dtype = self->runner->ports[place].dtype};
  if (spec.dtype == PT_DTYPE_INVALID) {
    move_value(&self->runner->text->values[place], value);
    return PT_OK;
  }
  void *data = NULL;
  status = read_shape(self, *value, &spec);
  if (status == PT_OK) status = outcome(self, api->GetTensorMutableData(*value, (void *)&data));
  if (status != PT_OK) return status;

  pt_buffer *block = ort_allocator_find(self->runner->allocator, data);
  run->is_kept[output] = data && !block;
  if (run->is_kept[output]) {
    const pt_wrap_options options = {
        .struct_size = sizeof options, .release = api->ReleaseValue, .release_context = *value};
    status = pt_tensor_wrap(&spec, data, NULL, true, &options, &run->results[output]);
    if (status == PT_OK) *value = NULL;
  } else {
    status = pt_tensor_create(&spec, block, 0, NULL, false, &run->results[output]);
    pt_buffer_release(block);
  }
  return status;
}

static pt_status add_feeds(call *self) {
  const native_run *run = self->run;
  ort_values *text = self->runner->text;
  pt_status status = PT_OK;
  for (size_t i = 0; status == PT_OK && i < run->input_count; i++) {
    const ort_port *port = &self->runner->ports[i];
    void **value = &self->values[self->count];
    *value = NULL;
    if (text) move_value(value, &text->values[i]);
    if (run->inputs[i]) status = lend(self, port, run->inputs[i], value);
    if (*value) self->names[self->count++] = port->name;
  }
  self->feed_count = self->count;
  return status;
}

/* The input that an output is, which the runtime would only hand back; or NULL. */
static pt_tensor *echo_of(const call *self, size_t output) {
  const int64_t input = self->runner->ports[self->run->input_count + output].same_input;
  return input < 0 ? NULL : self->run->inputs[input];
}

static bool is_updated_in_place(const native_run *run, size_t output) {
  for (size_t i = 0; run->outputs[output] && i < run->input_count; i++) {
    if (run->inputs[i] == run->outputs[output]) return true;
  }
  return false;
}

static void release_from(call *self, size_t first) {
  while (self->count > first) self->api->ReleaseValue(self->values[--self->count]);
}

/* Without `uses_given`, the runtime allocates every result that is not updated in place. */
static pt_status fetch(call *self, bool uses_given) {
  native_run *run = self->run;
  const ort_port *ports = self->runner->ports + run->input_count;
  const size_t first = self->feed_count;
  pt_status status = PT_OK;
  for (size_t i = 0; status == PT_OK && i < run->output_count; i++) {
    if (echo_of(self, i)) continue;
    void **value = &self->values[self->count];
    *value = NULL;
    self->names[self->count++] = ports[i].name;
    if (run->outputs[i] && (uses_given || is_updated_in_place(run, i)))
      status = lend(self, &ports[i], run->outputs[i], value);
  }
  if (status == PT_OK && self->count > first)
    status =
        outcome(self, self->api->Run(self->runner->session, self->options, (void *)self->names,
                                     (void *)self->values, first, (void *)(self->names + first),
                                     self->count - first, (void *)(self->values + first)));
  void **value = self->values + first;
  for (size_t i = 0; status == PT_OK && i < run->output_count; i++) {
    run->results[i] = echo_of(self, i);
    pt_tensor_retain(run->results[i]);
    if (run->results[i]) continue;
    if (!run->outputs[i] || !(uses_given || is_updated_in_place(run, i)))
      status = take(self, i, value);
    value++;
  }
  release_from(self, first);
  return status;
}

static bool has_other_holders(const pt_tensor *tensor) {
  const pt_buffer *root = pt_tensor_buffer(tensor);
  pt_allocation_description found = {.struct_size = sizeof found};
  return root && pt_buffer_describe(root, &found) == PT_OK && !found.has_single_reference;
}

static bool failed_for_given_shape(const native_run *run) {
  return run->failure && is_about_given_shape(run->failure);
}

/* GroupQueryAttention and TensorScatter have their own words for most steps that are too long. */
static bool is_about_capacity(const char *failure) {
  return is_about_given_shape(failure) || strstr(failure, "for a static cache") ||
         strstr(failure, "exceeds max_sequence_length") || strstr(failure, "KV cache capacity");
}

static bool failed_for_capacity(const native_run *run) {
  if (!is_about_capacity(run->failure)) return false;
  for (size_t i = 0; i < run->output_count; i++) {
    if (is_updated_in_place(run, i)) return true;
  }
  return false;
}

static pt_status run_session(call *self) {
  native_run *run = self->run;
  pt_status status = add_feeds(self);
  if (status == PT_OK) status = fetch(self, true);
  if (failed_for_given_shape(run)) {
    /* Only a run shows the real shape, so run again, and let the caller copy the result. */
    free(run->failure);
    run->failure = NULL;
    status = fetch(self, false);
  }
  if (run->failure && failed_for_capacity(run)) {
    set_failure(run,
                "the state that is carried in place has no room for this run: allocate it "
                "with more capacity, or rewind. ",
                run->failure);
    status = PT_ERROR_CAPACITY;
  }
  release_from(self, 0);

  /* Now that the values are released, any other holder is the session, or another result. */
  for (size_t i = 0; status == PT_OK && i < run->output_count; i++) {
    if (run->results[i] && !echo_of(self, i) && has_other_holders(run->results[i]))
      run->is_kept[i] = true;
  }
  return status;
}

static void terminate(void *context) {
  const call *self = context;
  (void)self->api->RunOptionsSetTerminate(self->options);
}

/* A deadline, a cancellation and a lack of memory all stop the run through its own options. */
static pt_status run_stoppably(call *self) {
  native_run *run = self->run;
  pt_status status = outcome(self, self->api->CreateRunOptions((void *)&self->options));
  if (status != PT_OK) return status;
  ort_holder holder;
  ort_allocator_enter(self->runner->allocator, &holder, self->options, run->origin);
  run->stop->watch(run->stop, terminate, self);
  status = run_session(self);
  run->stop->watch(run->stop, NULL, NULL);
  const bool lacked_memory = ort_allocator_leave(&holder);
  self->api->ReleaseRunOptions(self->options);
  if (!lacked_memory) return status;
  set_failure(run, holder.why, "");
  return PT_ERROR_OUT_OF_MEMORY;
}

pt_status ort_run(void *context, native_run *run) {
  const ort_runner *runner = context;
  const size_t most = run->input_count + run->output_count;
  void *few[2 * FEW_PORTS];
  void **slots = most <= FEW_PORTS ? few : (void **)malloc(2 * most * sizeof *slots);
  if (!slots) {
    set_failure(run, runner->failure_prefix, "the system has no memory left");
    return PT_ERROR_OUT_OF_MEMORY;
  }
  call self = {.runner = runner,
               .api = runner->api,
               .run = run,
               .values = slots,
               .names = (const char **)(slots + most)};
  const pt_status status = run_stoppably(&self);
  if (slots != few) free((void *)slots);
  return status;
}

ort_values *ort_values_create(const ort_functions *api, size_t count) {
  ort_values *self = calloc(1, sizeof *self + (count * sizeof *self->values));
  if (self) *self = (ort_values){api, count, (void **)(self + 1)};
  return self;
}

void ort_values_release(ort_values *values) {
  for (size_t i = 0; i < values->count; i++) values->api->ReleaseValue(values->values[i]);
  free(values);
}
