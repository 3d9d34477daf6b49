#include "adding_service.h"
#include "memory/heap.h"
#include "run/words.h"

static adder program;
static pt_model *model;
static pt_binding *io;

static void start(int64_t limit_bytes) {
  program = (adder){0};
  CHECK_OK(create_adder(&program, limit_bytes, false, &model));
  CHECK_OK(pt_binding_create(model, NULL, &io));
}

static void finish(void) {
  pt_model_release(model);
  CHECK_EQUAL(program.free_count, 0);
  pt_binding_destroy(io);
  CHECK_EQUAL(program.free_count, 1);
}

/* Its values count up from `first`. */
static pt_tensor *counting(int first, int64_t rows, int64_t columns, const char *layout) {
  pt_tensor *tensor = MAKE(allocate, SPEC(PT_FLOAT32, DIMS(rows, columns), .layout = layout), NULL);
  for (int i = 0; i < rows * columns; i++)
    ((float *)pt_tensor_data(tensor))[i] = (float)(first + i);
  return tensor;
}

static void bind(const char *name, pt_tensor *tensor) {
  CHECK_OK(pt_binding_set_tensor(io, PT_SIDE_EITHER, name, tensor));
}

static bool holds(const pt_tensor *tensor, const float *expected, size_t count) {
  const float *values = pt_tensor_data(tensor);
  for (size_t i = 0; i < count; i++) {
    if (values[i] != expected[i]) return false;
  }
  return true;
}

static pt_tensor *result(const char *name) {
  CHECK_OK(pt_binding_get_tensor(io, PT_SIDE_OUTPUT, name, &made));
  return keep_made();
}

static bool copied_only(const char *name, const char *reason) {
  const pt_port_copy *copy = pt_binding_copy_at(io, 0);
  return pt_binding_copy_count(io) == 1 && !pt_binding_copy_at(io, 1) &&
         strcmp(copy->port->name, name) == 0 && strstr(copy->reason, reason);
}

static void dense_memory_is_lent_and_results_have_their_ports_labels(void) {
  start(-1);
  bind("x", counting(1, 2, 2, NULL));
  bind("state", counting(10, 2, 2, "NC"));
  CHECK_OK(pt_binding_run(io, RUN_OPTIONS()));
  CHECK_EQUAL(pt_binding_copy_count(io), 0);
  CHECK(holds(result("sum"), (float[]){11, 13, 15, 17}, 4));
  CHECK(strcmp(pt_tensor_layout(made), "NC") == 0);
  pt_tensor *given = counting(0, 2, 2, NULL);
  bind("sum", given);
  CHECK_OK(pt_binding_run(io, RUN_OPTIONS()));
  CHECK(pt_binding_copy_count(io) == 0 && holds(given, (float[]){11, 13, 15, 17}, 4));
  finish();
}

static void other_memory_is_staged_with_its_reason_or_refused(void) {
  start(-1);
  bind("state", counting(0, 2, 2, NULL));
  pt_tensor *wide = counting(0, 2, 3, NULL);
  const struct {
    pt_tensor *x;
    const char *reason;
    float sums[4];
  } cases[] = {
      {MAKE(window, wide, I64(2, 2), I64(0, 0)), "strided", {0, 2, 5, 7}},
      {counting(0, 2, 2, "CN"), "another layout", {0, 3, 3, 6}},
      {MAKE(create, SPEC(PT_FLOAT32, DIMS(2, 2)), pt_tensor_buffer(wide), 4, NULL, true),
       "not aligned to 16",
       {1, 3, 5, 7}},
  };
  pt_binding *strict;
  CHECK_OK(
      pt_binding_create(model, &(pt_binding_options){sizeof(pt_binding_options), true}, &strict));
  CHECK_OK(pt_binding_set_tensor(strict, PT_SIDE_INPUT, "state", counting(0, 2, 2, NULL)));
  for (int i = 0; i < 3; i++) {
    bind("x", cases[i].x);
    CHECK_OK(pt_binding_run(io, RUN_OPTIONS()));
    CHECK(copied_only("x", cases[i].reason) && holds(result("sum"), cases[i].sums, 4));
    CHECK_OK(pt_binding_set_tensor(strict, PT_SIDE_INPUT, "x", cases[i].x));
    CHECK_FAILS(pt_binding_run(strict, RUN_OPTIONS()), PT_ERROR_COPY_REQUIRED, cases[i].reason);
  }
  pt_binding_destroy(strict);
  finish();
}

