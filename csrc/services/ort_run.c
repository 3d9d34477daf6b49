#include "services/ort_run.h"

static pt_tensor *tensor_at(uintptr_t address) {
  return (pt_tensor *)address; /* NOLINT(performance-no-int-to-ptr): Python holds addresses */
}

static pt_status outcome(ort_call *call, void *failure) {
  call->failure = failure;
  return failure ? PT_ERROR_STATE : PT_OK;
}

static pt_status lend(ort_call *call, const ort_port *port, void **out_value) {
  static _Alignas(PT_ALIGNMENT_BYTES) char no_elements[1]; /* the runtime refuses NULL */
  const pt_tensor *tensor = tensor_at(port->given);
  void *data = pt_tensor_data(tensor);
  return outcome(call, call->api->CreateTensorWithDataAsOrtValue(
                           port->memory_info, data ? data : no_elements,
                           (size_t)pt_tensor_size_bytes(tensor), (void *)pt_tensor_shape(tensor),
                           (size_t)pt_tensor_rank(tensor), port->element_type, (void *)out_value));
}

/* A rank past the highest is left for the library to refuse. */
static pt_status read_shape(ort_call *call, void *value, int32_t *out_rank, int64_t *out_shape) {
  const ort_functions *api = call->api;
  void *info;
  size_t rank = 0;
  void *failure = api->GetTensorTypeAndShape(value, (void *)&info);
  if (failure) return outcome(call, failure);
  failure = api->GetDimensionsCount(info, &rank);
  if (!failure && rank <= PT_MAX_RANK) failure = api->GetDimensions(info, out_shape, rank);
  api->ReleaseTensorTypeAndShapeInfo(info);
  *out_rank = (int32_t)rank;
  return outcome(call, failure);
}

/* Clears `*value` if the result has taken it over. */
static pt_status take(ort_call *call, ort_port *port, void **value) {
  int64_t shape[PT_MAX_RANK];
  pt_tensor_spec spec = {.struct_size = sizeof spec, .dtype = port->dtype, .shape = shape};
  void *data = NULL;
  pt_status status = read_shape(call, *value, &spec.rank, shape);
  if (status == PT_OK)
    status = outcome(call, call->api->GetTensorMutableData(*value, (void *)&data));
  if (status != PT_OK) return status;

  pt_tensor *result = NULL;
  pt_buffer *block = ort_allocator_find(call->allocator, data);
  port->is_kept = data && !block;
  if (port->is_kept) {
    const pt_wrap_options options = {.struct_size = sizeof options,
                                     .release = call->api->ReleaseValue,
                                     .release_context = *value};
    status = pt_tensor_wrap(&spec, data, NULL, true, &options, &result);
    if (status == PT_OK) *value = NULL;
  } else {
    status = pt_tensor_create(&spec, block, 0, NULL, false, &result);
    pt_buffer_release(block);
  }
  port->result = (uintptr_t)result;
  return status;
}

static bool has_other_holders(const pt_tensor *tensor) {
  const pt_buffer *root = pt_tensor_buffer(tensor);
  pt_allocation_description found = {.struct_size = sizeof found};
  return root && pt_buffer_describe(root, &found) == PT_OK && !found.has_single_reference;
}

pt_status ort_run(ort_call *call, void *run_options, const char *origin) {
  const size_t inputs = call->input_count;
  const size_t count = inputs + call->output_count;
  ort_port *ports = call->ports;
  void **values = call->scratch;
  const char **names = (const char **)(values + count);

  call->failure = NULL;
  ort_allocator_enter(call->allocator, &call->holder, run_options, origin);
  pt_status status = PT_OK;
  for (size_t i = 0; i < count; i++) {
    names[i] = ports[i].name;
    values[i] = NULL;
    ports[i].result = 0;
    if (status == PT_OK && ports[i].given) status = lend(call, &ports[i], &values[i]);
  }
  if (status == PT_OK)
    status = outcome(call, call->api->Run(call->session, run_options, (void *)names, (void *)values,
                                          inputs, (void *)(names + inputs), call->output_count,
                                          (void *)(values + inputs)));
  for (size_t i = 0; i < count; i++) {
    if (status == PT_OK && !ports[i].given) status = take(call, &ports[i], &values[i]);
    call->api->ReleaseValue(values[i]);
  }

  if (ort_allocator_leave(&call->holder)) status = PT_ERROR_OUT_OF_MEMORY;

  /* Now that the values are released, any other holder is the session, or another result. */
  for (size_t i = inputs; i < count; i++) {
    pt_tensor *result = tensor_at(ports[i].result);
    if (status != PT_OK) {
      pt_tensor_release(result);
    } else if (result && has_other_holders(result)) {
      ports[i].is_kept = true;
    }
  }
  return status;
}
