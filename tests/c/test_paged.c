#include "memory/heap.h"
#include "memory/reservation.h"
#include "memory/system.h"
#include "memory_support.h"

#ifndef _WIN32
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#define PAGE pt_system_page_bytes()

static char *at(const pt_buffer *buffer, int64_t offset_bytes) {
  return (char *)pt_buffer_data(buffer) + offset_bytes;
}

static void fill(pt_buffer *buffer, int64_t first_page, int64_t page_count, int value) {
  memset(at(buffer, first_page * PAGE), value, (size_t)(page_count * PAGE));
}

static bool has(const pt_buffer *buffer, int64_t first_page, int64_t page_count, int value) {
  return is_filled_with(at(buffer, first_page * PAGE), page_count * PAGE, value);
}

static int64_t used_pages(pt_buffer *buffer) {
  pt_paged_count(buffer);
  return described(buffer).allocated_bytes / PAGE;
}

static pt_status edit(pt_page_edit_kind kind, pt_buffer *buffer, int64_t to_page, int64_t from_page,
                      int64_t page_count) {
  return pt_paged_edit(1, &(pt_page_edit){kind, page_count * PAGE, buffer, to_page * PAGE, buffer,
                                          from_page * PAGE});
}

static bool can_share(void) {
  return pt_pages_most_mappings() > 0;
}

static void a_buffer_counts_only_the_pages_that_were_written(void) {
  pt_recorder *recorder = NULL;
  CHECK_OK(pt_recorder_create(4096, &recorder));
  pt_memory_reset_peak();
  pt_buffer *buffer = allocated(pt_allocator_paged(), 64 * MIB);
  pt_buffer *other = allocated(pt_allocator_paged(), 1);
  CHECK_EQUAL(described(buffer).requested_bytes, 64 * MIB);
  CHECK(has(buffer, 0, 100, 0));
  CHECK_EQUAL(used_pages(buffer), 0);
  fill(buffer, 3, 2, 7);
  *at(buffer, (64 * MIB) - 1) = *at(other, 0) = 1;
  pt_paged_count(NULL);
  CHECK_EQUAL(totals().bytes_in_use, 4 * PAGE);
  pt_buffer_release(other);
  CHECK_OK(edit(PT_PAGES_CLEAR, buffer, 0, 0, 4));
  CHECK(has(buffer, 3, 1, 0) && has(buffer, 4, 1, 7));
  CHECK_EQUAL(totals().bytes_in_use, 2 * PAGE);
  CHECK_EQUAL(totals().peak_bytes_in_use, 4 * PAGE);
  pt_buffer_release(buffer);

  int64_t recorded_bytes = 0;
  for (const pt_event *event = pt_recorder_take(recorder); event; event = event->next) {
    recorded_bytes += event->kind == PT_EVENT_FREE ? -event->size_bytes : event->size_bytes;
    CHECK_EQUAL(recorded_bytes, event->bytes_in_use);
  }
  CHECK_EQUAL(recorded_bytes, 0);
  pt_recorder_destroy(recorder);
}

static void shared_pages_count_once_and_part_when_written(void) {
  pt_buffer *buffer = allocated(pt_allocator_paged(), 64 * PAGE);
  fill(buffer, 0, 10, 1);
  CHECK_OK(edit(PT_PAGES_SHARE, buffer, 16, 0, 16));
  CHECK_OK(edit(PT_PAGES_SHARE, buffer, 32, 16, 16));
  CHECK(has(buffer, 0, 10, 1) && has(buffer, 16, 10, 1) && has(buffer, 32, 10, 1));
  CHECK_EQUAL(used_pages(buffer), can_share() ? 10 : 30);
  fill(buffer, 0, 1, 2);
  fill(buffer, 17, 1, 0);
  CHECK(has(buffer, 1, 9, 1) && has(buffer, 16, 1, 1) && has(buffer, 32, 10, 1));
  CHECK_OK(edit(PT_PAGES_MOVE, buffer, 48, 0, 16));
  CHECK(has(buffer, 48, 1, 2) && has(buffer, 49, 9, 1) && has(buffer, 0, 16, 0));
  if (can_share()) CHECK_EQUAL(used_pages(buffer), 12);
  CHECK_OK(edit(PT_PAGES_CLEAR, buffer, 16, 0, 48));
  CHECK_EQUAL(used_pages(buffer), 0);
  pt_buffer_release(buffer);
}

