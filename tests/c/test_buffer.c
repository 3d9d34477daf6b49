#include "memory_support.h"

static char lent[100];

static pt_buffer *wrapped(pt_release_fn release, void *context) {
  const pt_wrap_options options = {
      .struct_size = sizeof options, .release = release, .release_context = context};
  pt_buffer *buffer = NULL;
  CHECK_OK(pt_buffer_wrap(lent, sizeof lent, &options, &buffer));
  return buffer;
}

static void a_buffer_describes_itself_with_its_own_copy_of_the_strings(void) {
  char name[] = "logits";
  const pt_buffer_options options = {
      .struct_size = sizeof options, .name = name, .origin = "model.c:7"};
  pt_buffer *buffer = NULL;
  CHECK_OK(pt_buffer_allocate(5760, &options, &buffer));
  name[0] = 'X';
  const pt_allocation_description description = described(buffer);
  CHECK_EQUAL(description.requested_bytes, 5760);
  CHECK(description.allocated_bytes >= 5760 + PT_SPARE_BYTES);
  CHECK_EQUAL(description.allocation_id, 1);
  CHECK(!strcmp(description.allocator_name, "pool"));
  CHECK(!strcmp(description.name, "logits"));
  CHECK(!strcmp(description.origin, "model.c:7"));
  CHECK(description.ptr == pt_buffer_data(buffer) && !description.is_borrowed);
  CHECK_EQUAL(pt_buffer_device(buffer).kind, PT_DEVICE_CPU);
  CHECK_EQUAL(pt_buffer_size_bytes(buffer), 5760);
  pt_buffer_release(buffer);

  buffer = allocated(NULL, 5760);
  CHECK_EQUAL(described(buffer).allocation_id, 2);
  CHECK(!described(buffer).name && !described(buffer).origin);
  pt_buffer_release(buffer);
}

static void the_callback_runs_once_after_the_last_reference(void) {
  int calls = 0;
  pt_buffer *buffer = wrapped(count_call, &calls);
  CHECK(described(buffer).is_borrowed && described(buffer).has_single_reference);
  CHECK(!strcmp(described(buffer).allocator_name, "borrowed"));
  CHECK_EQUAL(pt_buffer_spare_bytes(buffer), 0);
  pt_buffer_open_spare(buffer);
  pt_buffer_close_spare(buffer);
  pt_buffer_retain(buffer);
  CHECK_EQUAL(described(buffer).reference_count, 2);
  CHECK(!described(buffer).has_single_reference);
  pt_buffer_release(buffer);
  CHECK_EQUAL(calls, 0);
  pt_buffer_release(buffer);
  CHECK_EQUAL(calls, 1);
}

static void release_next(void *next) {
  pt_buffer_release(next);
}

static void a_lender_recognises_its_own_memory(void) {
  int calls = 0;
  pt_buffer *buffer = wrapped(count_call, &calls);
  CHECK(pt_buffer_release_context(buffer, count_call) == &calls);
  CHECK(pt_buffer_release_context(buffer, release_next) == NULL);
  CHECK(pt_buffer_release_context(NULL, count_call) == NULL);
  pt_buffer_release(buffer);
}

static void a_long_chain_of_callbacks_unwinds_without_recursion(void) {
  int calls = 0;
  pt_buffer *head = wrapped(count_call, &calls);
  for (int i = 0; i < 300000; i++) head = wrapped(release_next, head);
  pt_buffer_release(head);
  CHECK_EQUAL(calls, 1);
  CHECK_EQUAL(live_count(), 0);
}

static void use_the_library(void *context) {
  int inner_calls = 0;
  pt_buffer_release(wrapped(count_call, &inner_calls));
  *(int *)context = inner_calls + (int)live_count();
}

static void a_callback_may_use_the_library(void) {
  int seen = 0;
  pt_buffer_release(wrapped(use_the_library, &seen));
  CHECK_EQUAL(seen, 1);
}

