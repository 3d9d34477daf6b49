/* One suite that every allocator passes, and then what is special to a user's own. */
#include "memory_support.h"

static pt_allocator *subject;

static const int64_t sizes[] = {0, 1, 63, 64, 65, 1000, 4096, 200 * KIB, 2 * MIB + 1};
#define SIZE_COUNT (int)(sizeof sizes / sizeof *sizes)

static void buffers_are_aligned_and_apart_with_readable_spare_bytes(void) {
  pt_buffer *buffers[SIZE_COUNT];
  for (int i = 0; i < SIZE_COUNT; i++) {
    buffers[i] = allocated(subject, sizes[i]);
    char *data = pt_buffer_data(buffers[i]);
    CHECK_EQUAL((uintptr_t)data % PT_ALIGNMENT_BYTES, 0);
    CHECK_EQUAL(pt_buffer_spare_bytes(buffers[i]), PT_SPARE_BYTES);
    CHECK(!strcmp(described(buffers[i]).allocator_name, pt_allocator_name(subject)));
    pt_buffer_open_spare(buffers[i]);
    pt_buffer_open_spare(buffers[i]);
    pt_buffer_close_spare(buffers[i]);
    memset(data, i + 1, (size_t)sizes[i] + PT_SPARE_BYTES);
    pt_buffer_close_spare(buffers[i]);
  }
  for (int i = 0; i < SIZE_COUNT; i++) {
    CHECK(is_filled_with(pt_buffer_data(buffers[i]), sizes[i], i + 1));
    pt_buffer_release(buffers[i]);
  }
}

static void zeroed_memory_is_zero_even_when_reused(void) {
  for (int i = 0; i < 2 * SIZE_COUNT; i++) {
    pt_buffer *buffer = NULL;
    CHECK_OK(try_allocate(subject, sizes[i / 2], true, &buffer));
    CHECK(is_filled_with(pt_buffer_data(buffer), sizes[i / 2], 0));
    memset(pt_buffer_data(buffer), 0xff, (size_t)sizes[i / 2]);
    pt_buffer_release(buffer);
  }
}

static void more_than_the_machine_has_is_refused_and_changes_nothing(void) {
  const pt_memory_stats before = totals();
  pt_buffer *buffer = NULL;
  CHECK_FAILS(try_allocate(subject, (int64_t)1 << 59, true, &buffer), PT_ERROR_OUT_OF_MEMORY,
              "memory");
  CHECK_EQUAL(totals().num_allocs, before.num_allocs);
  CHECK_EQUAL(totals().bytes_cached, before.bytes_cached);
}

static void run_suite(pt_allocator *allocator) {
  subject = allocator;
  pt_allocator_retain(allocator);
  printf("allocator '%s'\n", pt_allocator_name(allocator));
  CHECK_EQUAL(pt_allocator_device(allocator).kind, PT_DEVICE_CPU);
  RUN(buffers_are_aligned_and_apart_with_readable_spare_bytes);
  RUN(zeroed_memory_is_zero_even_when_reused);
  RUN(more_than_the_machine_has_is_refused_and_changes_nothing);
  pt_allocator_release(allocator);
  CHECK_EQUAL(live_count(), 0);
}

/* A user's allocator, which can be told to misbehave. */
typedef struct own {
  int blocks;
  int destroyed;
  int shift_bytes;
  int shortfall_bytes;
  bool gives_null;
} own;

static bool own_allocate(void *context, int64_t size_bytes, pt_block *out_block) {
  own *state = context;
  if (size_bytes > 100 * MIB) return false;
  char *start = malloc((size_t)size_bytes + 128);
  char *data = start + (0 - (uintptr_t)start) % 64 + state->shift_bytes;
  *out_block = (pt_block){state->gives_null ? NULL : data, size_bytes - state->shortfall_bytes,
                          (intptr_t)start};
  state->blocks++;
  return true;
}

static void own_deallocate(void *context, const pt_block *block) {
  ((own *)context)->blocks--;
  free((void *)block->tag);
}

static void own_destroy(void *context) {
  ((own *)context)->destroyed++;
}

static pt_allocator_spec own_spec(own *state) {
  return (pt_allocator_spec){.struct_size = sizeof(pt_allocator_spec),
                             .name = "mine",
                             .context = state,
                             .allocate = own_allocate,
                             .deallocate = own_deallocate,
                             .destroy = own_destroy};
}