static void limits_count_pages_and_refuse_a_copy_whole(void) {
  pt_account *account = NULL;
  pt_buffer *buffer = NULL;
  pt_buffer *refused = NULL;
  CHECK_OK(pt_account_create(10 * PAGE, &account));
  pt_buffer_options options = {sizeof options, pt_allocator_paged(), .account = account};
  CHECK_OK(pt_buffer_allocate(100 * PAGE, &options, &buffer));
  fill(buffer, 0, 4, 1);
  pt_paged_note_writes(buffer, 0, 4 * PAGE);
  const pt_page_edit twice[] = {{PT_PAGES_COPY, 10 * PAGE, buffer, 10 * PAGE, buffer, 0},
                                {PT_PAGES_COPY, 10 * PAGE, buffer, 20 * PAGE, buffer, 0}};
  CHECK_FAILS(pt_paged_edit(2, twice), PT_ERROR_OUT_OF_MEMORY, "limit");
  CHECK(has(buffer, 10, 20, 0));
  CHECK_OK(pt_paged_edit(1, twice));

  pt_buffer *plain = allocated(NULL, 20 * PAGE);
  CHECK_OK(pt_paged_edit(1, &(pt_page_edit){PT_PAGES_COPY, 20 * PAGE, plain, 0, buffer, 0}));
  CHECK(has(plain, 10, 4, 1) && has(plain, 14, 6, 0));
  pt_buffer_release(plain);

  fill(buffer, 50, 5, 1);
  pt_paged_note_writes(buffer, 50 * PAGE, 5 * PAGE);
  options.allocator = NULL;
  CHECK_FAILS(pt_buffer_allocate(1, &options, &refused), PT_ERROR_OUT_OF_MEMORY, "limit");
  CHECK_OK(edit(PT_PAGES_MOVE, buffer, 60, 50, 10));
  CHECK_EQUAL(edit(PT_PAGES_SHARE, buffer, 70, 60, 10), can_share() ? 0 : PT_ERROR_OUT_OF_MEMORY);
  CHECK_OK(edit(PT_PAGES_CLEAR, buffer, 0, 0, 100));
  CHECK_OK(pt_buffer_allocate(1, &options, &refused));
  pt_buffer_release(refused);
  pt_buffer_release(buffer);
  pt_account_release(account);
}

static void without_a_limit_writes_are_counted_now_and_then(void) {
  pt_buffer *buffer = allocated(pt_allocator_paged(), 10 * PAGE);
  pt_buffer *plain = allocated(NULL, 100);
  fill(buffer, 0, 2, 1);
  pt_paged_note_writes(buffer, 0, 11 * PAGE);
  pt_paged_note_writes(plain, 0, 100);
  pt_paged_note_writes(NULL, 0, 0);
  pt_paged_count(plain);
  CHECK_EQUAL(totals().bytes_in_use, 100);
  pt_paged_note_writes(buffer, 0, 10 * PAGE);
  pt_paged_note_writes(buffer, 0, 10 * PAGE);
  CHECK_EQUAL(totals().bytes_in_use, 100 + (2 * PAGE));
  pt_memory_set_limit(MIB);
  fill(buffer, 2, 1, 1);
  pt_paged_note_writes(buffer, 0, 10 * PAGE);
  CHECK_EQUAL(totals().bytes_in_use, 100 + (3 * PAGE));
  pt_memory_set_limit(-1);
  pt_buffer_release(plain);
  pt_buffer_release(buffer);
}

