/* Fails each request to the system in turn, once and then for good, through every public function
 * that returns a status. The checkers that run this see to it that no failure leaks. */
#include <stdatomic.h>
#include <unistd.h>

#include "memory/heap.h"
#include "memory_support.h"

static atomic_int requests;
static int first_refused;
static bool refusal_lasts;

static bool refuse(void) {
  const int request = requests++;
  return request == first_refused || (refusal_lasts && request > first_refused);
}

static const int64_t shape[] = {3, 4, 5};
static const int64_t origin[] = {0, 0, 0};
static const double scales[] = {0.5, 1, 2};
static const int64_t zero_points[] = {0, 1, 2};
static const pt_quantization per_channel = {0, 3, scales, zero_points};
static const pt_tensor_spec quantized = {sizeof quantized, PT_INT8, 3, shape, "CHW", &per_channel};
static const pt_tensor_spec real = {sizeof real, PT_FLOAT32, 3, shape, "CHW", NULL};

/* What the calls work on, and must leave as it was if they fail. */
static pt_tensor *source;
static pt_tensor *target;
static pt_tensor *overlapping;
static pt_allocator *arena;
static int descriptor = -1;
static int release_calls;
static _Alignas(64) char lent[4096];
static const pt_wrap_options lending = {sizeof lending, count_call, &release_calls, .name = "lent"};

/* What they hand out. */
static struct {
  pt_tensor *tensor;
  pt_buffer *buffer;
  pt_allocator *allocator;
  pt_account *account;
  pt_census *census;
  pt_recorder *recorder;
  pt_report *report;
  pt_recipe *recipe;
  pt_dlpack *managed;
  pt_dlpack_legacy *legacy;
} out;

static void release_outputs(void) {
  pt_tensor_release(out.tensor);
  pt_buffer_release(out.buffer);
  pt_allocator_release(out.allocator);
  pt_account_release(out.account);
  pt_census_destroy(out.census);
  pt_recorder_destroy(out.recorder);
  pt_report_destroy(out.report);
  pt_recipe_release(out.recipe);
  if (out.managed) out.managed->deleter(out.managed);
  if (out.legacy) out.legacy->deleter(out.legacy);
  memset(&out, 0, sizeof out);
}

typedef struct state {
  int64_t counts[10];
  char elements[3 * 4 * 5 * sizeof(float)];
} state;

static state observe(void) {
  pt_heap_inject_faults(NULL);
  const pt_memory_stats stats = totals();
  pt_arena_stats room = {.struct_size = sizeof room};
  CHECK_OK(pt_arena_get_stats(arena, &room));
  const int lowest_free_descriptor = dup(STDERR_FILENO);
  (void)close(lowest_free_descriptor);
  state now = {.counts = {stats.num_allocs, stats.bytes_in_use, stats.peak_bytes_in_use,
                          stats.bytes_borrowed, live_count(), room.free_bytes, release_calls,
                          lowest_free_descriptor,
                          described(pt_tensor_buffer(source)).reference_count,
                          described(pt_tensor_buffer(target)).reference_count}};
  memcpy(now.elements, pt_tensor_data(target), sizeof now.elements);
  return now;
}

static state before;
static int failures;

static void arm(void) {
  pt_memory_trim();
  pt_memory_reset_peak();
  before = observe();
  requests = 0;
  pt_heap_inject_faults(refuse);
}

/* True while there is another request to refuse. A call may get over a refusal and succeed. */
static bool judge(pt_status status, const char *call) {
  const state after = observe();
  const bool was_refused = requests > first_refused;
  if (status != PT_OK) {
    printf("%s, request %d: %s\n", call, first_refused, pt_error_message());
    (void)fflush(stdout);
    CHECK(was_refused);
    CHECK_FAILS(status, PT_ERROR_OUT_OF_MEMORY, "memory");
    CHECK(is_filled_with(&out, sizeof out, 0));
    CHECK(!memcmp(&before, &after, sizeof before));
    failures++;
  }
  release_outputs();
  return was_refused;
}

