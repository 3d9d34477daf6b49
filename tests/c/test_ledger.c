#include "memory_support.h"

static char lent[64];

static pt_status try_wrap(pt_device device, int64_t size_bytes, bool owned,
                          pt_buffer **out_buffer) {
  const pt_wrap_options options = {
      .struct_size = sizeof options, .device = device, .allocator_name = "driver", .owned = owned};
  return pt_buffer_wrap(lent, size_bytes, &options, out_buffer);
}

static const pt_device cpu = {PT_DEVICE_CPU, 0};
static const pt_device cuda = {PT_DEVICE_CUDA, 1};
static const pt_device opencl = {PT_DEVICE_OPENCL, 1};

static void the_peak_outlasts_the_allocation(void) {
  pt_buffer_release(allocated(NULL, 12));
  pt_buffer *buffer = allocated(NULL, 4);
  CHECK_EQUAL(totals().num_allocs, 2);
  CHECK_EQUAL(totals().peak_bytes_in_use, 12);
  CHECK_EQUAL(totals().bytes_in_use, 4);
  CHECK_EQUAL(totals().bytes_limit, -1);
  pt_memory_reset_peak();
  CHECK_EQUAL(totals().peak_bytes_in_use, 4);
  CHECK_EQUAL(stats_of(&cpu).peak_bytes_in_use, 4);
  pt_buffer_release(buffer);
}

static void totals_are_of_requested_bytes(void) {
  pt_buffer *buffers[1024] = {0};
  for (int size = 1; size < 1024; size++) buffers[size] = allocated(NULL, size);
  CHECK_EQUAL(totals().bytes_in_use, 523776);
  CHECK_EQUAL(totals().largest_alloc_size, 1023);
  for (int size = 1; size < 1024; size++) pt_buffer_release(buffers[size]);
  CHECK_EQUAL(totals().bytes_in_use, 0);
}

static void each_device_has_its_own_totals(void) {
  pt_buffer *buffers[3] = {allocated(NULL, 1)};
  CHECK_OK(try_wrap(cuda, 20, true, &buffers[1]));
  CHECK_OK(try_wrap(opencl, 300, false, &buffers[2]));
  pt_memory_count_copy(cuda, 7, "staged");
  CHECK_EQUAL(stats_of(&(pt_device){0}).bytes_in_use, 1);
  CHECK_EQUAL(stats_of(&cuda).bytes_in_use, 20);
  CHECK_EQUAL(stats_of(&cuda).bytes_copied, 7);
  CHECK_EQUAL(stats_of(&cuda).bytes_cached, 0);
  CHECK_EQUAL(stats_of(&(pt_device){PT_DEVICE_CUDA, 0}).num_allocs, 0);
  CHECK_EQUAL(stats_of(&opencl).bytes_in_use, 0);
  CHECK_EQUAL(stats_of(&opencl).bytes_borrowed, 300);
  CHECK_EQUAL(totals().bytes_in_use, 21);
  CHECK_EQUAL(totals().bytes_borrowed, 300);
  for (int i = 0; i < 3; i++) pt_buffer_release(buffers[i]);
  CHECK_EQUAL(totals().bytes_in_use + totals().bytes_borrowed, 0);
}

static void the_limit_refuses_what_would_pass_it_and_changes_nothing(void) {
  pt_memory_set_limit(1000);
  pt_buffer *held = allocated(NULL, 600);
  const pt_memory_stats before = totals();
  const int64_t mark = pt_memory_mark();
  CHECK_EQUAL(before.bytes_limit, 1000);
  pt_buffer *buffer = NULL;
  CHECK_FAILS(pt_buffer_allocate(401, NULL, &buffer), PT_ERROR_OUT_OF_MEMORY, "limit of 1000");
  CHECK_FAILS(try_wrap(cuda, 401, true, &buffer), PT_ERROR_OUT_OF_MEMORY, "600 in use");
  const pt_memory_stats after = totals();
  CHECK(!memcmp(&before.num_allocs, &after.num_allocs, 8 * sizeof(int64_t)));
  CHECK_EQUAL(pt_memory_mark(), mark);

  CHECK_OK(try_wrap(cuda, 401, false, &buffer));
  pt_buffer_release(buffer);
  pt_buffer_release(allocated(NULL, 400));
  pt_memory_set_limit(-1);
  pt_buffer_release(allocated(NULL, 401));
  pt_buffer_release(held);
}