static void a_bad_edit_is_refused_with_those_before_it(void) {
  pt_buffer *buffer = allocated(pt_allocator_paged(), 4 * PAGE);
  pt_buffer *device = NULL;
  const pt_wrap_options on_device = {sizeof on_device, .device = {PT_DEVICE_OPENCL, 0}};
  CHECK_OK(pt_buffer_wrap(&device, 8, &on_device, &device));
  fill(buffer, 0, 1, 1);
  const struct {
    pt_page_edit edit;
    pt_status status;
    const char *words;
  } cases[] = {
      {{PT_PAGES_CLEAR, 1, NULL}, PT_ERROR_ARGUMENT, "NULL"},
      {{PT_PAGES_COPY, 1, buffer}, PT_ERROR_ARGUMENT, "NULL"},
      {{(pt_page_edit_kind)4, 1, buffer}, PT_ERROR_ARGUMENT, "no kind"},
      {{PT_PAGES_CLEAR, 1, device}, PT_ERROR_TARGET, "host"},
      {{PT_PAGES_CLEAR, -1, buffer}, PT_ERROR_CAPACITY, "outside"},
      {{PT_PAGES_CLEAR, 1, buffer, -1}, PT_ERROR_CAPACITY, "outside"},
      {{PT_PAGES_MOVE, 1, buffer, 0, buffer, INT64_MAX}, PT_ERROR_CAPACITY, "outside"},
      {{PT_PAGES_SHARE, 2, buffer, 0, buffer, 1}, PT_ERROR_ARGUMENT, "overlap"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    const pt_page_edit edits[] = {{PT_PAGES_CLEAR, PAGE, buffer}, cases[i].edit};
    CHECK_FAILS(pt_paged_edit(2, edits), cases[i].status, cases[i].words);
    CHECK(has(buffer, 0, 1, 1));
  }
  CHECK_FAILS(pt_paged_edit(1, NULL), PT_ERROR_ARGUMENT, "NULL");
  CHECK_OK(pt_paged_edit(0, NULL));
  CHECK_OK(edit(PT_PAGES_COPY, buffer, 0, 0, 0));
  pt_buffer_release(device);
  CHECK_FAILS(try_allocate(pt_allocator_paged(), (int64_t)1 << 59, false, &device),
              PT_ERROR_OUT_OF_MEMORY, "addresses");
  pt_buffer_release(buffer);
}

static uint64_t seed;
static uint32_t refusals_in_8;

static bool refuse_at_random(void) {
  return random_below(&seed, 8) < refusals_in_8;
}

/* A whole number of pages, or else a few bytes more. */
static int64_t random_bytes(uint32_t page_bound) {
  return (random_below(&seed, page_bound) * PAGE) + (random_below(&seed, 4) ? 0 : 100);
}

static void random_edits_match_plain_arrays_whatever_the_system_refuses(void) {
  const int64_t size_bytes = (48 * PAGE) + 200;
  for (refusals_in_8 = 0; refusals_in_8 <= 8;
       refusals_in_8 = (refusals_in_8 * 2) + !refusals_in_8) {
    pt_buffer *buffers[3];
    char *expected[3];
    for (int i = 0; i < 3; i++) {
      CHECK_OK(try_allocate(i < 2 ? pt_allocator_paged() : NULL, size_bytes, true, &buffers[i]));
      expected[i] = calloc(1, (size_t)size_bytes);
    }
    pt_heap_inject_faults(refuse_at_random);
    for (int step = 0; step < (is_instrumented() ? 100 : 1500); step++) {
      const uint32_t to = random_below(&seed, 4) ? 0 : random_below(&seed, 3);
      const uint32_t from = random_below(&seed, 4) ? 0 : random_below(&seed, 3);
      const uint32_t choice = random_below(&seed, 8);
      const pt_page_edit one = {choice < 4 ? (pt_page_edit_kind)choice : PT_PAGES_SHARE,
                                random_bytes(13),
                                buffers[to],
                                random_bytes(37),
                                buffers[from],
                                random_bytes(37)};
      char *destination = expected[to] + one.to_offset_bytes;
      char *source = expected[from] + one.from_offset_bytes;
      const size_t count = (size_t)one.size_bytes;
      if (choice > 5) {
        const int value = (int)random_below(&seed, 200) * (step % 5 != 0);
        memset(destination, value, count);
        memset(at(one.to, one.to_offset_bytes), value, count);
      } else if (pt_paged_edit(1, &one) != PT_OK) {
        CHECK(strstr(pt_error_message(), "overlap"));
      } else {
        if (choice != PT_PAGES_CLEAR) memcpy(destination, source, count);
        if (choice == PT_PAGES_CLEAR) memset(destination, 0, count);
        if (choice == PT_PAGES_MOVE) memset(source, 0, count);
      }
      /* Reading maps pages, so most edits have to come before it. */
      for (int i = 0; step % 10 == 9 && i < 3; i++) {
        CHECK(!memcmp(at(buffers[i], 0), expected[i], (size_t)size_bytes));
      }
    }
    pt_heap_inject_faults(NULL);
    CHECK_OK(edit(PT_PAGES_CLEAR, buffers[0], 0, 0, 48));
    CHECK(used_pages(buffers[0]) <= 1);
    for (int i = 0; i < 3; i++) {
      pt_buffer_release(buffers[i]);
      free(expected[i]);
    }
  }
  CHECK_EQUAL(pt_reservations_extent_count(), 0);
}

#ifndef _WIN32

static void wait_for_success(pid_t child) {
  int status = -1;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK_EQUAL(status, 0);
}

static void a_child_and_its_parent_never_write_one_page(void) {
  pt_buffer *buffer = allocated(pt_allocator_paged(), 32 * PAGE);
  fill(buffer, 0, 4, 1);
  CHECK_OK(edit(PT_PAGES_SHARE, buffer, 8, 0, 8));
  fill(buffer, 1, 1, 0);
  fill(buffer, 4, 2, 2);
  int go[2];
  CHECK_EQUAL(pipe(go), 0);
  (void)fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    char byte;
    CHECK_EQUAL(read(go[0], &byte, 1), 1);
    CHECK_OK(edit(PT_PAGES_SHARE, buffer, 16, 0, 8));
    CHECK(has(buffer, 16, 1, 1) && has(buffer, 17, 1, 0) && has(buffer, 20, 2, 2));
    CHECK(has(buffer, 8, 4, 1) && has(buffer, 24, 8, 0));
    fill(buffer, 0, 32, 9);
    pt_buffer_release(buffer);
    _exit(0);
  }
  CHECK_OK(edit(PT_PAGES_SHARE, buffer, 24, 0, 8));
  fill(buffer, 8, 1, 3);
  CHECK_OK(edit(PT_PAGES_CLEAR, buffer, 0, 0, 8));
  CHECK_EQUAL(write(go[1], "", 1), 1);
  wait_for_success(child);
  CHECK(has(buffer, 0, 8, 0) && has(buffer, 9, 3, 1) && has(buffer, 16, 8, 0));
  CHECK(has(buffer, 24, 1, 1) && has(buffer, 25, 1, 0) && has(buffer, 28, 2, 2));
  CHECK(close(go[0]) == 0 && close(go[1]) == 0);
  pt_buffer_release(buffer);
}

