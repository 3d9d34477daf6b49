/* Very long chains, very many tensors and absurd sizes. A cost that grew with the count would make
 * these take hours. */
#include "memory_support.h"

static const int64_t shape[] = {2, 2};
static const pt_tensor_spec small = {sizeof small, PT_UINT8, 2, shape, NULL, NULL};

static pt_tensor *new_small(void) {
  pt_tensor *tensor = NULL;
  CHECK_OK(pt_tensor_allocate(&small, NULL, &tensor));
  return tensor;
}

static void views_and_round_trips_build_no_chain(void) {
  pt_tensor *tensor = new_small();
  for (int i = 0; i < 100000; i++) {
    pt_tensor *view = NULL;
    pt_dlpack *managed = NULL;
    CHECK_OK(pt_tensor_transpose(tensor, NULL, &view));
    pt_tensor_release(tensor);
    CHECK_OK(pt_dlpack_export(view, &managed));
    pt_tensor_release(view);
    CHECK_OK(pt_dlpack_import(managed, NULL, &tensor));
  }
  CHECK(described(pt_tensor_buffer(tensor)).has_single_reference);
  CHECK_EQUAL(live_count(), 1);
  pt_tensor_release(tensor);
}

static void release_tensor(void *tensor) {
  pt_tensor_release(tensor);
}

static void round_trips_through_a_stranger_free_without_recursion(void) {
  pt_tensor *tensor = new_small();
  for (int i = 0; i < 100000; i++) {
    const pt_wrap_options options = {sizeof options, release_tensor, tensor, .name = NULL};
    CHECK_OK(pt_tensor_wrap(&small, pt_tensor_data(tensor), NULL, false, &options, &tensor));
  }
  CHECK_EQUAL(live_count(), 100001);
  pt_tensor_release(tensor);
  CHECK_EQUAL(live_count(), 0);
}

static void a_million_tensors_come_and_go_in_any_order(void) {
  const uint32_t count = is_instrumented() ? 10000 : 1000000;
  pt_tensor **tensors = malloc(count * sizeof(pt_tensor *));
  for (uint32_t i = 0; i < count; i++) tensors[i] = new_small();
  uint64_t seed = 1;
  for (uint32_t i = 0; i < count / 10; i++) {
    const uint32_t chosen = random_below(&seed, count);
    const int64_t mark = pt_memory_mark();
    pt_tensor_release(tensors[chosen]);
    tensors[chosen] = new_small();
    pt_census *census = NULL;
    CHECK_OK(pt_census_take(mark, &census));
    CHECK_EQUAL(pt_census_count(census), 1);
    pt_census_destroy(census);
  }
  CHECK_EQUAL(totals().bytes_in_use, 4 * count);
  for (uint32_t i = 0; i < count; i++) pt_tensor_release(tensors[i]);
  free(tensors);
  CHECK_EQUAL(totals().bytes_in_use, 0);
}

static void absurd_tensors_are_refused(void) {
  const int64_t sides[PT_MAX_RANK + 1] = {1 << 25, 1 << 25, 1 << 25};
  const pt_tensor_options zeroed = {sizeof zeroed, .zeroed = true};
  pt_tensor_spec spec = {sizeof spec, PT_FLOAT32, 2, sides, NULL, NULL};
  pt_tensor *tensor = NULL;
  CHECK_FAILS(pt_tensor_allocate(&spec, &zeroed, &tensor), PT_ERROR_OUT_OF_MEMORY, "memory");
  spec.rank = 3;
  CHECK_FAILS(pt_tensor_allocate(&spec, &zeroed, &tensor), PT_ERROR_SHAPE, "");
  spec.rank = PT_MAX_RANK + 1;
  CHECK_FAILS(pt_tensor_allocate(&spec, &zeroed, &tensor), PT_ERROR_SHAPE, "17");
  CHECK_EQUAL(live_count(), 0);
}

int main(void) {
  RUN(views_and_round_trips_build_no_chain);
  RUN(round_trips_through_a_stranger_free_without_recursion);
  RUN(a_million_tensors_come_and_go_in_any_order);
  RUN(absurd_tensors_are_refused);
}
