#include "memory/size_class.h"
#include "memory_support.h"

#ifdef __linux__
#include <sys/mman.h>
#include <unistd.h>
#endif

static void a_size_class_is_the_smallest_that_fits_and_wastes_under_a_quarter(void) {
  for (int64_t size = 1; size < (int64_t)1 << 60; size += 1 + size / 97) {
    const int size_class = pt_size_class(size);
    const int64_t class_bytes = pt_class_size_bytes(size_class);
    CHECK(class_bytes >= size && class_bytes - size < 64 + size / 4);
    CHECK(size_class == 0 || pt_class_size_bytes(size_class - 1) < size);
    CHECK_EQUAL(pt_size_class(class_bytes), size_class);
  }
  CHECK(pt_size_class(INT64_MAX) < PT_CLASS_COUNT);
}

static void *address_used_for(int64_t size_bytes) {
  pt_buffer *buffer = allocated(NULL, size_bytes);
  void *address = pt_buffer_data(buffer);
  pt_buffer_release(buffer);
  return address;
}

static void under_a_checker_nothing_is_cached(void) {
  address_used_for(1000);
  CHECK_EQUAL(totals().bytes_cached, 0);
}

static void a_freed_block_is_reused_until_it_is_trimmed(void) {
  void *first = address_used_for(1000);
  CHECK_EQUAL(totals().bytes_cached, 1280);
  CHECK(address_used_for(1100) == first);
  CHECK_EQUAL(totals().bytes_cached, 1280);
  pt_memory_trim();
  CHECK_EQUAL(totals().bytes_cached, 0);
  pt_buffer_release(allocated(pt_allocator_system(), 1000));
  CHECK_EQUAL(totals().bytes_cached, 0);
}

static void a_large_block_serves_half_its_size_but_is_not_pinned_by_less(void) {
  void *large = address_used_for(7 * MIB);
  CHECK(address_used_for(4 * MIB) == large);
  CHECK(address_used_for(3 * MIB) != large);
  pt_memory_trim();
}

static void a_repeated_run_needs_no_new_memory(void) {
  const int64_t layers[] = {600 * KIB, 3 * MIB, 800 * KIB, 800 * KIB, 400 * KIB, 100 * KIB, 4000};
  int64_t cached_after_first = 0;
  for (int run = 0; run < 20; run++) {
    pt_buffer *input = NULL;
    for (size_t i = 0; i < sizeof layers / sizeof *layers; i++) {
      pt_buffer *output = allocated(NULL, layers[i]);
      pt_buffer_release(input);
      input = output;
    }
    pt_buffer_release(input);
    if (run == 0) cached_after_first = totals().bytes_cached;
    CHECK_EQUAL(totals().bytes_cached, cached_after_first);
  }
  pt_memory_trim();
}

static void a_size_that_keeps_growing_leaves_no_trail(void) {
  for (int64_t size = MIB; size < 60 * MIB; size += MIB) address_used_for(size);
  CHECK(totals().bytes_cached <= 2 * 64 * MIB + 16 * MIB);
  pt_memory_trim();
}

static void the_cache_is_bounded(void) {
  pt_buffer *buffers[40];
  for (int i = 0; i < 40; i++) buffers[i] = allocated(NULL, 15 * MIB);
  for (int i = 0; i < 40; i++) pt_buffer_release(buffers[i]);
  CHECK(totals().bytes_cached > 0 && totals().bytes_cached <= 512 * MIB);
  pt_memory_trim();
  address_used_for(513 * MIB);
  CHECK_EQUAL(totals().bytes_cached, 0);
}

static void the_cache_yields_to_a_limit(void) {
  address_used_for(7 * MIB);
  pt_memory_set_limit(8 * MIB);
  CHECK(totals().bytes_cached > 0);
  pt_buffer *buffer = allocated(NULL, 2 * MIB);
  CHECK_EQUAL(totals().bytes_cached, 0);
  pt_buffer_release(buffer);
  pt_memory_set_limit(MIB);
  CHECK_EQUAL(totals().bytes_cached, 0);
  pt_memory_set_limit(-1);
}

#ifdef __linux__
static void large_zeros_are_not_touched(void) {
  const int64_t size = 64 * MIB;
  address_used_for(size);
  pt_buffer *buffer = NULL;
  CHECK_OK(try_allocate(NULL, size, true, &buffer));
  static unsigned char resident[(64 << 20) / 4096];
  CHECK_EQUAL(mincore(pt_buffer_data(buffer), (size_t)size, resident), 0);
  CHECK(is_filled_with(resident, sizeof resident, 0));
  CHECK_EQUAL((uintptr_t)pt_buffer_data(buffer) % (2 * MIB), 0);
  pt_buffer_release(buffer);
  pt_memory_trim();
}
#endif

int main(void) {
  RUN(a_size_class_is_the_smallest_that_fits_and_wastes_under_a_quarter);
  if (pt_checker_is_active()) {
    RUN(under_a_checker_nothing_is_cached);
    return 0;
  }
  RUN(a_freed_block_is_reused_until_it_is_trimmed);
  RUN(a_large_block_serves_half_its_size_but_is_not_pinned_by_less);
  RUN(a_repeated_run_needs_no_new_memory);
  RUN(a_size_that_keeps_growing_leaves_no_trail);
  RUN(the_cache_is_bounded);
  RUN(the_cache_yields_to_a_limit);
#ifdef __linux__
  RUN(large_zeros_are_not_touched);
#endif
}
