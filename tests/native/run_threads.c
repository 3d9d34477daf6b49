/* Runs beside one another: overload, deadlines, cancelling, a reset and a fork. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "run_support.h"

typedef struct worker {
  pt_binding *io;
  pt_run_options options;
  int run_count;
  pthread_t thread;
  pt_status status;
  char message[512];
} worker;

static void *work(void *context) {
  worker *self = context;
  for (int i = 0; i < self->run_count && self->status == PT_OK; i++)
    self->status = pt_binding_run(self->io, &self->options);
  snprintf(self->message, sizeof self->message, "%s", pt_error_message());
  return NULL;
}

static void launch(worker *self, pt_binding *io, int run_count, pt_cancel_token *token) {
  *self = (worker){.io = io,
                   .options = {.struct_size = sizeof self->options, .cancel = token},
                   .run_count = run_count};
  CHECK(!pthread_create(&self->thread, NULL, work, self));
}

static pt_status join(const worker *self) {
  CHECK(!pthread_join(self->thread, NULL));
  pt_error_set_message(self->message);
  return self->status;
}

static void wait_until_it_holds(const pt_model *model, int64_t size_bytes) {
  for (int tries = 0; account_of(model).bytes_in_use < size_bytes; tries++) {
    CHECK(tries < 60000);
    usleep(1000);
  }
}

static pt_cancel_token *new_token(void) {
  pt_cancel_token *token = NULL;
  CHECK_OK(pt_cancel_token_create(&token));
  return token;
}

static pt_status run_within(pt_binding *io, int64_t timeout_ns) {
  const pt_run_options options = {.struct_size = sizeof options, .timeout_ns = timeout_ns};
  return pt_binding_run(io, &options);
}

static void runs_that_fit_only_one_at_a_time_all_end_and_commit_once(void) {
  for (int is_process_limit = 0; is_process_limit < 2; is_process_limit++) {
    if (is_process_limit) pt_memory_set_limit(4500000);
    pt_model *model = loaded("busy.onnx", is_process_limit ? 0 : 4500000);
    worker workers[6];
    for (int i = 0; i < 6; i++) launch(&workers[i], busy(model, MB, 20 + i), 8, NULL);
    for (int i = 0; i < 6; i++) {
      CHECK_OK(join(&workers[i]));
      CHECK_EQUAL(first_of(workers[i].io, "state"), 8 * (20 + i));
      pt_binding_destroy(workers[i].io);
    }
    CHECK(account_of(model).peak_bytes_in_use <= 4500000);
    pt_model_release(model);
    pt_memory_set_limit(-1);
  }
}

static void a_deadline_stops_a_run_and_leaves_its_state(void) {
  pt_model *model = loaded("busy.onnx", 0);
  pt_binding *io = busy(model, 4000, FOR_EVER);
  CHECK_FAILS(run_within(io, 20 * MS), PT_ERROR_DEADLINE, "busy.onnx");
  CHECK_FAILS(run_within(io, 1), PT_ERROR_DEADLINE, "busy.onnx");
  fill(io, "turns", 3);
  CHECK_OK(run_within(io, 60000 * MS));
  CHECK(first_of(io, "state") == 3);
  pt_binding_destroy(io);
  pt_model_release(model);
}

static void waiting_for_room_counts_against_the_deadline(void) {
  pt_model *model = loaded("busy.onnx", 4500000);
  pt_binding *later = busy(model, 1400000, 1);
  worker first;
  launch(&first, busy(model, MB, FOR_EVER), 1, NULL);
  wait_until_it_holds(model, 2 * MB);
  /* It gets through if it is the first run that meets the limit, and so lets go. */
  pt_status status = PT_OK;
  for (int tries = 0; tries < 100 && status == PT_OK; tries++) status = run_within(later, 50 * MS);
  CHECK_FAILS(status, PT_ERROR_DEADLINE, "busy.onnx");
  CHECK_OK(pt_binding_restart(later));

  pt_binding_cancel(first.io);
  CHECK_FAILS(join(&first), PT_ERROR_CANCELLED, "cancelled");
  CHECK_OK(pt_binding_run(later, NULL));
  CHECK(first_of(later, "state") == 1);
  pt_binding_destroy(first.io);
  pt_binding_destroy(later);
  pt_model_release(model);
}

static void a_binding_runs_once_at_a_time_and_cancelling_it_does_not_last(void) {
  pt_model *model = loaded("busy.onnx", 0);
  pt_binding *io = busy(model, 40000, FOR_EVER);
  worker first;
  launch(&first, io, 1, NULL);
  wait_until_it_holds(model, 40000);
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_STATE, "running already");
  CHECK_FAILS(pt_binding_restart(io), PT_ERROR_STATE, "running already");
  pt_binding_cancel(io);
  CHECK_FAILS(join(&first), PT_ERROR_CANCELLED, "cancelled");

  pt_binding_cancel(io);
  fill(io, "turns", 2);
  CHECK_OK(pt_binding_run(io, NULL));
  CHECK(first_of(io, "state") == 2);
  pt_binding_destroy(io);
  pt_model_release(model);
}