static void null_handles_are_harmless(void) {
  pt_buffer_retain(NULL);
  pt_buffer_release(NULL);
  pt_buffer_open_spare(NULL);
  pt_buffer_close_spare(NULL);
  pt_allocator_retain(NULL);
  pt_allocator_release(NULL);
  CHECK_EQUAL(pt_buffer_spare_bytes(NULL), 0);
  pt_buffer *empty = NULL;
  CHECK_OK(pt_buffer_wrap(NULL, 0, NULL, &empty));
  pt_buffer_release(empty);
}

static void bad_allocations_are_refused(void) {
  pt_buffer *buffer = (pt_buffer *)lent;
  CHECK_FAILS(pt_buffer_allocate(-1, NULL, &buffer), PT_ERROR_ARGUMENT, "negative");
  CHECK(buffer == NULL);
  CHECK_FAILS(pt_buffer_allocate(1, NULL, NULL), PT_ERROR_ARGUMENT, "out_buffer");
  CHECK_FAILS(pt_buffer_allocate(1, &(pt_buffer_options){0}, &buffer), PT_ERROR_ARGUMENT,
              "struct_size");
  CHECK_FAILS(pt_buffer_allocate(INT64_MAX, NULL, &buffer), PT_ERROR_OUT_OF_MEMORY, "no machine");

  pt_allocation_description unsized = {0};
  buffer = allocated(NULL, 1);
  CHECK_FAILS(pt_buffer_describe(buffer, &unsized), PT_ERROR_ARGUMENT, "struct_size");
  CHECK_FAILS(pt_buffer_describe(buffer, NULL), PT_ERROR_ARGUMENT, "out_description");
  CHECK_FAILS(pt_buffer_describe(NULL, &unsized), PT_ERROR_ARGUMENT, "'buffer'");
  pt_buffer_release(buffer);
}

static void a_refused_wrap_leaves_the_memory_with_the_caller(void) {
  int calls = 0;
  pt_wrap_options options = {
      .struct_size = sizeof options, .release = count_call, .release_context = &calls};
  pt_buffer *buffer = NULL;
  CHECK_FAILS(pt_buffer_wrap(lent, 1, &options, NULL), PT_ERROR_ARGUMENT, "out_buffer");
  CHECK_FAILS(pt_buffer_wrap(lent, 1, &(pt_wrap_options){0}, &buffer), PT_ERROR_ARGUMENT,
              "struct_size");
  CHECK_FAILS(pt_buffer_wrap(lent, -1, &options, &buffer), PT_ERROR_ARGUMENT, "negative");
  CHECK_FAILS(pt_buffer_wrap(NULL, 1, &options, &buffer), PT_ERROR_ARGUMENT, "'data'");
  CHECK_FAILS(pt_buffer_wrap((void *)(UINTPTR_MAX - 3), 8, &options, &buffer), PT_ERROR_CAPACITY,
              "last address");
  const pt_device wrong[] = {
      {(pt_device_kind)3, 0}, {PT_DEVICE_CPU, 1}, {PT_DEVICE_CUDA, -1}, {PT_DEVICE_OPENCL, 64}};
  for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
    options.device = wrong[i];
    CHECK_FAILS(pt_buffer_wrap(lent, 1, &options, &buffer), PT_ERROR_TARGET, "device");
  }
  CHECK_EQUAL(calls, 0);
}

int main(void) {
  RUN(a_buffer_describes_itself_with_its_own_copy_of_the_strings);
  RUN(the_callback_runs_once_after_the_last_reference);
  RUN(a_lender_recognises_its_own_memory);
  RUN(a_long_chain_of_callbacks_unwinds_without_recursion);
  RUN(a_callback_may_use_the_library);
  RUN(null_handles_are_harmless);
  RUN(bad_allocations_are_refused);
  RUN(a_refused_wrap_leaves_the_memory_with_the_caller);
  CHECK_EQUAL(live_count(), 0);
}
