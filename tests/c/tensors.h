/* Short ways to make and inspect tensors in the C tests. */
#ifndef PYTENSOR_TESTS_TENSORS_H
#define PYTENSOR_TESTS_TENSORS_H

#include "check.h"

#define I64(...) ((const int64_t[]){__VA_ARGS__})
#define I32(...) ((const int32_t[]){__VA_ARGS__})
#define F64(...) ((const double[]){__VA_ARGS__})
/* A rank and its array, as two arguments. */
#define DIMS(...) (int32_t)(sizeof I64(__VA_ARGS__) / sizeof(int64_t)), I64(__VA_ARGS__)
/* SPEC(dtype, DIMS(...)), then perhaps .layout and .quantization. */
#define SPEC(type, ...) SPEC_FIELDS(.dtype = type, .rank = __VA_ARGS__)
#define SPEC_FIELDS(...) (&(pt_tensor_spec){.struct_size = sizeof(pt_tensor_spec), __VA_ARGS__})
#define OPTIONS(...) (&(pt_tensor_options){.struct_size = sizeof(pt_tensor_options), __VA_ARGS__})
#define WRAP(...) (&(pt_wrap_options){.struct_size = sizeof(pt_wrap_options), __VA_ARGS__})

/* The last tensor made, and all that the running test has made. */
static pt_tensor *made;
static pt_tensor *kept[256];
static size_t kept_count;

static inline pt_tensor *keep_made(void) {
  CHECK(kept_count < sizeof kept / sizeof *kept);
  return kept[kept_count++] = made;
}

static inline void release_kept(void) {
  while (kept_count) {
    pt_tensor_release(kept[--kept_count]);
    kept[kept_count] = NULL;
  }
  made = NULL;
}

/* MAKE(index, parent, ...) is what pt_tensor_index gives. It lives until the end of the test. */
#define MAKE(verb, ...) (CHECK_OK(pt_tensor_##verb(__VA_ARGS__, &made)), keep_made())
#define CHECK_REFUSED(status, words, verb, ...)                                                    \
  (CHECK_FAILS(pt_tensor_##verb(__VA_ARGS__, &made), status, words), CHECK(made == NULL))

static inline int64_t count_live_buffers(void) {
  pt_census *census;
  CHECK_OK(pt_census_take(0, &census));
  const int64_t count = pt_census_count(census);
  pt_census_destroy(census);
  return count;
}

#define RUN_WITH_TENSORS(test) (RUN(test), release_kept(), CHECK_EQUAL(count_live_buffers(), 0))

static inline bool same_numbers(const int64_t *actual, int32_t count, const int64_t *expected) {
  return memcmp(actual, expected, (size_t)count * sizeof *actual) == 0;
}

static inline bool has_shape(const pt_tensor *tensor, int32_t rank, const int64_t *shape) {
  return pt_tensor_rank(tensor) == rank && same_numbers(pt_tensor_shape(tensor), rank, shape);
}

static inline bool has_strides(const pt_tensor *tensor, int32_t rank, const int64_t *strides) {
  return pt_tensor_rank(tensor) == rank &&
         same_numbers(pt_tensor_strides_bytes(tensor), rank, strides);
}

static inline bool has_layout(const pt_tensor *tensor, const char *layout) {
  return pt_tensor_layout(tensor) && strcmp(pt_tensor_layout(tensor), layout) == 0;
}

static inline pt_allocation_description describe_root(const pt_tensor *tensor) {
  pt_allocation_description description = {.struct_size = sizeof description};
  CHECK_OK(pt_buffer_describe(pt_tensor_buffer(tensor), &description));
  return description;
}

/* A release callback whose context is an int. */
static inline void count_call(void *calls) {
  ++*(int *)calls;
}

#define AT(i) ((pt_index){PT_INDEX_AT, i, 0, 0})
#define SLICE(start, stop, step) ((pt_index){PT_INDEX_SLICE, start, stop, step})
#define ALL SLICE(0, INT64_MAX, 1)
#define REVERSED SLICE(INT64_MAX, INT64_MIN, -1)
#define NEW_AXIS ((pt_index){PT_INDEX_NEW_AXIS, 0, 0, 0})
#define ELLIPSIS ((pt_index){PT_INDEX_ELLIPSIS, 0, 0, 0})
/* A count and its array, as two arguments. */
#define INDICES(...)                                                                               \
  (int32_t)(sizeof((pt_index[]){__VA_ARGS__}) / sizeof(pt_index)), ((pt_index[]){__VA_ARGS__})
#define INDEX(tensor, ...) MAKE(index, tensor, INDICES(__VA_ARGS__))

#endif
