/* Loading and running on one thread: results, the ledger, and what a mistake is told. */
#include "run_support.h"

static void a_file_that_cannot_be_loaded_is_named(void) {
  const pt_load_options options = usual();
  pt_model *model = NULL;
  CHECK_FAILS(pt_model_load("absent.onnx", &options, &model), PT_ERROR_FORMAT, "absent.onnx");
  CHECK_FAILS(pt_model_load("cut_short.onnx", &options, &model), PT_ERROR_FORMAT, "cut_short.onnx");
  CHECK_FAILS(pt_model_load("/tmp", &options, &model), PT_ERROR_FORMAT, "tmp");
  CHECK_FAILS(pt_model_load_bytes("text", 4, &options, &model), PT_ERROR_FORMAT, "model");
  CHECK_FAILS(pt_model_load_bytes("", 0, &options, &model), PT_ERROR_FORMAT, "model");
  CHECK_FAILS(pt_model_load("unknown_operator.onnx", &options, &model), PT_ERROR_FORMAT,
              "NoSuchOperator");
  CHECK_FAILS(pt_model_load(NULL, &options, &model), PT_ERROR_ARGUMENT, "path");
  CHECK(model == NULL);
}

static void a_wrong_option_is_named(void) {
  pt_model *model = NULL;
  pt_load_options options = usual();
  options.runtime_library = "./absent.so";
  CHECK_FAILS(pt_model_load("pair.onnx", &options, &model), PT_ERROR_SERVICE, "absent.so");
  options.runtime_library = "libm.so.6";
  CHECK_FAILS(pt_model_load("pair.onnx", &options, &model), PT_ERROR_SERVICE, "OrtGetApiBase");
  options = usual();
  options.threads = -1;
  CHECK_FAILS(pt_model_load("pair.onnx", &options, &model), PT_ERROR_ARGUMENT, "threads");
  options = usual();
  options.memory_limit_bytes = -1;
  CHECK_FAILS(pt_model_load("pair.onnx", &options, &model), PT_ERROR_ARGUMENT, "memory_limit");
  options = usual();
  options.struct_size = 0;
  CHECK_FAILS(pt_model_load("pair.onnx", &options, &model), PT_ERROR_ARGUMENT, "struct_size");
  options = usual();
  options.layout_count = 1;
  options.layouts = &(pt_port_layout){"x", "NCHW"};
  CHECK_FAILS(pt_model_load("pair.onnx", &options, &model), PT_ERROR_SHAPE, "f32[batch,3]");
  options.layouts = &(pt_port_layout){"y", "NC"};
  CHECK_FAILS(pt_model_load("pair.onnx", &options, &model), PT_ERROR_UNKNOWN_NAME, "'twice'");
  CHECK(model == NULL);
}

static void ports_are_described_as_the_file_has_them(void) {
  pt_model *model = loaded("./pair.onnx", 0);
  pt_model_reset(model);
  CHECK(!strcmp(pt_model_name(model), "pair.onnx"));
  CHECK_EQUAL(pt_model_port_count(model, PT_SIDE_EITHER), 3);
  const pt_port *x = pt_model_port_at(model, PT_SIDE_INPUT, 0);
  CHECK(!strcmp(x->name, "x") && !strcmp(x->type_name, "f32[batch,3]") && x->dtype == PT_FLOAT32);
  CHECK(x->rank == 2 && x->shape[0] == -1 && x->shape[1] == 3 && !x->layout && !x->is_optional);
  CHECK(!strcmp(x->dimension_names[0], "batch") && !x->dimension_names[1]);
  CHECK(pt_model_port_at(model, PT_SIDE_OUTPUT, 1)->rank == 0);
  CHECK(!pt_model_port_at(model, PT_SIDE_INPUT, 1));
  pt_model_release(model);
}

