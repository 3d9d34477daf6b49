/* One call of the runtime's Run, from pt_tensors to pt_tensors. */
#include "run/ort/invoke.h"

#include <string.h>

#include "memory/heap.h"
#include "run/call.h"
#include "run/ort/session.h"
#include "run/text.h"
#include "run/words.h"

enum { FEW_PORTS = 32 };

static const pt_obstacle kept = {"the runtime keeps the result's memory",
                                 "Leave it out of outputs=."};
static const pt_obstacle may_have_no_value = {"the output may have no value",
                                              "Give the output no memory."};

typedef struct invocation {
  const pt_ort_session *session;
  const pt_ort_api *api;
  pt_call *call;
  void *options;
  /* The feeds, then the fetches. A port that is left out has no entry. */
  void **values;
  const char **names;
  size_t feed_count;
  size_t count;
} invocation;

static const pt_port *port_at(const invocation *self, size_t place) {
  return &self->call->model->ports[place].contract->port;
}

static pt_status check(const invocation *self, void *failure) {
  if (!failure) return PT_OK;
  (void)pt_ort_check(self->session->ort, failure);
  return PT_FAIL(PT_ERROR_SERVICE, "ONNX Runtime failed to run %s: %s",
                 pt_quoted(self->call->model->name).text, pt_error_message());
}

/* The runtime would silently leave the memory of these two kinds unwritten. */
static pt_status foresee(void *program, pt_call *call) {
  (void)program;
  const pt_model *model = call->model;
  for (size_t place = model->input_count; place < model->port_count; place++) {
    if (!call->ports[place].is_wanted) continue;
    if (model->ports[place].same_input != PT_NOWHERE)
      call->ports[place].obstacle = pt_obstacle_for(PT_REASON_IS_AN_INPUT);
    if (model->ports[place].contract->port.is_optional)
      call->ports[place].obstacle = &may_have_no_value;
  }
  return PT_OK;
}

static pt_status lend_numbers(const invocation *self, const pt_tensor *tensor, void **out_value) {
  static _Alignas(PT_ALIGNMENT_BYTES) char no_elements[1]; /* the runtime refuses NULL */
  void *data = pt_tensor_data(tensor);
  const bool on_host = pt_tensor_device(tensor).kind == PT_DEVICE_CPU;
  return check(self, self->api->CreateTensorWithDataAsOrtValue(
                         on_host ? self->session->ort->host_memory : self->session->device_memory,
                         data ? data : no_elements, (size_t)pt_tensor_size_bytes(tensor),
                         pt_tensor_shape(tensor), (size_t)pt_tensor_rank(tensor),
                         pt_ort_element_type_of(pt_tensor_dtype(tensor)), (void *)out_value));
}

/* By length, since a string may have a NUL in it. */
static pt_status copy_strings_in(const invocation *self, const pt_tensor *packed,
                                 void **out_value) {
  const pt_strings strings = pt_strings_of(packed);
  PT_TRY(check(self, self->api->CreateTensorAsOrtValue(self->session->ort->allocator, strings.shape,
                                                       (size_t)strings.rank, PT_ORT_STRING,
                                                       (void *)out_value)));
  const char *bytes = strings.bytes;
  for (size_t i = 0; i < strings.count; bytes += strings.sizes_bytes[i++]) {
    const size_t size_bytes = (size_t)strings.sizes_bytes[i];
    char *room = NULL;
    PT_TRY(check(self, self->api->GetResizedStringTensorElementBuffer(*out_value, i, size_bytes,
                                                                      (void *)&room)));
    memcpy(room, bytes, size_bytes);
  }
  return PT_OK;
}

