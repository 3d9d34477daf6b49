/* Fails each of the libraries' requests to the system in turn, once and then for good, while the
 * real runtime loads and runs a model. It links the static libraries, to reach their heap. */
#include <stdatomic.h>

#include "memory/heap.h"
#include "run_support.h"

static atomic_int requests;
static int first_refused;
static bool refusal_lasts;
static int failures;

static bool refuse(void) {
  const int request = requests++;
  return request == first_refused || (refusal_lasts && request > first_refused);
}

/* What the calls hand out. */
static struct {
  pt_model *model;
  pt_binding *binding;
  pt_tensor *tensor;
  pt_cancel_token *token;
} out;

static int64_t held_before;
static int successes;

static void arm(void) {
  pt_memory_trim();
  held_before = totals().bytes_in_use;
  requests = 0;
  pt_heap_inject_faults(refuse);
}

/* True while there is another request to refuse. A call may get over a refusal and succeed. */
static bool judge(pt_status status, const char *call) {
  pt_heap_inject_faults(NULL);
  const bool was_refused = requests > first_refused;
  if (status == PT_OK) {
    successes++;
  } else {
    printf("%s, request %d: %s\n", call, first_refused, pt_error_message());
    CHECK(was_refused);
    CHECK_FAILS(status, PT_ERROR_OUT_OF_MEMORY, "memory");
    CHECK(!out.model && !out.binding && !out.tensor && !out.token);
    CHECK_EQUAL(totals().bytes_in_use, held_before);
    failures++;
  }
  pt_model_release(out.model);
  pt_binding_destroy(out.binding);
  pt_tensor_release(out.tensor);
  pt_cancel_token_release(out.token);
  memset(&out, 0, sizeof out);
  return was_refused;
}

#define FAIL_IN_TURN(call)                                                                         \
  do {                                                                                             \
    for (successes = first_refused = 0; arm(), judge((call), #call);) first_refused++;             \
  } while (0)

static void loading_survives(void) {
  pt_load_options options = usual();
  options.layout_count = 1;
  options.layouts = &(pt_port_layout){"x", "C"};
  FAIL_IN_TURN(pt_model_load("odd.onnx", &options, &out.model));

  static char bytes[300000];
  FILE *file = fopen("classifier.onnx", "rb");
  const size_t size_bytes = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  options = usual();
  for (options.threads = 1; options.threads <= 2; options.threads++)
    FAIL_IN_TURN(pt_model_load_bytes(bytes, size_bytes, &options, &out.model));
}

static void carried_state_advances_only_with_a_success(void) {
  pt_load_options options = usual();
  for (options.threads = 1; options.threads <= 2; options.threads++) {
    pt_model *model = NULL;
    CHECK_OK(pt_model_load("busy.onnx", &options, &model));
    pt_binding *io = busy(model, 4000, 2);
    pt_run_options stoppable = {.struct_size = sizeof stoppable, .timeout_ns = 60000 * MS};
    FAIL_IN_TURN(pt_cancel_token_create(&out.token));
    CHECK_OK(pt_cancel_token_create(&stoppable.cancel));
    FAIL_IN_TURN(pt_binding_carry(io, 1, &(pt_carry_pair){"stateN", "state"}));
    FAIL_IN_TURN(pt_binding_run(io, &stoppable));
    CHECK_EQUAL(first_of(io, "state"), 2 * successes);
    FAIL_IN_TURN(pt_binding_restart(io));
    CHECK_EQUAL(first_of(io, "state"), 0);
    pt_cancel_token_release(stoppable.cancel);
    pt_binding_destroy(io);
    pt_model_release(model);
  }
}

/* A staged input, a strided output, and results that are an input. */
static void binding_and_every_kind_of_copy_survive(void) {
  pt_model *model = loaded("odd.onnx", 0);
  pt_binding *io = bound(model);
  pt_tensor *grid = zeros(PT_FLOAT32, 2, (int64_t[]){2, 2});
  pt_tensor *columns[2];
  for (int i = 0; i < 2; i++) {
    const pt_index column[] = {{PT_INDEX_ELLIPSIS, 0, 0, 0}, {PT_INDEX_AT, i, 0, 0}};
    CHECK_OK(pt_tensor_index(grid, 2, column, &columns[i]));
  }
  CHECK_OK(pt_tensor_fill(columns[0], PT_FLOAT32, &(float){5}));

  FAIL_IN_TURN(pt_binding_create(model, NULL, &out.binding));
  FAIL_IN_TURN(pt_binding_allocate(io, PT_SIDE_INPUT, "same", -1, NULL, &out.tensor));
  FAIL_IN_TURN(pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", columns[0]));
  FAIL_IN_TURN(pt_binding_set_tensor(io, PT_SIDE_OUTPUT, "y", columns[1]));
  FAIL_IN_TURN(pt_binding_run(io, NULL));
  FAIL_IN_TURN(pt_binding_get_tensor(io, PT_SIDE_OUTPUT, "alias", &out.tensor));
  CHECK(first_of(io, "y") == -5 && first_of(io, "echo") == 5 && pt_binding_copy_count(io) >= 3);

  /* Nor does letting go need any memory. */
  first_refused = 0;
  arm();
  for (int i = 0; i < 2; i++) pt_tensor_release(columns[i]);
  pt_tensor_release(grid);
  pt_binding_destroy(io);
  pt_model_release(model);
  pt_heap_inject_faults(NULL);
}

int main(void) {
  start();
  for (int lasts = 0; lasts < 2; lasts++) {
    refusal_lasts = lasts;
    failures = 0;
    RUN_AND_FREE(loading_survives);
    RUN_AND_FREE(carried_state_advances_only_with_a_success);
    RUN_AND_FREE(binding_and_every_kind_of_copy_survive);
    CHECK(failures >= 50);
  }
}