static pt_allocator *created(pt_allocator_spec spec) {
  pt_allocator *allocator = NULL;
  CHECK_OK(pt_allocator_create(&spec, &allocator));
  return allocator;
}

static void an_allocator_lives_until_its_last_buffer_goes(void) {
  own state = {0};
  pt_allocator *allocator = created(own_spec(&state));
  pt_buffer *buffer = allocated(allocator, 10);
  pt_allocator_release(allocator);
  CHECK(state.destroyed == 0 && state.blocks == 1);
  pt_buffer_release(buffer);
  CHECK(state.destroyed == 1 && state.blocks == 0);
}

static void a_block_that_breaks_the_contract_is_given_back(void) {
  own faults[] = {{.shift_bytes = 4}, {.shortfall_bytes = 1}, {.gives_null = true}};
  for (int i = 0; i < 3; i++) {
    pt_allocator *allocator = created(own_spec(&faults[i]));
    pt_buffer *buffer = NULL;
    CHECK_FAILS(try_allocate(allocator, 10, false, &buffer), PT_ERROR_STATE, "allocator 'mine'");
    CHECK_EQUAL(faults[i].blocks, 0);
    pt_allocator_release(allocator);
  }
}

static void a_device_allocator_gives_handles_that_are_never_touched(void) {
  own state = {.shift_bytes = 1};
  pt_allocator_spec spec = own_spec(&state);
  spec.device = (pt_device){PT_DEVICE_OPENCL, 2};
  spec.name = NULL;
  spec.destroy = NULL;
  pt_allocator *allocator = created(spec);
  CHECK(!strcmp(pt_allocator_name(allocator), "custom"));
  pt_buffer *buffer = NULL;
  CHECK_FAILS(try_allocate(allocator, 10, true, &buffer), PT_ERROR_TARGET, "only host memory");
  buffer = allocated(allocator, 10);
  CHECK_EQUAL(pt_buffer_device(buffer).index, 2);
  CHECK_EQUAL(stats_of(&spec.device).bytes_in_use, 10);
  pt_buffer_release(buffer);
  pt_allocator_release(allocator);
}

static void a_bad_spec_is_refused_without_being_destroyed(void) {
  own state = {0};
  pt_allocator *allocator = NULL;
  pt_allocator_spec spec = own_spec(&state);
  CHECK_FAILS(pt_allocator_create(&spec, NULL), PT_ERROR_ARGUMENT, "out_allocator");
  CHECK_FAILS(pt_allocator_create(NULL, &allocator), PT_ERROR_ARGUMENT, "'spec'");
  spec.device.index = 1;
  CHECK_FAILS(pt_allocator_create(&spec, &allocator), PT_ERROR_TARGET, "index 1");
  spec.deallocate = NULL;
  CHECK_FAILS(pt_allocator_create(&spec, &allocator), PT_ERROR_ARGUMENT, "deallocate");
  spec.allocate = NULL;
  CHECK_FAILS(pt_allocator_create(&spec, &allocator), PT_ERROR_ARGUMENT, ".allocate");
  spec.struct_size = 0;
  CHECK_FAILS(pt_allocator_create(&spec, &allocator), PT_ERROR_ARGUMENT, "struct_size");
  CHECK_EQUAL(state.destroyed, 0);
}

int main(void) {
  static char budget[4 << 20];
  own state = {0};
  pt_allocator *mine = created(own_spec(&state));
  pt_allocator *arena = NULL;
  CHECK_OK(pt_arena_create(budget + 1, sizeof budget - 1, NULL, &arena));
  run_suite(pt_allocator_pool());
  run_suite(pt_allocator_system());
  run_suite(arena);
  run_suite(mine);
#ifdef __linux__
  run_suite(pt_allocator_shared());
#endif
  pt_allocator_release(arena);
  pt_allocator_release(mine);

  RUN(an_allocator_lives_until_its_last_buffer_goes);
  RUN(a_block_that_breaks_the_contract_is_given_back);
  RUN(a_device_allocator_gives_handles_that_are_never_touched);
  RUN(a_bad_spec_is_refused_without_being_destroyed);
}
