#include "services/litert_run.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "run/stop.h"

static void forget_buffer(litert_call *call, size_t place) {
  if (call->buffers[place]) call->api->LiteRtDestroyTensorBuffer(call->buffers[place]);
  call->buffers[place] = NULL;
}

void litert_forget_buffers(litert_call *call) {
  for (size_t i = 0; i < call->input_count + call->output_count; i++) forget_buffer(call, i);
}

int litert_plan(litert_call *call) {
  enum { UNSUPPORTED = 5 };
  const litert_functions *api = call->api;
  call->has_plan = false;
  litert_forget_buffers(call);
  int status = 0;
  for (size_t i = 0; status == 0 && i < call->input_count; i++) {
    const litert_layout *layout = &call->ports[i].type.layout;
    if (layout->rank > 0)
      status = api->LiteRtCompiledModelResizeInputTensorNonStrict(call->compiled, 0, i,
                                                                  layout->shape, layout->rank);
  }
  if (status == 0)
    status = api->LiteRtGetCompiledModelOutputTensorLayouts(call->compiled, 0, call->output_count,
                                                            call->layouts, true);
  for (size_t i = 0; status == 0 && i < call->output_count; i++) {
    litert_port *port = &call->ports[call->input_count + i];
    if (call->layouts[i].rank > LITERT_MOST_AXES) status = UNSUPPORTED;
    if (status == 0 && !port->room) port->type.layout = call->layouts[i];
  }
  call->has_plan = status == 0;
  return status;
}

bool litert_should_stop(void *context) {
  const litert_call *call = context;
  return call->stop && pt_stop_check(call->stop) != PT_OK;
}

static pt_status outcome(const litert_call *call, native_run *run, int status) {
  enum { STATUS_BYTES = 32 };
  if (status == 0) return PT_OK;
  char *reason = NULL;
  (void)call->api->LiteRtCompiledModelGetErrorMessages(call->compiled, &reason);
  size_t length = reason ? strlen(reason) : 0;
  while (length && reason[length - 1] == '\n') length--;
  const size_t size_bytes = strlen(call->failure_prefix) + length + STATUS_BYTES;
  run->failure = malloc(size_bytes);
  if (run->failure && length)
    (void)snprintf(run->failure, size_bytes, "%s%.*s", call->failure_prefix, (int)length, reason);
  if (run->failure && !length)
    (void)snprintf(run->failure, size_bytes, "%sstatus %d", call->failure_prefix, status);
  free(reason);
  return PT_ERROR_SERVICE;
}

static pt_status decline(native_run *run) {
  run->failure = calloc(1, 1); /* the caller explains it */
  return PT_ERROR_SHAPE;
}

/* Notes the inputs' shapes in the ports. Strings are packed, so their caller has done that. */
static pt_status note_shapes(litert_call *call, native_run *run) {
  for (size_t i = 0; i < run->input_count; i++) {
    litert_layout *layout = &call->ports[i].type.layout;
    if (call->ports[i].dtype == PT_DTYPE_INVALID) continue;
    const int64_t count = pt_tensor_element_count(run->inputs[i]);
    if (count > INT32_MAX || (count == 0 && !call->takes_empty)) return decline(run);
    const int64_t *shape = pt_tensor_shape(run->inputs[i]);
    for (uint32_t axis = 0; axis < layout->rank; axis++) {
      if (shape[axis] > INT32_MAX) return decline(run);
      call->has_plan = call->has_plan && layout->shape[axis] == shape[axis];
      layout->shape[axis] = (int32_t)shape[axis];
    }
  }
  return PT_OK;
}

/* With no `tensor`, lends the port's room. */
static int lend(litert_call *call, size_t place, const pt_tensor *tensor) {
  static _Alignas(PT_ALIGNMENT_BYTES) char no_elements[2 * PT_ALIGNMENT_BYTES];
  litert_port *port = &call->ports[place];
  void *data = tensor ? pt_tensor_data(tensor) : port->room;
  size_t size_bytes = tensor ? (size_t)pt_tensor_size_bytes(tensor) : port->room_bytes;
  if (size_bytes == 0) { /* the runtime refuses NULL */
    data = no_elements;
    size_bytes = PT_ALIGNMENT_BYTES;
  }
  if (call->buffers[place] && data == port->lent_data && size_bytes == port->lent_bytes) return 0;
  forget_buffer(call, place);
  port->lent_data = data;
  port->lent_bytes = size_bytes;
  return call->api->LiteRtCreateTensorBufferFromHostMemory(&port->type, data, size_bytes, NULL,
                                                           &call->buffers[place]);
}

static pt_status allocate(const litert_call *call, native_run *run, size_t output) {
  const litert_port *port = &call->ports[run->input_count + output];
  int64_t shape[LITERT_MOST_AXES];
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = port->dtype,
                               .rank = (int32_t)port->type.layout.rank,
                               .shape = shape};
  for (int32_t axis = 0; axis < spec.rank; axis++) shape[axis] = port->type.layout.shape[axis];
  const pt_tensor_options options = {
      .struct_size = sizeof options, .name = call->name, .origin = run->origin};
  const pt_status status = pt_tensor_allocate(&spec, &options, &run->results[output]);
  if (status == PT_OK) pt_account_charge(call->account, pt_tensor_buffer(run->results[output]));
  return status;
}

static pt_status lend_all(litert_call *call, native_run *run) {
  pt_status status = PT_OK;
  for (size_t i = 0; status == PT_OK && i < run->input_count; i++)
    status = outcome(call, run, lend(call, i, run->inputs[i]));
  for (size_t i = 0; status == PT_OK && i < run->output_count; i++) {
    const size_t place = run->input_count + i;
    if (!run->outputs[i] && !call->ports[place].room) status = allocate(call, run, i);
    const pt_tensor *memory = run->outputs[i] ? run->outputs[i] : run->results[i];
    if (status == PT_OK) status = outcome(call, run, lend(call, place, memory));
  }
  return status;
}

pt_status litert_run(void *context, native_run *run) {
  litert_call *call = context;
  const size_t inputs = run->input_count;
  pt_status status = note_shapes(call, run);
  if (status == PT_OK && !call->has_plan) status = outcome(call, run, litert_plan(call));
  if (status == PT_OK) status = lend_all(call, run);
  if (status != PT_OK) return status;

  /* XNNPACK reads past the end of its inputs. */
  for (size_t i = 0; i < inputs; i++) pt_buffer_open_spare(pt_tensor_buffer(run->inputs[i]));
  call->stop = run->stop;
  const int ran = call->api->LiteRtRunCompiledModel(call->compiled, 0, inputs, call->buffers,
                                                    run->output_count, call->buffers + inputs);
  call->stop = NULL;
  for (size_t i = 0; i < inputs; i++) pt_buffer_close_spare(pt_tensor_buffer(run->inputs[i]));
  return outcome(call, run, ran);
}
