/* Threads use the same buffers and allocators at once. TSan judges what the counts cannot. */
#include <stdatomic.h>

#include "base/platform.h"
#include "memory_support.h"

#ifdef __linux__
#include <sys/wait.h>
#include <unistd.h>
#endif

enum { THREAD_COUNT = 4, SLOT_COUNT = 8, SIDE = 16 };

static const int64_t shape[] = {SIDE, SIDE};
static const pt_tensor_spec square = {sizeof square, PT_UINT8, 2, shape, "HW", NULL};

static int rounds;
static pt_allocator *allocators[4];
static int allocator_count;
static atomic_int lent_count;

static void run_threads(void *(*work)(void *), void (*meanwhile)(void)) {
  pt_thread threads[THREAD_COUNT];
  uint64_t seeds[THREAD_COUNT];
  for (int i = 0; i < THREAD_COUNT; i++) {
    seeds[i] = (uint64_t)i + 1;
    CHECK(pt_thread_start(work, &seeds[i], &threads[i]));
  }
  meanwhile();
  for (int i = 0; i < THREAD_COUNT; i++) pt_thread_join(threads[i]);
}

static void free_lent(void *memory) {
  lent_count--;
  free(memory);
}

/* All its elements are equal. */
static pt_tensor *new_tensor(uint64_t *seed) {
  pt_tensor *tensor = NULL;
  const int choice = (int)random_below(seed, (uint32_t)allocator_count + 1);
  if (choice < allocator_count) {
    const pt_tensor_options options = {sizeof options, allocators[choice], .name = "square"};
    CHECK_OK(pt_tensor_allocate(&square, &options, &tensor));
  } else {
    void *memory = malloc(SIDE * SIDE);
    const pt_wrap_options options = {sizeof options, free_lent, memory, .name = "lent"};
    lent_count++;
    CHECK_OK(pt_tensor_wrap(&square, memory, NULL, false, &options, &tensor));
  }
  memset(pt_tensor_data(tensor), (int)random_below(seed, 256), SIDE * SIDE);
  return tensor;
}

static void read_through_a_copy(const pt_tensor *tensor) {
  pt_tensor *copy = NULL;
  CHECK_OK(pt_tensor_allocate(&square, NULL, &copy));
  CHECK_OK(pt_tensor_copy(copy, tensor, NULL));
  CHECK(is_filled_with(pt_tensor_data(copy), SIDE * SIDE, *(uint8_t *)pt_tensor_data(tensor)));
  pt_tensor_release(copy);
}

/* Whoever takes a tensor from a slot owns that reference, so last releases fall on any thread. */
static _Atomic(pt_tensor *) slots[SLOT_COUNT];

static void *pass_tensors_around(void *seed) {
  for (int round = 0; round < rounds; round++) {
    pt_tensor *tensor = atomic_exchange(&slots[random_below(seed, SLOT_COUNT)], NULL);
    if (!tensor) tensor = new_tensor(seed);
    pt_tensor *passed = tensor;
    pt_dlpack *managed = NULL;
    switch (random_below(seed, 3)) {
    case 0:
      pt_tensor_retain(tensor);
      break;
    case 1:
      CHECK_OK(pt_tensor_transpose(tensor, NULL, &passed));
      break;
    default:
      CHECK_OK(pt_dlpack_export(tensor, &managed));
      CHECK_OK(pt_dlpack_import(managed, NULL, &passed));
    }
    pt_tensor_release(atomic_exchange(&slots[random_below(seed, SLOT_COUNT)], passed));
    pt_buffer_open_spare(pt_tensor_buffer(tensor));
    read_through_a_copy(tensor);
    pt_buffer_close_spare(pt_tensor_buffer(tensor));
    pt_tensor_release(tensor);
  }
  return NULL;
}