static void a_refused_tensor_leaves_the_port_as_it_was(void) {
  pt_model *model = loaded("counter.onnx", 0);
  pt_binding *io = bound(model);
  pt_tensor *found = NULL;
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_STATE, "input 'x'");
  CHECK_FAILS(pt_binding_get_tensor(io, PT_SIDE_EITHER, "stateN", &found), PT_ERROR_STATE,
              "stateN");
  fill(io, "x", 2);
  fill(io, "state", 5);

  pt_tensor *longer = zeros(PT_FLOAT32, 1, (int64_t[]){3});
  pt_tensor *wider = zeros(PT_FLOAT64, 1, (int64_t[]){2});
  pt_tensor *right = zeros(PT_FLOAT32, 1, (int64_t[]){2});
  pt_tensor *frozen = NULL;
  CHECK_OK(pt_tensor_as_read_only(right, &frozen));
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", longer), PT_ERROR_SHAPE, "f32[3]");
  CHECK(strstr(pt_error_message(), "f32[2]"));
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, "x", wider), PT_ERROR_DTYPE, "f64[2]");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_OUTPUT, "x", right), PT_ERROR_UNKNOWN_NAME,
              "stateN");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_INPUT, NULL, right), PT_ERROR_ARGUMENT, "name");
  CHECK_FAILS(pt_binding_set_tensor(io, PT_SIDE_OUTPUT, "stateN", frozen), PT_ERROR_READ_ONLY,
              "stateN");
  CHECK_FAILS(pt_binding_allocate(io, PT_SIDE_INPUT, "x", 1, (int64_t[]){3}, &found),
              PT_ERROR_SHAPE, "f32[2]");
  CHECK_FAILS(pt_binding_allocate(io, PT_SIDE_INPUT, "x", 17, (int64_t[17]){0}, &found),
              PT_ERROR_SHAPE, "17");
  CHECK_FAILS(pt_binding_carry(io, 1, &(pt_carry_pair){"state", "stateN"}), PT_ERROR_UNKNOWN_NAME,
              "output 'state'");
  const pt_run_options past = {.struct_size = sizeof past, .timeout_ns = -1};
  CHECK_FAILS(pt_binding_run(io, &past), PT_ERROR_ARGUMENT, "timeout_ns");

  const pt_run_options longest = {.struct_size = sizeof longest, .timeout_ns = INT64_MAX};
  CHECK_OK(pt_binding_run(io, &longest));
  CHECK(first_of(io, "stateN") == 7);
  pt_tensor_release(frozen);
  pt_tensor_release(right);
  pt_tensor_release(wider);
  pt_tensor_release(longer);
  pt_model_release(model);
  pt_binding_destroy(io);
}

static void a_failure_of_the_runtime_keeps_the_last_result(void) {
  pt_model *model = loaded("lookup.onnx", 0);
  pt_binding *io = bound(model);
  fill(io, "index", 3);
  CHECK_OK(pt_binding_run(io, NULL));
  fill(io, "index", 1234);
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_SERVICE, "1234");
  CHECK(first_of(io, "row") == 3000);
  pt_binding_destroy(io);
  pt_model_release(model);
}

static void outputs_that_are_no_numbers_are_left_out(void) {
  pt_model *model = loaded("odd.onnx", 0);
  pt_binding *io = bound(model);
  fill(io, "x", 4);
  fill(io, "same", 9);
  CHECK_OK(pt_binding_run(io, NULL));
  CHECK(first_of(io, "y") == -4);
  pt_tensor *found = NULL;
  CHECK_FAILS(pt_binding_get_tensor(io, PT_SIDE_OUTPUT, "words", &found), PT_ERROR_DTYPE, "words");
  const pt_run_options options = {
      .struct_size = sizeof options, .output_count = 1, .outputs = (const char *[]){"list"}};
  CHECK_FAILS(pt_binding_run(io, &options), PT_ERROR_DTYPE, "seq(f32[2])");
  pt_binding_destroy(io);
  pt_model_release(model);
}