static pt_status copy_strings_out(const invocation *self, void *value, const pt_tensor_spec *spec,
                                  pt_tensor **out_packed) {
  size_t size_bytes = 0;
  PT_TRY(check(self, self->api->GetStringTensorDataLength(value, &size_bytes)));
  const pt_tensor_options options = {
      .struct_size = sizeof options, .name = self->call->model->name, .origin = self->call->origin};
  PT_TRY(pt_strings_allocate(spec->rank, spec->shape, (int64_t)size_bytes, &options, out_packed));
  const pt_strings strings = pt_strings_of(*out_packed);
  char *bytes = strings.bytes;
  for (size_t i = 0; i < strings.count; bytes += strings.sizes_bytes[i++]) {
    PT_TRY(check(self, self->api->GetStringTensorElementLength(value, i, &size_bytes)));
    PT_TRY(check(self, self->api->GetStringTensorElement(value, size_bytes, i, bytes)));
    strings.sizes_bytes[i] = (int64_t)size_bytes;
  }
  return PT_OK;
}

/* Makes the result of an output. Clears `*value` if that has taken it over. */
static pt_status take(const invocation *self, size_t place, void **value) {
  const pt_ort_api *api = self->api;
  pt_call_port *port = &self->call->ports[place];
  int has_value = 0;
  if (*value) PT_TRY(check(self, api->HasValue(*value, &has_value)));
  if (!has_value) return PT_OK;
  pt_tensor_spec spec = {.struct_size = sizeof spec, .dtype = port_at(self, place)->dtype};
  int element_type;
  size_t rank = 0; /* one past the highest is left for the library to refuse */
  PT_TRY(check(self, api->GetTensorElementTypeAndShapeDataReference(*value, &element_type,
                                                                    (void *)&spec.shape, &rank)));
  spec.rank = (int32_t)rank;
  if (element_type == PT_ORT_STRING) return copy_strings_out(self, *value, &spec, &port->result);

  void *data = NULL;
  PT_TRY(check(self, api->GetTensorMutableData(*value, (void *)&data)));
  pt_buffer *block = pt_ort_allocator_find(self->session->allocator, data);
  if (block || !data) return pt_tensor_create(&spec, block, 0, NULL, false, &port->result);
  const pt_wrap_options options = {
      .struct_size = sizeof options, .release = api->ReleaseValue, .release_context = *value};
  PT_TRY(pt_tensor_wrap(&spec, data, NULL, true, &options, &port->result));
  port->kept = &kept;
  *value = NULL;
  return PT_OK;
}

static void **add_value(invocation *self, size_t place) {
  self->names[self->count] = port_at(self, place)->name;
  self->values[self->count] = NULL;
  return &self->values[self->count++];
}

static void release_from(invocation *self, size_t first) {
  while (self->count > first) self->api->ReleaseValue(self->values[--self->count]);
}

static pt_status add_feeds(invocation *self) {
  for (size_t place = 0; place < self->call->model->input_count; place++) {
    const pt_tensor *lent = self->call->ports[place].lent;
    if (!lent) continue;
    void **value = add_value(self, place);
    PT_TRY(port_at(self, place)->kind == PT_PORT_TEXT ? copy_strings_in(self, lent, value)
                                                      : lend_numbers(self, lent, value));
  }
  self->feed_count = self->count;
  return PT_OK;
}

/* The input that an output is, which the runtime would only hand back; or NULL. */
static pt_tensor *echo_of(const pt_call *call, size_t place) {
  const size_t input = call->model->ports[place].same_input;
  return input == PT_NOWHERE ? NULL : call->ports[input].lent;
}

static bool writes_lent(const pt_call_port *port, bool uses_given) {
  return port->lent && (uses_given || port->is_in_place);
}

/* Without `uses_given`, the runtime allocates every result that is not updated in place. */
static pt_status fetch(invocation *self, bool uses_given) {
  const pt_call *call = self->call;
  const pt_model *model = call->model;
  const size_t first = self->feed_count;
  release_from(self, first);
  for (size_t place = model->input_count; place < model->port_count; place++) {
    const pt_call_port *port = &call->ports[place];
    if (!port->is_wanted || echo_of(call, place)) continue;
    void **value = add_value(self, place);
    if (writes_lent(port, uses_given)) PT_TRY(lend_numbers(self, port->lent, value));
  }
  if (self->count > first)
    PT_TRY(check(self, self->api->Run(self->session->handle, self->options, (void *)self->names,
                                      (void *)self->values, first, (void *)(self->names + first),
                                      self->count - first, (void *)(self->values + first))));
  void **value = self->values + first;
  for (size_t place = model->input_count; place < model->port_count; place++) {
    pt_call_port *port = &call->ports[place];
    if (!port->is_wanted) continue;
    port->result = echo_of(call, place);
    if (port->result) {
      pt_tensor_retain(port->result);
      continue;
    }
    if (!writes_lent(port, uses_given)) PT_TRY(take(self, place, value));
    value++;
  }
  return PT_OK;
}

