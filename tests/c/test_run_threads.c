#include "adding_service.h"

enum { CALLER_COUNT = 8, STEPS = 20, KB = 1000 };

static adder program;
static pt_model *model;

typedef struct caller {
  pt_thread thread;
  pt_binding *io;
  pt_cancel_token *token;
  int steps;
  pt_status status;
  atomic_bool is_done;
} caller;

static void *take_steps(void *context) {
  caller *self = context;
  for (int step = 0; step < self->steps && self->status == PT_OK; step++)
    self->status = pt_binding_run(self->io, RUN_OPTIONS(.cancel = self->token));
  self->is_done = true;
  return NULL;
}

static void start_caller(caller *self, int steps, pt_cancel_token *token) {
  *self = (caller){.steps = steps, .token = token};
  CHECK_OK(bind_counter(model, &self->io));
  CHECK(pt_thread_start(take_steps, self, &self->thread));
}

static void end_caller(caller *self, pt_status expected, int count) {
  pt_thread_join(self->thread);
  CHECK_EQUAL(self->status, expected);
  if (count >= 0) CHECK_EQUAL(first_value(self->io, "state"), count);
  pt_binding_destroy(self->io);
}

static void wait_until_inside(int count) {
  while (program.inside < count) pt_sleep_briefly();
}

static void run_callers(void) {
  caller callers[CALLER_COUNT];
  for (int i = 0; i < CALLER_COUNT; i++) start_caller(&callers[i], STEPS, NULL);
  for (int i = 0; i < CALLER_COUNT; i++) end_caller(&callers[i], PT_OK, STEPS);
}

static void runs_take_turns_if_their_runtime_needs_that(void) {
  program = (adder){.scratch_bytes = 1};
  CHECK_OK(create_adder(&program, -1, true, &model));
  run_callers();
  CHECK_EQUAL(program.most_inside, 1);
  pt_model_release(model);
}

static void every_run_that_fits_alone_is_answered_once(void) {
  for (int is_the_models = 0; is_the_models < 2; is_the_models++) {
    program = (adder){.scratch_bytes = 100 * (int64_t)KB};
    const int64_t limit_bytes = 350 * (int64_t)KB;
    pt_memory_set_limit(is_the_models ? -1 : limit_bytes);
    CHECK_OK(create_adder(&program, is_the_models ? limit_bytes : -1, false, &model));
    run_callers();
    pt_memory_stats stats = {.struct_size = sizeof stats};
    CHECK_OK(pt_account_get_stats(pt_model_account(model), &stats));
    CHECK(stats.peak_bytes_in_use <= limit_bytes);

    program.scratch_bytes *= 2;
    pt_binding *io;
    CHECK_OK(bind_counter(model, &io));
    CHECK_FAILS(pt_binding_run(io, RUN_OPTIONS()), PT_ERROR_OUT_OF_MEMORY,
                "needs 400000 bytes or more");
    pt_binding_destroy(io);
    pt_model_release(model);
  }
  pt_memory_set_limit(-1);
}

static void a_deadline_ends_a_run_or_its_wait(void) {
  for (int takes_turns = 0; takes_turns < 2; takes_turns++) {
    program = (adder){.is_paused = true};
    CHECK_OK(create_adder(&program, -1, takes_turns, &model));
    caller patient;
    start_caller(&patient, 1, NULL);
    wait_until_inside(1);
    pt_binding *io;
    CHECK_OK(bind_counter(model, &io));
    CHECK_FAILS(pt_binding_run(io, RUN_OPTIONS(.timeout_ns = 5000000)), PT_ERROR_DEADLINE,
                "0.005 s");
    CHECK_FAILS(pt_binding_run(patient.io, NULL), PT_ERROR_STATE, "running already");
    CHECK_EQUAL(first_value(io, "state"), 0);
    program.is_paused = false;
    end_caller(&patient, PT_OK, 1);
    pt_binding_destroy(io);
    pt_model_release(model);
  }
}

static void a_token_and_a_binding_each_cancel_only_their_own_runs(void) {
  program = (adder){.is_paused = true};
  CHECK_OK(create_adder(&program, -1, false, &model));
  pt_cancel_token *token;
  CHECK_OK(pt_cancel_token_create(&token));
  caller callers[4];
  for (int i = 0; i < 4; i++) start_caller(&callers[i], 1, i < 2 ? token : NULL);
  wait_until_inside(4);
  pt_cancel_token_cancel(token);
  pt_binding_cancel(callers[2].io);
  for (int i = 0; i < 3; i++) end_caller(&callers[i], PT_ERROR_CANCELLED, 0);
  start_caller(&callers[0], 1, token);
  end_caller(&callers[0], PT_ERROR_CANCELLED, 0);
  CHECK(!callers[3].is_done);
  program.is_paused = false;
  end_caller(&callers[3], PT_OK, 1);
  pt_cancel_token_release(token);
  pt_model_release(model);
}

static void a_reset_waits_for_the_runs_in_flight(void) {
  for (int round = 0; round < 10; round++) {
    program = (adder){.scratch_bytes = 1};
    CHECK_OK(create_adder(&program, -1, round % 2, &model));
    caller callers[4];
    for (int i = 0; i < 4; i++) start_caller(&callers[i], INT32_MAX, NULL);
    while (!program.most_inside) pt_sleep_briefly();
    pt_model_reset(model);
    CHECK(program.inside == 0 && program.free_count == 1);
    for (int i = 0; i < 4; i++) end_caller(&callers[i], PT_ERROR_STATE, -1);
    pt_model_release(model);
  }
}

int main(void) {
  RUN_WITH_TENSORS(runs_take_turns_if_their_runtime_needs_that);
  RUN_WITH_TENSORS(every_run_that_fits_alone_is_answered_once);
  RUN_WITH_TENSORS(a_deadline_ends_a_run_or_its_wait);
  RUN_WITH_TENSORS(a_token_and_a_binding_each_cancel_only_their_own_runs);
  RUN_WITH_TENSORS(a_reset_waits_for_the_runs_in_flight);
  return 0;
}