static int64_t live_bytes_named(const char *words) {
  pt_census *census = NULL;
  CHECK_OK(pt_census_take(0, &census));
  int64_t size_bytes = 0;
  for (int64_t i = 0; i < pt_census_count(census); i++) {
    const pt_allocation_description *block = pt_census_at(census, i);
    if (block->name && strstr(block->name, words)) size_bytes += block->requested_bytes;
  }
  pt_census_destroy(census);
  return size_bytes;
}

/* Those that a kernel repacks, as MatMul does. The runtime lets no allocator have the others. */
static void the_ledger_holds_the_weights_until_a_reset(void) {
  pt_model *model = loaded("lookup.onnx", 0);
  CHECK(totals().bytes_in_use >= 4 * MB && totals().bytes_in_use < 5 * MB);
  CHECK_EQUAL(live_bytes_named("lookup.onnx"), totals().bytes_in_use);
  pt_binding *io = bound(model);
  fill(io, "index", 2);
  CHECK_OK(pt_binding_run(io, NULL));
  pt_tensor *row = NULL;
  CHECK_OK(pt_binding_get_tensor(io, PT_SIDE_OUTPUT, "row", &row));

  pt_model_reset(model);
  CHECK(totals().bytes_in_use >= 4000 && totals().bytes_in_use < 5000);
  CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_STATE, "reset");
  pt_binding_destroy(io);
  pt_model_release(model);
  CHECK(((const float *)pt_tensor_data(row))[999] == 2999);
  pt_tensor_release(row);
}

static void the_ledger_holds_the_working_memory_during_a_run(void) {
  pt_model *model = loaded("busy.onnx", 0);
  pt_binding *io = busy(model, 2 * MB, 1);
  pt_memory_reset_peak();
  CHECK_OK(pt_binding_run(io, NULL));
  CHECK(account_of(model).peak_bytes_in_use >= 4 * MB && totals().peak_bytes_in_use >= 4 * MB);
  CHECK(totals().bytes_in_use < 10000);
  pt_binding_destroy(io);
  pt_model_release(model);
}

static void a_run_that_is_too_large_is_refused_and_a_smaller_one_follows(void) {
  for (int is_process_limit = 0; is_process_limit < 2; is_process_limit++) {
    if (is_process_limit) pt_memory_set_limit(3 * MB);
    pt_model *model = loaded("busy.onnx", is_process_limit ? 0 : 3 * MB);
    pt_binding *io = busy(model, 2 * MB, 1);
    CHECK_FAILS(pt_binding_run(io, NULL), PT_ERROR_OUT_OF_MEMORY, "limit");
    CHECK(first_of(io, "state") == 0 && account_of(model).peak_bytes_in_use <= 3 * MB);
    fill(io, "size", 1000);
    CHECK_OK(pt_binding_run(io, NULL));
    CHECK(first_of(io, "state") == 1);
    pt_binding_destroy(io);
    pt_model_release(model);
    pt_memory_set_limit(-1);
  }
}

static void weights_past_the_limit_of_the_process_are_refused(void) {
  const pt_load_options options = usual();
  pt_model *model = NULL;
  pt_memory_set_limit(MB);
  CHECK_FAILS(pt_model_load("lookup.onnx", &options, &model), PT_ERROR_OUT_OF_MEMORY, "limit");
  pt_memory_set_limit(-1);
}

int main(void) {
  start();
  RUN_AND_FREE(a_file_that_cannot_be_loaded_is_named);
  RUN_AND_FREE(a_wrong_option_is_named);
  RUN_AND_FREE(ports_are_described_as_the_file_has_them);
  RUN_AND_FREE(a_refused_tensor_leaves_the_port_as_it_was);
  RUN_AND_FREE(a_failure_of_the_runtime_keeps_the_last_result);
  RUN_AND_FREE(outputs_that_are_no_numbers_are_left_out);
  RUN_AND_FREE(the_ledger_holds_the_weights_until_a_reset);
  RUN_AND_FREE(the_ledger_holds_the_working_memory_during_a_run);
  RUN_AND_FREE(a_run_that_is_too_large_is_refused_and_a_smaller_one_follows);
  RUN_AND_FREE(weights_past_the_limit_of_the_process_are_refused);
}