/* The runtime has no code for these, and its words depend on its version. */
static bool failed_for_given_shape(pt_status status) {
  const char *message = status == PT_ERROR_SERVICE ? pt_error_message() : NULL;
  return message && (strstr(message, "shape verification failed") ||
                     strstr(message, "invalid dimensions for output") ||
                     strstr(message, "OrtValue provided for"));
}

static bool failed_for_capacity(const pt_call *call, pt_status status) {
  if (status != PT_ERROR_SERVICE || !call->binding || !call->binding->is_in_place) return false;
  const char *message = pt_error_message();
  return failed_for_given_shape(status) || strstr(message, "for a static cache") ||
         strstr(message, "KV cache capacity") || strstr(message, "exceeds max_sequence_length");
}

static bool has_other_holders(const pt_tensor *tensor) {
  const pt_buffer *root = pt_tensor_buffer(tensor);
  pt_allocation_description found = {.struct_size = sizeof found};
  return root && pt_buffer_describe(root, &found) == PT_OK && !found.has_single_reference;
}

static pt_status run_session(invocation *self) {
  const pt_call *call = self->call;
  pt_status status = add_feeds(self);
  if (status == PT_OK) status = fetch(self, true);
  /* Only a run shows the real shape, so run again, and have the result copied. */
  if (failed_for_given_shape(status)) status = fetch(self, false);
  release_from(self, 0);
  if (failed_for_capacity(call, status))
    return PT_FAIL(PT_ERROR_CAPACITY,
                   "the state that is carried in place has no room for this run: allocate it with "
                   "more capacity, or rewind. %s",
                   pt_error_message());
  PT_TRY(status);

  /* Now that the values are released, any other holder is the session, or another result. */
  for (size_t place = call->model->input_count; place < call->model->port_count; place++) {
    pt_call_port *port = &call->ports[place];
    if (port->result && !echo_of(call, place) && has_other_holders(port->result))
      port->kept = &kept;
  }
  return PT_OK;
}

static void terminate(void *context) {
  const invocation *self = context;
  (void)self->api->RunOptionsSetTerminate(self->options);
}

/* A deadline, a cancel and a lack of memory all stop the run through its own options. */
static pt_status run_stoppably(invocation *self) {
  PT_TRY(check(self, self->api->CreateRunOptions((void *)&self->options)));
  pt_stop_watch(self->call->stop, terminate, self);
  const pt_status status = run_session(self);
  pt_stop_end_watch(self->call->stop);
  self->api->ReleaseRunOptions(self->options);
  return status;
}

static pt_status invoke(void *program, pt_call *call) {
  const pt_ort_session *session = program;
  const size_t most = call->model->port_count;
  void *few[2 * FEW_PORTS];
  void **slots = most <= FEW_PORTS ? few : (void **)pt_heap_allocate(2 * most * sizeof *slots);
  if (!slots) return PT_ERROR_OUT_OF_MEMORY;
  invocation self = {.session = session,
                     .api = &session->ort->api,
                     .call = call,
                     .values = slots,
                     .names = (const char **)(slots + most)};
  const pt_status status = run_stoppably(&self);
  if (slots != few) pt_heap_free((void *)slots);
  return status;
}

const pt_service *pt_ort_service(void) {
  static const pt_service service = {.foresee = foresee, .invoke = invoke};
  return &service;
}

pt_traits pt_ort_traits(void) {
  return (pt_traits){
      .alignment_bytes = 1, .device = {PT_DEVICE_CPU, 0}, .may_declare_traced_shapes = true};
}
