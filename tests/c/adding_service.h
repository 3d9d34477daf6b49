/* A service for the tests of runs, which need no runtime: sum = x + state, and echo = x. */
#ifndef PYTENSOR_TESTS_ADDING_SERVICE_H
#define PYTENSOR_TESTS_ADDING_SERVICE_H

#include "base/fail.h"
#include "base/platform.h"
#include "run/call.h"
#include "tensors.h"

enum { X, STATE, SUM, ECHO };

typedef struct adder {
  int64_t scratch_bytes; /* twice in each run */
  atomic_bool is_paused;
  atomic_int inside;
  atomic_int most_inside;
  atomic_int free_count;
} adder;

static inline void tell_to_stop(void *is_told) {
  *(atomic_bool *)is_told = true;
}

static inline void pause_until_told(adder *self, pt_call *call) {
  atomic_bool is_told = false;
  pt_stop_watch(call->stop, tell_to_stop, &is_told);
  while (self->is_paused && !is_told) pt_sleep_briefly();
  pt_stop_end_watch(call->stop);
}

static inline pt_status add_inputs(pt_call *call) {
  const pt_tensor *x = call->ports[X].lent;
  const pt_tensor *state = call->ports[STATE].lent;
  pt_call_port *sum = &call->ports[SUM];
  const int64_t count = pt_tensor_element_count(x);
  if (pt_tensor_element_count(state) != count)
    return PT_FAIL(PT_ERROR_SERVICE, "they do not add up");
  if (call->ports[ECHO].is_wanted) {
    call->ports[ECHO].result = call->ports[X].lent;
    pt_tensor_retain(call->ports[ECHO].result);
  }
  if (!sum->is_wanted) return PT_OK;
  if (!sum->lent)
    PT_TRY(
        pt_tensor_allocate(SPEC(PT_FLOAT32, 2, .shape = pt_tensor_shape(x)), NULL, &sum->result));
  float *sums = pt_tensor_data(sum->lent ? sum->lent : sum->result);
  for (int64_t i = 0; i < count; i++)
    sums[i] = ((const float *)pt_tensor_data(x))[i] + ((const float *)pt_tensor_data(state))[i];
  return PT_OK;
}

static inline pt_status foresee_adding(void *program, pt_call *call) {
  (void)program;
  if (call->ports[ECHO].is_wanted)
    call->ports[ECHO].obstacle = pt_obstacle_for(PT_REASON_IS_AN_INPUT);
  return pt_call_expect(call, SUM, 2, pt_tensor_shape(call->ports[X].ordered));
}

static inline pt_status invoke_adding(void *program, pt_call *call) {
  adder *self = program;
  const pt_room *room = &call->model->room;
  const int inside = ++self->inside;
  if (inside > self->most_inside) self->most_inside = inside;
  pt_buffer *scratch[2] = {NULL, NULL};
  pt_status status = PT_OK;
  for (int i = 0; status == PT_OK && self->scratch_bytes && i < 2; i++) {
    status = pt_room_allocate(room, "scratch", self->scratch_bytes, &scratch[i]);
    pt_sleep_briefly();
  }
  if (status == PT_OK) pause_until_told(self, call);
  if (status == PT_OK) status = add_inputs(call);
  for (int i = 0; i < 2 && scratch[i]; i++) pt_room_free(room, scratch[i]);
  self->inside--;
  return status;
}

static inline void count_free(void *program) {
  ((adder *)program)->free_count++;
}

/* A negative limit is none. */
static inline pt_status create_adder(adder *program, int64_t limit_bytes, bool takes_turns,
                                     pt_model **out_model) {
  static const pt_service service = {.foresee = foresee_adding, .invoke = invoke_adding};
  static const int64_t shape[] = {-1, 2};
  static const char *const dimensions[] = {"n", NULL};
  static const char *const names[] = {"x", "state", "sum", "echo"};
  pt_port ports[4];
  for (int i = 0; i < 4; i++)
    ports[i] = (pt_port){.name = names[i],
                         .dtype = PT_FLOAT32,
                         .rank = 2,
                         .shape = shape,
                         .dimension_names = dimensions,
                         .layout = "NC"};
  pt_model_spec spec = {
      .name = "adder",
      .service = &service,
      .program = program,
      .traits = {.alignment_bytes = 16, .device = {PT_DEVICE_CPU, 0}, .takes_turns = takes_turns},
      .input_count = 2,
      .output_count = 2,
      .ports = ports,
      .free = count_free,
      .free_context = program};
  *out_model = NULL;
  PT_TRY(pt_account_create(limit_bytes, &spec.account));
  const pt_status status = pt_model_create(&spec, out_model);
  pt_account_release(spec.account);
  return status;
}

static const char *const only_sum[] = {"sum"};
static const pt_carry_pair sum_to_state = {"sum", "state"};
#define RUN_OPTIONS(...)                                                                           \
  (&(pt_run_options){                                                                              \
      .struct_size = sizeof(pt_run_options), .output_count = 1, .outputs = only_sum, __VA_ARGS__})

/* With a row of ones for x, and of zeros for the state, which it carries. */
static inline pt_status bind_counter(pt_model *model, pt_binding **out_binding) {
  PT_TRY(pt_binding_create(model, NULL, out_binding));
  pt_tensor *memory;
  PT_TRY(pt_binding_allocate(*out_binding, PT_SIDE_INPUT, "state", DIMS(1, 2), &memory));
  pt_tensor_release(memory);
  PT_TRY(pt_binding_allocate(*out_binding, PT_SIDE_INPUT, "x", DIMS(1, 2), &memory));
  CHECK_OK(pt_tensor_fill(memory, PT_FLOAT32, &(float){1}));
  pt_tensor_release(memory);
  return pt_binding_carry(*out_binding, 1, &sum_to_state);
}

static inline int first_value(const pt_binding *binding, const char *name) {
  pt_tensor *tensor;
  CHECK_OK(pt_binding_get_tensor(binding, PT_SIDE_EITHER, name, &tensor));
  const float value = *(const float *)pt_tensor_data(tensor);
  pt_tensor_release(tensor);
  return (int)value;
}

#endif
