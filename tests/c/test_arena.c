#include "memory_support.h"

static _Alignas(64) char budget[64 << 10];

static pt_allocator *arena_of(int64_t size_bytes) {
  pt_allocator *arena = NULL;
  CHECK_OK(pt_arena_create(budget, size_bytes, NULL, &arena));
  return arena;
}

static pt_arena_stats room_in(const pt_allocator *arena) {
  pt_arena_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(pt_arena_get_stats(arena, &stats));
  return stats;
}

static void freed_neighbours_join(void) {
  pt_allocator *arena = arena_of(4096);
  pt_buffer *quarters[4];
  for (int i = 0; i < 4; i++) {
    quarters[i] = allocated(arena, 1024 - PT_SPARE_BYTES);
    CHECK(pt_buffer_data(quarters[i]) == budget + 1024 * i);
  }
  pt_buffer *half = NULL;
  CHECK_FAILS(try_allocate(arena, 1, false, &half), PT_ERROR_OUT_OF_MEMORY, "0 are free");
  pt_buffer_release(quarters[0]);
  pt_buffer_release(quarters[2]);
  CHECK_FAILS(try_allocate(arena, 1500, false, &half), PT_ERROR_OUT_OF_MEMORY,
              "2048 are free, at most 1024 in one piece");
  pt_buffer_release(quarters[1]);
  CHECK_EQUAL(room_in(arena).largest_free_bytes, 3072);
  half = allocated(arena, 1500);
  CHECK(pt_buffer_data(half) == budget);
  pt_buffer_release(half);
  pt_buffer_release(quarters[3]);
  CHECK_EQUAL(room_in(arena).largest_free_bytes, 4096);
  pt_allocator_release(arena);
}

static void a_request_fails_only_if_no_piece_holds_it(void) {
  pt_allocator *arena = arena_of(sizeof budget);
  pt_buffer *slots[64] = {0};
  uint64_t seed = 1;
  for (int step = 0; step < 20000; step++) {
    const int slot = (int)random_below(&seed, 64);
    if (slots[slot]) {
      CHECK(is_filled_with(pt_buffer_data(slots[slot]), pt_buffer_size_bytes(slots[slot]), slot));
      pt_buffer_release(slots[slot]);
    }
    const int64_t size = random_below(&seed, 3000);
    const bool fits = size + PT_SPARE_BYTES <= room_in(arena).largest_free_bytes;
    CHECK_EQUAL(try_allocate(arena, size, false, &slots[slot]) == PT_OK, fits);
    if (fits) memset(pt_buffer_data(slots[slot]), slot, (size_t)size);
  }
  for (int slot = 0; slot < 64; slot++) pt_buffer_release(slots[slot]);
  CHECK_EQUAL(room_in(arena).largest_free_bytes, sizeof budget);
  pt_allocator_release(arena);
}

static void the_memory_goes_back_after_the_last_buffer(void) {
  int calls = 0;
  const pt_arena_options options = {sizeof options, .release = count_call,
                                    .release_context = &calls, .name = "sram"};
  pt_allocator *arena = NULL;
  CHECK_OK(pt_arena_create(budget + 1, 1000, &options, &arena));
  CHECK_EQUAL(room_in(arena).capacity_bytes, 896);
  pt_buffer *buffer = allocated(arena, 10);
  CHECK(pt_buffer_data(buffer) == budget + 64);
  pt_allocator_release(arena);
  CHECK(calls == 0 && !strcmp(described(buffer).allocator_name, "sram"));
  pt_buffer_release(buffer);
  CHECK_EQUAL(calls, 1);
  memset(budget, 0, sizeof budget);
}

static void device_memory_is_never_touched(void) {
  const pt_arena_options options = {sizeof options, .device = {PT_DEVICE_CUDA, 0}};
  pt_allocator *arena = NULL;
  CHECK_OK(pt_arena_create((void *)4096, MIB, &options, &arena));
  pt_buffer *buffer = allocated(arena, 10);
  CHECK(pt_buffer_data(buffer) == (void *)4096 && pt_buffer_device(buffer).kind == PT_DEVICE_CUDA);
  pt_buffer_release(buffer);
  pt_allocator_release(arena);
}

static void bad_arguments_are_refused(void) {
  pt_allocator *arena = NULL;
  pt_arena_options options = {0};
  CHECK_FAILS(pt_arena_create(budget, 4096, NULL, NULL), PT_ERROR_ARGUMENT, "out_arena");
  CHECK_FAILS(pt_arena_create(NULL, 4096, NULL, &arena), PT_ERROR_ARGUMENT, "'data'");
  CHECK_FAILS(pt_arena_create(budget, 127, NULL, &arena), PT_ERROR_CAPACITY, "at least 128");
  CHECK_FAILS(pt_arena_create(budget, INT64_MAX, NULL, &arena), PT_ERROR_CAPACITY, "no machine");
  CHECK_FAILS(pt_arena_create((void *)(UINTPTR_MAX - 63), 4096, NULL, &arena), PT_ERROR_CAPACITY,
              "no machine");
  CHECK_FAILS(pt_arena_create(budget, 4096, &options, &arena), PT_ERROR_ARGUMENT, "struct_size");
  options = (pt_arena_options){sizeof options, .device = {PT_DEVICE_OPENCL, 0}};
  CHECK_FAILS(pt_arena_create(budget, 4096, &options, &arena), PT_ERROR_TARGET, "OpenCL");
  options.device.index = -1;
  CHECK_FAILS(pt_arena_create(budget, 4096, &options, &arena), PT_ERROR_TARGET, "index -1");

  pt_arena_stats stats = {.struct_size = sizeof stats};
  CHECK_FAILS(pt_arena_get_stats(NULL, &stats), PT_ERROR_ARGUMENT, "'arena'");
  CHECK_FAILS(pt_arena_get_stats(pt_allocator_pool(), NULL), PT_ERROR_ARGUMENT, "out_stats");
  CHECK_FAILS(pt_arena_get_stats(pt_allocator_pool(), &stats), PT_ERROR_ARGUMENT, "not an arena");
}

int main(void) {
  RUN(freed_neighbours_join);
  RUN(a_request_fails_only_if_no_piece_holds_it);
  RUN(the_memory_goes_back_after_the_last_buffer);
  RUN(device_memory_is_never_touched);
  RUN(bad_arguments_are_refused);
}