static void a_token_stops_its_runs_and_no_others(void) {
  pt_model *model = loaded("busy.onnx", 0);
  pt_cancel_token *token = new_token();
  worker given[2];
  worker other;
  for (int i = 0; i < 2; i++) launch(&given[i], busy(model, 40000, FOR_EVER), 1, token);
  wait_until_it_holds(model, 160000);
  launch(&other, busy(model, 4000, 50), 100, NULL);
  CHECK(!pt_cancel_token_is_cancelled(token));
  pt_cancel_token_cancel(token);
  for (int i = 0; i < 2; i++) CHECK_FAILS(join(&given[i]), PT_ERROR_CANCELLED, "cancelled");
  CHECK_OK(join(&other));

  CHECK_FAILS(pt_binding_run(other.io, &given[0].options), PT_ERROR_CANCELLED, "cancelled");
  CHECK(first_of(other.io, "state") == 5000 && first_of(given[0].io, "state") == 0);
  pt_cancel_token_release(token);
  pt_binding_destroy(other.io);
  for (int i = 0; i < 2; i++) pt_binding_destroy(given[i].io);
  pt_model_release(model);
}

static atomic_bool has_reset;

static void *reset(void *model) {
  pt_model_reset(model);
  has_reset = true;
  return NULL;
}

static void a_reset_waits_for_the_run_in_flight(void) {
  pt_model *model = loaded("busy.onnx", 0);
  pt_cancel_token *token = new_token();
  pt_binding *idle = busy(model, 4, 1);
  worker running;
  launch(&running, busy(model, 40000, FOR_EVER), 1, token);
  wait_until_it_holds(model, 40000);
  pthread_t resetter;
  CHECK(!pthread_create(&resetter, NULL, reset, model));
  while (pt_binding_run(idle, NULL) == PT_OK) usleep(1000);
  CHECK_FAILS(pt_binding_run(idle, NULL), PT_ERROR_STATE, "reset");
  CHECK(!has_reset);

  pt_cancel_token_cancel(token);
  CHECK(!pthread_join(resetter, NULL));
  CHECK_EQUAL(join(&running), PT_ERROR_CANCELLED);
  CHECK_EQUAL(totals().bytes_in_use, 0);
  pt_cancel_token_release(token);
  pt_model_release(model);
  pt_binding_destroy(running.io);
  pt_binding_destroy(idle);
}

static void a_reset_among_short_runs_ends_each_cleanly(void) {
  for (int round = 0; round < 10; round++) {
    pt_model *model = loaded("busy.onnx", 0);
    worker workers[3];
    for (int i = 0; i < 3; i++) launch(&workers[i], busy(model, 400, 1), INT32_MAX, NULL);
    usleep(500U * (unsigned)round);
    pt_model_reset(model);
    for (int i = 0; i < 3; i++) {
      CHECK_FAILS(join(&workers[i]), PT_ERROR_STATE, "reset");
      pt_binding_destroy(workers[i].io);
    }
    pt_model_release(model);
  }
}

static void *load_and_run(void *unused) {
  pt_model *model = loaded("lookup.onnx", 0);
  pt_binding *io = bound(model);
  fill(io, "index", 7);
  CHECK_OK(run_within(io, 60000 * MS));
  CHECK(first_of(io, "row") == 7000);
  pt_binding_destroy(io);
  pt_model_release(model);
  return unused;
}

static void threads_load_models_at_once(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++) CHECK(!pthread_create(&threads[i], NULL, load_and_run, NULL));
  for (int i = 0; i < 4; i++) CHECK(!pthread_join(threads[i], NULL));
}

static void the_child_of_a_fork_loads_a_model_of_its_own(void) {
  pt_load_options options = usual();
  options.threads = 2;
  pt_model *model = NULL;
  CHECK_OK(pt_model_load("busy.onnx", &options, &model));
  pt_binding *io = busy(model, 4000, 2);
  CHECK_OK(run_within(io, 60000 * MS));

  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_STATE, "fork");
    pt_binding_destroy(io);
    pt_model_release(model);
    io = busy(loaded("busy.onnx", 0), 4000, FOR_EVER);
    CHECK_FAILS(run_within(io, 10 * MS), PT_ERROR_DEADLINE, "busy.onnx");
    load_and_run(NULL);
    _exit(0);
  }
  int status = -1;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  CHECK_EQUAL(status, 0);
  CHECK_OK(pt_binding_run(io, NULL));
  CHECK(first_of(io, "state") == 4);
  pt_binding_destroy(io);
  pt_model_release(model);
}

int main(void) {
  start();
  alarm(300);
  RUN_AND_FREE(threads_load_models_at_once);
  RUN_AND_FREE(runs_that_fit_only_one_at_a_time_all_end_and_commit_once);
  RUN_AND_FREE(a_deadline_stops_a_run_and_leaves_its_state);
  RUN_AND_FREE(waiting_for_room_counts_against_the_deadline);
  RUN_AND_FREE(a_binding_runs_once_at_a_time_and_cancelling_it_does_not_last);
  RUN_AND_FREE(a_token_stops_its_runs_and_no_others);
  RUN_AND_FREE(a_reset_waits_for_the_run_in_flight);
  RUN_AND_FREE(a_reset_among_short_runs_ends_each_cleanly);
  RUN_AND_FREE(the_child_of_a_fork_loads_a_model_of_its_own);
}