/* `buffer` has four shared pages of ones at 0 and at 8. */
static void check_that_edits_lose_nothing(pt_buffer *buffer) {
  fill(buffer, 4, 3, 2);
  CHECK_OK(edit(PT_PAGES_SHARE, buffer, 16, 0, 8));
  CHECK_OK(edit(PT_PAGES_MOVE, buffer, 24, 8, 8));
  CHECK_OK(edit(PT_PAGES_CLEAR, buffer, 1, 0, 2));
  CHECK(has(buffer, 0, 1, 1) && has(buffer, 1, 2, 0) && has(buffer, 3, 1, 1));
  CHECK(has(buffer, 8, 8, 0) && has(buffer, 16, 4, 1) && has(buffer, 20, 3, 2));
  CHECK(has(buffer, 24, 4, 1) && has(buffer, 28, 4, 0));
}

static pt_buffer *with_shared_pages(void) {
  pt_buffer *buffer = allocated(pt_allocator_paged(), 32 * PAGE);
  fill(buffer, 0, 4, 1);
  CHECK_OK(edit(PT_PAGES_SHARE, buffer, 8, 0, 8));
  return buffer;
}

static void with_no_descriptor_or_file_size_to_spare_pages_are_copied(void) {
  for (int is_size = 0; is_size < 2; is_size++) {
    pt_buffer *buffer = with_shared_pages();
    struct rlimit usual;
    CHECK_EQUAL(getrlimit(is_size ? RLIMIT_FSIZE : RLIMIT_NOFILE, &usual), 0);
    (void)setrlimit(is_size ? RLIMIT_FSIZE : RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    check_that_edits_lose_nothing(buffer);
    (void)setrlimit(is_size ? RLIMIT_FSIZE : RLIMIT_NOFILE, &usual);
    pt_buffer_release(buffer);
  }
}

/* Some systems allow so many that using them up would take too long. */
static bool can_use_up_mappings(void) {
  return can_share() && pt_pages_most_mappings() <= 1 << 20 && !is_instrumented();
}

static void with_no_mapping_to_spare_pages_are_copied(void) {
  if (!can_use_up_mappings()) return;
  pt_buffer *buffer = with_shared_pages();
  const int64_t size_bytes = (pt_pages_most_mappings() + 2) * PAGE;
  char *hog = mmap(NULL, (size_t)size_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int64_t done = 0; hog != MAP_FAILED && done < size_bytes; done += 2 * PAGE) {
    if (mprotect(hog + done, (size_t)PAGE, PROT_READ) != 0) break;
  }
  check_that_edits_lose_nothing(buffer);
  if (hog != MAP_FAILED) CHECK_EQUAL(munmap(hog, (size_t)size_bytes), 0);
  pt_buffer_release(buffer);
}

static void sharing_leaves_the_process_a_quarter_of_its_mappings(void) {
  const int64_t most = pt_pages_most_mappings();
  if (!can_use_up_mappings() || most > 1 << 16) return;
  const int64_t count = (most * 3 / 8) + 100;
  pt_buffer *buffer = allocated(pt_allocator_paged(), count * 3 * PAGE);
  fill(buffer, 0, 2, 1);
  for (int64_t i = 1; i < count; i++) CHECK_OK(edit(PT_PAGES_SHARE, buffer, 3 * i, 0, 3));
  CHECK(pt_reservations_extent_count() <= (most * 3 / 4) + 2);
  CHECK(has(buffer, 3 * (count - 1), 2, 1));
  CHECK(used_pages(buffer) < 300);
  pt_buffer_release(buffer);
}

#endif

int main(void) {
  RUN(a_buffer_counts_only_the_pages_that_were_written);
  RUN(shared_pages_count_once_and_part_when_written);
  RUN(limits_count_pages_and_refuse_a_copy_whole);
  RUN(without_a_limit_writes_are_counted_now_and_then);
  RUN(a_bad_edit_is_refused_with_those_before_it);
  RUN(random_edits_match_plain_arrays_whatever_the_system_refuses);
#ifndef _WIN32
  RUN(a_child_and_its_parent_never_write_one_page);
  RUN(with_no_descriptor_or_file_size_to_spare_pages_are_copied);
  RUN(with_no_mapping_to_spare_pages_are_copied);
  RUN(sharing_leaves_the_process_a_quarter_of_its_mappings);
#endif
  printf("pages are %s here\n", can_share() ? "shared" : "copied");
  CHECK_EQUAL(totals().bytes_in_use, 0);
}
