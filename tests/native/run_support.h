/* What the C tests with the real runtime share. They use the public API, as a new user would.
 * models.py has the models, and conftest.py sets the two variables. */
#ifndef PYTENSOR_TESTS_RUN_SUPPORT_H
#define PYTENSOR_TESTS_RUN_SUPPORT_H

#include <unistd.h>

#include <pytensor/run.h>

#include "../c/check.h"

#define MB INT64_C(1000000)
#define MS INT64_C(1000000)
/* So many turns of busy.onnx that only being stopped ends it. */
#define FOR_EVER (INT64_C(1) << 50)

static inline void start(void) {
  CHECK(getenv("PYTENSOR_TEST_RUNTIME") && chdir(getenv("PYTENSOR_TEST_MODELS")) == 0);
  setvbuf(stdout, NULL, _IOLBF, 0);
}

static inline pt_load_options usual(void) {
  return (pt_load_options){.struct_size = sizeof(pt_load_options),
                           .runtime_library = getenv("PYTENSOR_TEST_RUNTIME"),
                           .threads = 1};
}

static inline pt_model *loaded(const char *path, int64_t memory_limit_bytes) {
  pt_load_options options = usual();
  options.memory_limit_bytes = memory_limit_bytes;
  pt_model *model = NULL;
  CHECK_OK(pt_model_load(path, &options, &model));
  return model;
}

static inline pt_binding *bound(pt_model *model) {
  pt_binding *io = NULL;
  CHECK_OK(pt_binding_create(model, NULL, &io));
  return io;
}

static inline pt_tensor *zeros(pt_dtype dtype, int32_t rank, const int64_t *shape) {
  const pt_tensor_spec spec = {
      .struct_size = sizeof spec, .dtype = dtype, .rank = rank, .shape = shape};
  const pt_tensor_options options = {.struct_size = sizeof options, .zeroed = true};
  pt_tensor *tensor = NULL;
  CHECK_OK(pt_tensor_allocate(&spec, &options, &tensor));
  return tensor;
}

/* Gives an input of fixed shape new memory, with this in every element. */
static inline void fill(pt_binding *io, const char *name, int64_t value) {
  pt_tensor *tensor = NULL;
  CHECK_OK(pt_binding_allocate(io, PT_SIDE_INPUT, name, -1, NULL, &tensor));
  CHECK_OK(pt_tensor_fill(tensor, PT_INT64, &value));
  pt_tensor_release(tensor);
}

static inline float first_of(const pt_binding *io, const char *name) {
  pt_tensor *tensor = NULL;
  CHECK_OK(pt_binding_get_tensor(io, PT_SIDE_EITHER, name, &tensor));
  CHECK_EQUAL(pt_tensor_dtype(tensor), PT_FLOAT32);
  const float value = *(const float *)pt_tensor_data(tensor);
  pt_tensor_release(tensor);
  return value;
}

/* For busy.onnx. Each run adds `turns` to its state, and holds four blocks of that size, or three
 * for one turn. */
static inline pt_binding *busy(pt_model *model, int64_t block_bytes, int64_t turns) {
  pt_binding *io = bound(model);
  fill(io, "size", block_bytes / 4);
  fill(io, "turns", turns);
  fill(io, "state", 0);
  CHECK_OK(pt_binding_carry(io, 1, &(pt_carry_pair){"stateN", "state"}));
  return io;
}

static inline pt_memory_stats totals(void) {
  pt_memory_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(pt_memory_get_stats(NULL, &stats));
  return stats;
}

static inline pt_memory_stats account_of(const pt_model *model) {
  pt_memory_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(pt_account_get_stats(pt_model_account(model), &stats));
  return stats;
}

#define RUN_AND_FREE(test)                                                                         \
  (RUN(test), CHECK_EQUAL(totals().bytes_in_use + totals().bytes_borrowed, 0))

#endif
