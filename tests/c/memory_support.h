/* What the tests of the memory layer share. */
#ifndef PYTENSOR_TESTS_MEMORY_SUPPORT_H
#define PYTENSOR_TESTS_MEMORY_SUPPORT_H

#include "check.h"
#include "memory/checker.h"

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)

#ifdef __has_feature
#define HAS_TSAN __has_feature(thread_sanitizer)
#elif defined(__SANITIZE_THREAD__)
#define HAS_TSAN 1
#else
#define HAS_TSAN 0
#endif

static inline bool is_instrumented(void) {
  return HAS_TSAN || pt_checker_is_active();
}

static inline pt_memory_stats stats_of(const pt_device *device) {
  pt_memory_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(pt_memory_get_stats(device, &stats));
  return stats;
}

static inline pt_memory_stats totals(void) {
  return stats_of(NULL);
}

static inline pt_allocation_description described(const pt_buffer *buffer) {
  pt_allocation_description description = {.struct_size = sizeof description};
  CHECK_OK(pt_buffer_describe(buffer, &description));
  return description;
}

static inline int64_t live_count(void) {
  pt_census *census = NULL;
  CHECK_OK(pt_census_take(0, &census));
  const int64_t count = pt_census_count(census);
  pt_census_destroy(census);
  return count;
}

static inline pt_status try_allocate(pt_allocator *allocator, int64_t size_bytes, bool zeroed,
                                     pt_buffer **out_buffer) {
  const pt_buffer_options options = {
      .struct_size = sizeof options, .allocator = allocator, .zeroed = zeroed};
  return pt_buffer_allocate(size_bytes, &options, out_buffer);
}

static inline pt_buffer *allocated(pt_allocator *allocator, int64_t size_bytes) {
  pt_buffer *buffer = NULL;
  CHECK_OK(try_allocate(allocator, size_bytes, false, &buffer));
  return buffer;
}

static inline bool is_filled_with(const void *data, int64_t size_bytes, int value) {
  const unsigned char *bytes = data;
  return size_bytes == 0 ||
         (bytes[0] == value && memcmp(bytes, bytes + 1, (size_t)size_bytes - 1) == 0);
}

/* A release callback whose context is an int. */
static inline void count_call(void *context) {
  ++*(int *)context;
}

/* Seeded by the caller, and the same everywhere. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(*state >> 33) % bound;
}

#endif