static void watch_the_ledger(void) {
  for (int round = 0; round < rounds / 20; round++) {
    pt_recorder *recorder = NULL;
    CHECK_OK(pt_recorder_create(4096, &recorder));
    pt_memory_set_limit(round % 2 ? -1 : 100 * MIB);
    CHECK(live_count() <= SLOT_COUNT + 3 * THREAD_COUNT);
    CHECK(totals().bytes_in_use % (SIDE * SIDE) == 0);
    pt_memory_reset_peak();
    pt_memory_trim();
    const pt_event *event = pt_recorder_take(recorder);
    CHECK(!event || event->size_bytes == SIDE * SIDE);
    pt_recorder_destroy(recorder);
  }
  pt_memory_set_limit(-1);
}

static void empty_the_slots(void) {
  for (int i = 0; i < SLOT_COUNT; i++) pt_tensor_release(atomic_exchange(&slots[i], NULL));
  CHECK_EQUAL(lent_count, 0);
  CHECK_EQUAL(live_count(), 0);
  CHECK_EQUAL(totals().bytes_in_use + totals().bytes_borrowed, 0);
}

static void tensors_may_be_shared_and_released_anywhere(void) {
  run_threads(pass_tensors_around, watch_the_ledger);
  empty_the_slots();
}

static void *crowd_the_limit(void *seed) {
  for (int round = 0; round < rounds; round++) {
    pt_buffer *buffer = NULL;
    const pt_status status = pt_buffer_allocate(400 + random_below(seed, 200), NULL, &buffer);
    CHECK(status == PT_OK || status == PT_ERROR_OUT_OF_MEMORY);
    pt_buffer_release(buffer);
  }
  return NULL;
}

static void nothing(void) {}

static void threads_never_pass_the_limit_together(void) {
  pt_memory_reset_peak();
  pt_memory_set_limit(1000);
  run_threads(crowd_the_limit, nothing);
  pt_memory_set_limit(-1);
  CHECK(totals().peak_bytes_in_use <= 1000);
}

#ifdef __linux__

static int shared_descriptor;

static void *map_twice(void *seed) {
  (void)seed;
  for (int round = 0; round < rounds / 4; round++) {
    pt_buffer *first = NULL;
    pt_buffer *second = NULL;
    CHECK_OK(pt_shared_map(shared_descriptor, NULL, &first));
    CHECK_OK(pt_shared_map(shared_descriptor, NULL, &second));
    CHECK(first == second);
    pt_buffer_release(first);
    pt_buffer_release(second);
  }
  return NULL;
}

static void shared_memory_has_one_root_at_a_time(void) {
  pt_buffer *buffer = allocated(pt_allocator_shared(), 1);
  shared_descriptor = dup(pt_shared_descriptor(buffer));
  pt_buffer_release(buffer);
  run_threads(map_twice, nothing);
  (void)close(shared_descriptor);
  CHECK_EQUAL(live_count(), 0);
}

static void fork_and_use_every_lock(void) {
  for (int i = 0; i < 50; i++) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      for (int j = 0; j < allocator_count; j++) pt_buffer_release(allocated(allocators[j], 1));
      _exit(live_count() > SLOT_COUNT + 3 * THREAD_COUNT);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  }
}

static void a_child_forked_among_busy_threads_finds_every_lock_open(void) {
  (void)fflush(stdout);
  run_threads(pass_tensors_around, fork_and_use_every_lock);
  empty_the_slots();
}

#endif

int main(void) {
  static char budget[64 << 10];
  rounds = pt_checker_is_active() ? 500 : 10000;
  CHECK_OK(pt_arena_create(budget, sizeof budget, NULL, &allocators[allocator_count++]));
  allocators[allocator_count++] = pt_allocator_pool();
  allocators[allocator_count++] = pt_allocator_system();
#ifdef __linux__
  allocators[allocator_count++] = pt_allocator_shared();
  RUN(shared_memory_has_one_root_at_a_time);
  /* A checker would rightly count what the vanished threads held as the child's leak, and a
   * sanitizer's own heap does not survive such a fork. */
  if (!is_instrumented()) {
    RUN(a_child_forked_among_busy_threads_finds_every_lock_open);
  }
#endif
  RUN(tensors_may_be_shared_and_released_anywhere);
  RUN(threads_never_pass_the_limit_together);
  pt_allocator_release(allocators[0]);
}