#define FAIL_IN_TURN(call)                                                                         \
  do {                                                                                             \
    for (first_refused = 0; arm(), judge((call), #call);) first_refused++;                         \
  } while (0)

static bool never_allocate(void *context, int64_t size_bytes, pt_block *out_block) {
  return context && size_bytes && out_block;
}

static void never_deallocate(void *context, const pt_block *block) {
  CHECK(context && block);
}

static void allocators_and_buffers_survive(void) {
  const pt_allocator_spec spec = {sizeof spec, .allocate = never_allocate,
                                  .deallocate = never_deallocate};
  const pt_arena_options giving = {sizeof giving, count_call, &release_calls, .name = "small"};
  FAIL_IN_TURN(pt_allocator_create(&spec, &out.allocator));
  FAIL_IN_TURN(pt_arena_create(lent, sizeof lent, &giving, &out.allocator));
  FAIL_IN_TURN(pt_buffer_allocate(100, NULL, &out.buffer));
  FAIL_IN_TURN(try_allocate(NULL, 3 * MIB, true, &out.buffer));
  FAIL_IN_TURN(try_allocate(pt_allocator_system(), 100, true, &out.buffer));
  FAIL_IN_TURN(try_allocate(arena, 100, false, &out.buffer));
  FAIL_IN_TURN(pt_buffer_wrap(lent, sizeof lent, &lending, &out.buffer));
  FAIL_IN_TURN(pt_account_create(100, &out.account));
  FAIL_IN_TURN(pt_census_take(0, &out.census));
  FAIL_IN_TURN(pt_recorder_create(4096, &out.recorder));
  FAIL_IN_TURN(pt_report_create(0, &out.report));
  FAIL_IN_TURN(pt_memory_check_leaks(pt_memory_mark()));
  FAIL_IN_TURN(try_allocate(pt_allocator_paged(), 3 * MIB, false, &out.buffer));
  pt_buffer *paged = allocated(pt_allocator_paged(), MIB);
  memset(pt_buffer_data(paged), 1, MIB / 2);
  const pt_page_edit sharing = {PT_PAGES_SHARE, MIB / 2, paged, MIB / 2, paged, 0};
  FAIL_IN_TURN(pt_paged_edit(1, &sharing));
  pt_buffer_release(paged);
  if (descriptor < 0) return;
  FAIL_IN_TURN(try_allocate(pt_allocator_shared(), 3 * MIB, false, &out.buffer));
  FAIL_IN_TURN(pt_shared_map(descriptor, NULL, &out.buffer));
}

static void making_tensors_survives(void) {
  const pt_tensor_options padded = {sizeof padded, .padding = (int64_t[]){0, 0, 1, 1, 2, 2},
                                    .zeroed = true};
  const pt_tensor_spec nothing = {sizeof nothing, PT_INT8, 1, origin, NULL, NULL};
  FAIL_IN_TURN(pt_tensor_allocate(&real, NULL, &out.tensor));
  FAIL_IN_TURN(pt_tensor_allocate(&quantized, &padded, &out.tensor));
  FAIL_IN_TURN(pt_tensor_create(&quantized, pt_tensor_buffer(target), 0, NULL, false, &out.tensor));
  FAIL_IN_TURN(pt_tensor_wrap(&quantized, lent, NULL, false, &lending, &out.tensor));
  FAIL_IN_TURN(pt_tensor_wrap(&nothing, NULL, NULL, false, &lending, &out.tensor));
}

static void views_survive(void) {
  const pt_index reversed = {PT_INDEX_SLICE, INT64_MAX, INT64_MIN, -1};
  const pt_index second = {.kind = PT_INDEX_AT, .start = 1};
  FAIL_IN_TURN(pt_tensor_index(source, 1, &reversed, &out.tensor));
  FAIL_IN_TURN(pt_tensor_index(source, 1, &second, &out.tensor));
  FAIL_IN_TURN(pt_tensor_window(source, (int64_t[]){2, 2, 2}, origin, &out.tensor));
  FAIL_IN_TURN(pt_tensor_reshape(source, 2, (int64_t[]){3, -1}, &out.tensor));
  FAIL_IN_TURN(pt_tensor_transpose(source, NULL, &out.tensor));
  FAIL_IN_TURN(pt_tensor_transpose_to(source, "NHWC", &out.tensor));
  FAIL_IN_TURN(pt_tensor_reinterpret(target, PT_UINT8, &out.tensor));
  FAIL_IN_TURN(pt_tensor_relabel(source, "CWH", &per_channel, &out.tensor));
  FAIL_IN_TURN(pt_tensor_as_read_only(source, &out.tensor));
  FAIL_IN_TURN(pt_tensor_padded(source, &out.tensor));
}

static void count_deletion(pt_dlpack *managed) {
  count_call(managed->manager_ctx);
}

static void count_legacy_deletion(pt_dlpack_legacy *managed) {
  count_call(managed->manager_ctx);
}

static void dlpack_survives(void) {
  const pt_dlpack_tensor bytes = {lent, PT_DEVICE_CPU, 0, 3, 1, 8, 1, (int64_t *)shape, NULL, 0};
  pt_dlpack foreign = {PT_DLPACK_MAJOR, 0, &release_calls, count_deletion, 0, bytes};
  pt_dlpack_legacy legacy = {bytes, &release_calls, count_legacy_deletion};
  FAIL_IN_TURN(pt_dlpack_export(source, &out.managed));
  FAIL_IN_TURN(pt_dlpack_export_legacy(source, &out.legacy));
  FAIL_IN_TURN(pt_dlpack_import(&foreign, NULL, &out.tensor));
  FAIL_IN_TURN(pt_dlpack_import_legacy(&legacy, NULL, &out.tensor));

  /* With a release of our own, one export serves every round. */
  pt_dlpack_legacy *own = NULL;
  CHECK_OK(pt_dlpack_export_legacy(source, &own));
  FAIL_IN_TURN(pt_dlpack_import_legacy(own, &lending, &out.tensor));
  own->deleter(own);
}

static void copies_survive(void) {
  const pt_copy_options normalise = {sizeof normalise, "CHW", scales, scales, scales, 3, 1, 3};
  int32_t channel_axis = 0;
  FAIL_IN_TURN(pt_tensor_fill(target, PT_FLOAT64, &scales[2]));
  FAIL_IN_TURN(pt_tensor_fill(source, PT_FLOAT64, &scales[2]));
  FAIL_IN_TURN(pt_tensor_copy(target, source, &normalise));
  FAIL_IN_TURN(pt_tensor_copy(target, overlapping, &normalise));
  FAIL_IN_TURN(pt_tensor_copy(source, target, NULL));
  FAIL_IN_TURN(pt_copy_resolve(target, source, &normalise, &channel_axis, &out.tensor));
  FAIL_IN_TURN(pt_copy_set_thread_count(2));
}

static void recipes_survive(void) {
  const pt_recipe_spec spec = {sizeof spec, .scale = scales, .scale_count = 3};
  pt_tensor *bytes = NULL; /* they overlap the target, so they are copied first */
  pt_tensor *batch = NULL;
  CHECK_OK(pt_tensor_reinterpret(target, PT_UINT8, &bytes));
  CHECK_OK(pt_tensor_transpose_to(target, "NCHW", &batch));
  pt_tensor *plane = NULL;
  const pt_tensor_spec floats = {sizeof floats, .dtype = PT_FLOAT32, .rank = 2,
                                 .shape = (int64_t[]){2, 3}};
  CHECK_OK(pt_tensor_allocate(
      &floats, &(pt_tensor_options){sizeof(pt_tensor_options), .zeroed = true}, &plane));
  const pt_frame frame = {sizeof frame, .planes = {bytes}};
  const pt_frame *frames[] = {&frame};
  const pt_region slanted = {PT_REGION_QUADRILATERAL, {0, 0, 9, 1, 9, 4, 1, 3}};
  int64_t size[2];
  FAIL_IN_TURN(pt_recipe_create(&spec, &out.recipe));
  FAIL_IN_TURN(pt_frame_calc_size(&frame, size, size + 1));
  pt_recipe *recipe = NULL;
  CHECK_OK(pt_recipe_create(&spec, &recipe));
  FAIL_IN_TURN(pt_recipe_calc_size(recipe, &frame, NULL, size, size + 1));
  pt_placement place;
  FAIL_IN_TURN(pt_recipe_calc_placement(recipe, &frame, NULL, 4, 4, &place));
  FAIL_IN_TURN(pt_placement_map_to_source(&place, 4, 4, plane, false, plane));
  FAIL_IN_TURN(pt_recipe_check_destination(recipe, target, false));
  FAIL_IN_TURN(pt_recipe_write(recipe, target, &frame, NULL, NULL));
  FAIL_IN_TURN(pt_recipe_write_batch(recipe, batch, frames, &slanted, 1, NULL));
  pt_recipe_release(recipe);
  pt_tensor_release(plane);
  pt_tensor_release(batch);
  pt_tensor_release(bytes);
}

static void questions_need_no_memory(void) {
  const int failures_before = failures;
  int64_t answer[3];
  pt_memory_stats stats = {.struct_size = sizeof stats};
  pt_arena_stats room = {.struct_size = sizeof room};
  pt_allocation_description description = {.struct_size = sizeof description};
  FAIL_IN_TURN(pt_shape_calc_size(PT_INT8, 3, shape, answer));
  FAIL_IN_TURN(pt_shape_calc_strides(PT_INT8, 3, shape, NULL, answer));
  FAIL_IN_TURN(pt_shape_calc_offset(3, shape, shape, origin, answer));
  FAIL_IN_TURN(pt_shape_calc_extent(PT_INT8, 3, shape, shape, answer, answer + 1));
  FAIL_IN_TURN(pt_shape_check_window(3, shape, shape, origin));
  FAIL_IN_TURN(pt_tensor_calc_offset(source, origin, answer));
  FAIL_IN_TURN(pt_buffer_describe(pt_tensor_buffer(source), &description));
  FAIL_IN_TURN(pt_memory_get_stats(NULL, &stats));
  FAIL_IN_TURN(pt_arena_get_stats(arena, &room));
  pt_account *account = NULL;
  CHECK_OK(pt_account_create(-1, &account));
  FAIL_IN_TURN(pt_account_get_stats(account, &stats));
  pt_account_release(account);
  CHECK_EQUAL(failures, failures_before);
}

int main(void) {
  static char budget[4096];
  const pt_tensor_options zeroed = {sizeof zeroed, .zeroed = true};
  const pt_index reversed = {PT_INDEX_SLICE, INT64_MAX, INT64_MIN, -1};
  CHECK_OK(pt_arena_create(budget, sizeof budget, NULL, &arena));
  CHECK_OK(pt_tensor_allocate(&quantized, &zeroed, &source));
  CHECK_OK(pt_tensor_allocate(&real, &zeroed, &target));
  CHECK_OK(pt_tensor_index(target, 1, &reversed, &overlapping));
#ifdef __linux__
  pt_buffer *shared = allocated(pt_allocator_shared(), 100);
  descriptor = dup(pt_shared_descriptor(shared));
  pt_buffer_release(shared);
#endif

  for (int lasts = 0; lasts < 2; lasts++) {
    refusal_lasts = lasts;
    failures = 0;
    RUN(allocators_and_buffers_survive);
    RUN(making_tensors_survives);
    RUN(views_survive);
    RUN(dlpack_survives);
    RUN(copies_survive);
    RUN(recipes_survive);
    RUN(questions_need_no_memory);
    CHECK(failures >= 40);
  }

  /* Nor does letting go need any. */
  first_refused = 0;
  pt_heap_inject_faults(refuse);
  pt_tensor_release(overlapping);
  pt_tensor_release(target);
  pt_tensor_release(source);
  pt_allocator_release(arena);
  CHECK_EQUAL(totals().bytes_in_use + totals().bytes_borrowed, 0);
}
