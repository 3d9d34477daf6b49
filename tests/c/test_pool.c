#include "memory/heap.h"
#include "memory/pool.h"
#include "memory/size_class.h"
#include "memory_support.h"

#ifdef __linux__
#include <sys/mman.h>
#include <sys/resource.h>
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

static int requests;

/* The first request is for the buffer's record. */
static bool refuse_the_mapping(void) {
#ifdef _WIN32
  return false;
#else
  return ++requests == 2;
#endif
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

/* Where a large block cannot be mapped, as on Windows, it comes from the heap. */
static void a_block_from_the_heap_serves_half_its_size_but_is_not_pinned_by_less(void) {
  requests = 0;
  pt_heap_inject_faults(refuse_the_mapping);
  void *large = address_used_for(7 * MIB);
  pt_heap_inject_faults(NULL);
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
  CHECK(totals().bytes_cached <= 6 * MIB);
  pt_buffer_release(buffer);
  pt_memory_set_limit(MIB);
  CHECK(totals().bytes_cached <= MIB);
  pt_memory_set_limit(-1);
  pt_memory_trim();
}

#ifdef __linux__
static void a_mapped_block_is_cut_to_fit_and_joined_again(void) {
  address_used_for(8 * MIB);
  const int64_t cached_bytes = totals().bytes_cached;
  pt_buffer *pieces[3];
  int64_t lent_bytes = 0;
  for (int i = 0; i < 3; i++) {
    pieces[i] = allocated(NULL, 2 * MIB);
    CHECK(described(pieces[i]).allocated_bytes <= 2 * MIB + 2 * MIB / 16);
    lent_bytes += described(pieces[i]).allocated_bytes;
  }
  CHECK_EQUAL(totals().bytes_cached, cached_bytes - lent_bytes);
  for (int i = 0; i < 3; i++) pt_buffer_release(pieces[(2 * i) % 3]);
  address_used_for(8 * MIB);
  CHECK_EQUAL(totals().bytes_cached, cached_bytes);
  pt_memory_trim_to(3 * MIB);
  CHECK_EQUAL(totals().bytes_cached, 3 * MIB);
  pt_memory_trim();
}

static void blocks_that_are_lent_at_once_never_overlap(void) {
  uint64_t seed = 2;
  pt_buffer *held[16] = {0};
  for (int step = 0; step < 1500; step++) {
    const int slot = (int)random_below(&seed, 16);
    if (held[slot]) {
      CHECK(is_filled_with(pt_buffer_data(held[slot]), pt_buffer_size_bytes(held[slot]), slot));
      pt_buffer_release(held[slot]);
    }
    held[slot] = allocated(NULL, random_below(&seed, step % 3 ? 600 << 10 : 20 << 10));
    memset(pt_buffer_data(held[slot]), slot, (size_t)pt_buffer_size_bytes(held[slot]));
    if (step % 50 == 0) (void)pt_pool_sweep();
  }
  for (int i = 0; i < 16; i++) pt_buffer_release(held[i]);
  pt_memory_trim();
}

static long page_faults(void) {
  struct rusage usage;
  CHECK_EQUAL(getrusage(RUSAGE_SELF, &usage), 0);
  return usage.ru_minflt;
}

/* Small blocks and mapped ones cannot stand in for each other, so this needs twice its peak. */
static void a_steady_loop_is_given_the_room_that_it_needs(void) {
  long faults = 0;
  for (int turn = 0; turn < 12; turn++) {
    if (turn == 6) faults = page_faults();
    for (int64_t size = 100 * KIB; size <= MIB; size *= 10) {
      pt_buffer *held[100];
      const int count = (int)(10000 * KIB / size);
      for (int i = 0; i < count; i++) {
        held[i] = allocated(NULL, size);
        memset(pt_buffer_data(held[i]), 1, (size_t)size);
      }
      for (int i = 0; i < count; i++) pt_buffer_release(held[i]);
    }
    if (turn % 2) (void)pt_pool_sweep();
  }
  CHECK(HAS_TSAN || page_faults() - faults < 100);
  CHECK(totals().bytes_cached > 20000 * KIB);
  for (int64_t size = MIB; size < 2 * MIB; size += 100 * KIB) address_used_for(size);
  CHECK(totals().bytes_cached < 14000 * KIB);
  pt_memory_trim();
}

static void what_is_held_stays_within_a_quarter_of_the_peak(void) {
  pt_memory_reset_peak();
  uint64_t seed = 1;
  pt_buffer *held[6] = {0};
  for (int64_t step = 0; step < 600; step++) {
    pt_buffer **slot = &held[random_below(&seed, 6)];
    pt_buffer *next = allocated(NULL, MIB + step * 10 * KIB + random_below(&seed, 4 << 20));
    pt_buffer_release(*slot);
    *slot = next;
    const pt_memory_stats now = totals();
    CHECK(step < 10 || now.bytes_in_use + now.bytes_cached <= now.peak_bytes_in_use * 5 / 4);
  }
  for (int i = 0; i < 6; i++) pt_buffer_release(held[i]);
  pt_memory_trim();
}

/* Leaves eight free blocks of 12 MiB, with a block that is lent between each and the next. */
static void scatter_free_blocks(pt_buffer *out_dividers[8]) {
  address_used_for(120 * MIB);
  pt_buffer *blocks[8];
  for (int i = 0; i < 8; i++) {
    blocks[i] = allocated(NULL, 12 * MIB - 4 * KIB);
    out_dividers[i] = allocated(NULL, 3 * MIB - 4 * KIB);
    memset(pt_buffer_data(blocks[i]), 0xFF, 12 * MIB - 4 * KIB);
    memset(pt_buffer_data(out_dividers[i]), i, 3 * MIB - 4 * KIB);
  }
  for (int i = 0; i < 8; i++) pt_buffer_release(blocks[i]);
}

static void release_dividers(pt_buffer *dividers[8]) {
  for (int i = 0; i < 8; i++) {
    CHECK(is_filled_with(pt_buffer_data(dividers[i]), 3 * MIB - 4 * KIB, i));
    pt_buffer_release(dividers[i]);
  }
  pt_memory_trim();
}

static void the_pages_of_scattered_blocks_make_up_a_larger_one(void) {
  pt_buffer *dividers[8];
  scatter_free_blocks(dividers);
  pt_buffer *large = allocated(NULL, 60 * MIB);
  const unsigned char *bytes = pt_buffer_data(large);
  for (int64_t at = MIB; at < 48 * MIB; at += 2 * MIB) CHECK_EQUAL(bytes[at], 0xFF); /* not new */
  memset(pt_buffer_data(large), 0xEE, 60 * MIB);
  pt_buffer *zeros = NULL;
  CHECK_OK(try_allocate(NULL, 17 * MIB, true, &zeros));
  CHECK(is_filled_with(pt_buffer_data(zeros), 17 * MIB, 0));
  CHECK(is_filled_with(pt_buffer_data(large), 60 * MIB, 0xEE));
  CHECK(totals().bytes_in_use + totals().bytes_cached <= (124 + 8) * MIB);
  pt_buffer_release(zeros);
  pt_buffer_release(large);
  release_dividers(dividers);
}

/* Advice about a few pages splits a mapping, as pinning them for a device does. */
static void pages_that_span_two_mappings_are_replaced_and_not_moved(void) {
  pt_buffer *dividers[8];
  scatter_free_blocks(dividers);
  for (int i = 0; i < 8; i++) {
    char *in_free_block = (char *)pt_buffer_data(dividers[i]) + 9 * MIB;
    CHECK_EQUAL(madvise(in_free_block, (size_t)sysconf(_SC_PAGESIZE), MADV_DONTDUMP), 0);
  }
  pt_buffer *large = allocated(NULL, 60 * MIB);
  memset(pt_buffer_data(large), 0xEE, 60 * MIB);
  CHECK(totals().bytes_in_use + totals().bytes_cached <= (124 + 8) * MIB);
  pt_buffer_release(large);
  release_dividers(dividers);
}

static bool refuse_one_request(void) {
  return --requests == 0;
}

/* The requests are for the record, the mapping, and then each move. */
static void a_block_is_still_granted_when_its_pages_cannot_be_moved(void) {
  for (int refused = 2; refused < 6; refused++) {
    pt_buffer *dividers[8];
    scatter_free_blocks(dividers);
    requests = refused;
    pt_heap_inject_faults(refuse_one_request);
    pt_buffer *large = allocated(NULL, 30 * MIB);
    pt_heap_inject_faults(NULL);
    CHECK(is_filled_with(pt_buffer_data(large), 30 * MIB, 0));
    pt_buffer_release(large);
    release_dividers(dividers);
  }
}

static void what_goes_unused_between_two_sweeps_is_given_back(void) {
  address_used_for(20 * MIB);
  address_used_for(1000);
  address_used_for(5000);
  CHECK(pt_pool_sweep());
  CHECK(totals().bytes_cached > 20 * MIB);
  address_used_for(200 * KIB);
  address_used_for(1000);
  CHECK(!pt_pool_sweep());
  CHECK(totals().bytes_cached > 200 * KIB && totals().bytes_cached < 300 * KIB);
  (void)pt_pool_sweep();
  CHECK_EQUAL(totals().bytes_cached, 0);
}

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
  RUN(a_block_from_the_heap_serves_half_its_size_but_is_not_pinned_by_less);
  RUN(a_repeated_run_needs_no_new_memory);
  RUN(the_cache_yields_to_a_limit);
#ifdef __linux__
  RUN(what_goes_unused_between_two_sweeps_is_given_back);
  RUN(a_mapped_block_is_cut_to_fit_and_joined_again);
  RUN(blocks_that_are_lent_at_once_never_overlap);
  RUN(a_steady_loop_is_given_the_room_that_it_needs);
  RUN(what_is_held_stays_within_a_quarter_of_the_peak);
  RUN(the_pages_of_scattered_blocks_make_up_a_larger_one);
  RUN(pages_that_span_two_mappings_are_replaced_and_not_moved);
  RUN(a_block_is_still_granted_when_its_pages_cannot_be_moved);
  RUN(large_zeros_are_not_touched);
#endif
  RUN(the_cache_is_bounded);
}