static void totals_never_overflow(void) {
  pt_buffer *huge = NULL;
  pt_buffer *more = NULL;
  CHECK_OK(try_wrap(opencl, INT64_MAX, false, &huge));
  CHECK_FAILS(try_wrap(opencl, 1, false, &more), PT_ERROR_OUT_OF_MEMORY, "cannot be counted");
  pt_buffer_release(huge);

  pt_memory_count_copy(cpu, -1, NULL);
  pt_memory_count_copy((pt_device){PT_DEVICE_CUDA, 1000}, 1, NULL);
  CHECK_EQUAL(totals().bytes_copied, 7);
  pt_memory_count_copy(cpu, INT64_MAX, NULL);
  CHECK_EQUAL(totals().bytes_copied, INT64_MAX);
}

static void a_census_lists_what_was_live_after_the_mark_and_holds_nothing(void) {
  pt_buffer *early = allocated(NULL, 1);
  const int64_t mark = pt_memory_mark();
  pt_buffer *first = NULL;
  CHECK_OK(pt_buffer_allocate(
      2, &(pt_buffer_options){sizeof(pt_buffer_options), .name = "first", .origin = "a.c:1"},
      &first));
  pt_buffer *gone = allocated(NULL, 3);
  pt_buffer *last = NULL;
  CHECK_OK(try_wrap(cpu, 4, false, &last));
  pt_buffer_release(gone);

  pt_census *census = NULL;
  CHECK_OK(pt_census_take(mark, &census));
  pt_buffer_release(early);
  pt_buffer_release(first);
  pt_buffer_release(last);
  CHECK_EQUAL(live_count(), 0);
  CHECK_EQUAL(pt_census_count(census), 2);
  CHECK_EQUAL(pt_census_at(census, 0)->allocation_id, mark + 1);
  CHECK(!strcmp(pt_census_at(census, 0)->name, "first"));
  CHECK(!strcmp(pt_census_at(census, 0)->origin, "a.c:1"));
  CHECK_EQUAL(pt_census_at(census, 1)->requested_bytes, 4);
  CHECK(!strcmp(pt_census_at(census, 1)->allocator_name, "driver"));
  CHECK(!pt_census_at(census, -1) && !pt_census_at(census, 2));
  pt_census_destroy(census);
  pt_census_destroy(NULL);
}

static void bad_arguments_are_refused(void) {
  pt_memory_stats stats = {0};
  CHECK_FAILS(pt_memory_get_stats(NULL, NULL), PT_ERROR_ARGUMENT, "out_stats");
  CHECK_FAILS(pt_memory_get_stats(NULL, &stats), PT_ERROR_ARGUMENT, "struct_size");
  CHECK_FAILS(pt_memory_get_stats(&(pt_device){PT_DEVICE_CUDA, 64}, &stats), PT_ERROR_TARGET, "64");
  CHECK_FAILS(pt_census_take(0, NULL), PT_ERROR_ARGUMENT, "out_census");
}

int main(void) {
  RUN(the_peak_outlasts_the_allocation);
  RUN(totals_are_of_requested_bytes);
  RUN(each_device_has_its_own_totals);
  RUN(the_limit_refuses_what_would_pass_it_and_changes_nothing);
  RUN(totals_never_overflow);
  RUN(a_census_lists_what_was_live_after_the_mark_and_holds_nothing);
  RUN(bad_arguments_are_refused);
}