static void outputs_may_be_given_the_inputs_memory(void) {
  start(-1);
  pt_tensor *x = counting(1, 1, 2, NULL);
  pt_tensor *state = counting(10, 1, 2, NULL);
  bind("x", x);
  bind("state", state);
  CHECK_OK(pt_binding_run(io, NULL));
  CHECK(copied_only("echo", "an input's own") && !pt_tensor_may_overlap(result("echo"), x));
  bind("sum", x);
  bind("echo", state);
  CHECK_OK(pt_binding_run(io, NULL));
  CHECK(holds(x, (float[]){11, 13}, 2) && holds(state, (float[]){1, 2}, 2));
  finish();
}

static void what_does_not_fit_is_refused_and_changes_nothing(void) {
  start(-1);
  pt_tensor *row = counting(0, 1, 2, NULL);
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, "sum", row), PT_ERROR_UNKNOWN_NAME,
              "no input 'sum'; it has 'x', 'state'");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", counting(0, 1, 3, NULL)),
              PT_ERROR_SHAPE, "input 'x' expects f32[n,2], got f32[1,3]: axis 1 is 3, not 2.");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", counting(0, 1, 2, "HW")),
              PT_ERROR_SHAPE, "other letters");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", MAKE(reshape, row, DIMS(2))),
              PT_ERROR_SHAPE, "batch axis");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", MAKE(reinterpret, row, PT_INT32)),
              PT_ERROR_DTYPE, "int32, not float32");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_OUTPUT, "sum", MAKE(as_read_only, row)),
              PT_ERROR_READ_ONLY, "output 'sum'");
  CHECK_FAILS(pt_binding_allocate(io, PT_SIDE_INPUT, "x", -1, NULL, &made), PT_ERROR_SHAPE,
              "give a shape");
  bind("x", row);
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_STATE, "input 'state' has no memory");
  bind("state", counting(0, 2, 2, NULL));
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_SERVICE,
              "the dimension 'n' is 1 in input 'x', but 2 in input 'state'. they do not add up");
  bind("sum", counting(0, 3, 2, NULL));
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_SHAPE,
              "memory for f32[3,2], but the run gives f32[1,2]");
  CHECK_FAILS(pt_binding_carry(io, 1, &sum_to_state), PT_ERROR_STATE, "cannot be carried");
  CHECK_FAILS(pt_binding_get_tensor(io, PT_SIDE_OUTPUT, "echo", &made), PT_ERROR_STATE,
              "no result yet");
  finish();
}

static void state_is_carried_read_only_and_restarts(void) {
  start(-1);
  pt_binding_destroy(io);
  CHECK_OK(bind_counter(model, &io));
  for (int step = 1; step <= 3; step++) {
    CHECK_OK(pt_binding_run(io, NULL));
    CHECK_EQUAL(first_value(io, "state"), step);
  }
  const pt_tensor *third = result("sum");
  CHECK(pt_tensor_is_read_only(third));
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_OUTPUT, "sum", counting(0, 1, 2, NULL)),
              PT_ERROR_STATE, "is carried");
  CHECK_OK(pt_binding_restart(io));
  CHECK_OK(pt_binding_run(io, NULL));
  CHECK(first_value(io, "state") == 1 && holds(third, (float[]){3, 3}, 2));
  finish();
}

static void a_reset_empties_the_bindings_and_leaves_the_results(void) {
  start(-1);
  pt_binding_destroy(io);
  CHECK_OK(bind_counter(model, &io));
  CHECK_OK(pt_binding_run(io, NULL));
  const pt_tensor *sum = result("sum");
  pt_model_reset(model);
  CHECK(program.free_count == 1 && count_live_buffers() == 1 && holds(sum, (float[]){1, 1}, 2));
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_STATE, "has been reset");
  CHECK_FAILS(pt_binding_get_tensor(io, PT_SIDE_INPUT, "x", &made), PT_ERROR_STATE,
              "has been reset");
  pt_binding_destroy(io);
  pt_model_release(model);
  CHECK_EQUAL(program.free_count, 1);
}

static void names_cannot_drive_a_terminal(void) {
  CHECK(strcmp(pt_quoted("a\x1b[2J\r\xc2\x9b\xe2\x80\xa8\xe7\x8c\xab").text,
               "'a\\x1b[2J\\r\\x9b\\u2028\xe7\x8c\xab'") == 0);
  char endless[2000];
  memset(endless, '\n', sizeof endless - 1);
  endless[sizeof endless - 1] = 0;
  CHECK_EQUAL(strlen(pt_quoted(endless).text), sizeof(pt_words) - 1);
}

static int requests;
static int first_refused;

static bool refuse(void) {
  return requests++ == first_refused;
}

/* A run that stages, detaches, writes and carries. After a failure the state has not moved. */
static pt_status live_once(pt_tensor *strided, pt_tensor *given) {
  pt_cancel_token *token = NULL;
  io = NULL;
  pt_status status = create_adder(&program, 4096, false, &model);
  if (status == PT_OK) status = bind_counter(model, &io);
  if (status == PT_OK) status = pt_cancel_token_create(&token);
  if (status == PT_OK) status = pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", strided);
  for (int step = 0; status == PT_OK && step < 2; step++) {
    status = pt_binding_run(io, &(pt_run_options){sizeof(pt_run_options), .cancel = token});
    CHECK_EQUAL(first_value(io, "state"), step + (status == PT_OK));
    if (status == PT_OK) status = pt_binding_set_tensor(io, PT_SIDE_OUTPUT, "echo", given);
  }
  pt_cancel_token_release(token);
  pt_binding_destroy(io);
  pt_model_release(model);
  return status;
}

static void each_failed_allocation_is_an_error_that_leaks_nothing(void) {
  pt_tensor *strided = MAKE(create, SPEC(PT_FLOAT32, DIMS(1, 2)),
                            pt_tensor_buffer(counting(1, 2, 2, NULL)), 0, I64(16, 8), true);
  pt_tensor *given = counting(0, 1, 2, NULL);
  program = (adder){.scratch_bytes = 100};
  int failures = 0;
  for (first_refused = 0;; first_refused++) {
    requests = 0;
    pt_heap_inject_faults(refuse);
    const pt_status status = live_once(strided, given);
    pt_heap_inject_faults(NULL);
    CHECK(status == PT_OK || status == PT_ERROR_OUT_OF_MEMORY);
    CHECK_EQUAL(count_live_buffers(), 2);
    failures += status != PT_OK;
    if (requests <= first_refused) break;
  }
  CHECK(failures > 30 && holds(given, (float[]){1, 3}, 2));
}

int main(void) {
  RUN_WITH_TENSORS(dense_memory_is_lent_and_results_have_their_ports_labels);
  RUN_WITH_TENSORS(other_memory_is_staged_with_its_reason_or_refused);
  RUN_WITH_TENSORS(outputs_may_be_given_the_inputs_memory);
  RUN_WITH_TENSORS(what_does_not_fit_is_refused_and_changes_nothing);
  RUN_WITH_TENSORS(state_is_carried_read_only_and_restarts);
  RUN_WITH_TENSORS(a_reset_empties_the_bindings_and_leaves_the_results);
  RUN_WITH_TENSORS(names_cannot_drive_a_terminal);
  RUN_WITH_TENSORS(each_failed_allocation_is_an_error_that_leaks_nothing);
  return 0;
}
