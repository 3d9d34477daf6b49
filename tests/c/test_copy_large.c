/* Copies that are large enough for threads, for tiles on the heap and for streaming stores. */
#include "base/platform.h"
#include "copy/cpu_count.h"
#include "copy_fixtures.h"

#ifndef _WIN32
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

enum { ROOM_BYTES = 16 << 20 };

static fenced sources;
static fenced results[2];

static pt_tensor *matrix(pt_dtype dtype, void *data, const int64_t *shape, const int64_t *strides) {
  const pt_tensor_spec spec = {sizeof spec, dtype, 2, shape, NULL, NULL};
  pt_tensor *tensor = NULL;
  CHECK_OK(pt_tensor_wrap(&spec, data, strides, false, NULL, &tensor));
  return tensor;
}

static void copy_and_release(pt_tensor *dst, pt_tensor *src) {
  CHECK_OK(pt_tensor_copy(dst, src, NULL));
  pt_tensor_release(dst);
  pt_tensor_release(src);
}

/* The source counts up from 0, and ends at a guard page, as does the result. */
static void check_transpose(fenced room, uint32_t rows, uint32_t columns) {
  const size_t size_bytes = (size_t)rows * columns * 4;
  uint32_t *src = (void *)fenced_place(sources, size_bytes, true);
  uint32_t *dst = (void *)fenced_place(room, size_bytes, true);
  const int64_t shape[] = {rows, columns};
  memset(dst, 0xFF, size_bytes);
  copy_and_release(matrix(PT_UINT32, dst, shape, NULL),
                   matrix(PT_UINT32, src, shape, (const int64_t[]){4, 4 * (int64_t)rows}));
  uint32_t differences = 0;
  for (uint32_t row = 0; row < rows; row++) {
    for (uint32_t column = 0; column < columns; column++)
      differences |= *dst++ ^ (src[0] + column * rows + row);
  }
  CHECK_EQUAL(differences, 0);
}

static void large_transposes_are_right_on_any_number_of_threads(void) {
  for (int32_t threads = 1; threads <= 5; threads += 4) {
    CHECK_OK(pt_copy_set_thread_count(threads));
    CHECK_EQUAL(pt_copy_thread_count(), threads);
    check_transpose(results[0], 1024, 515);
    check_transpose(results[0], 4099, 80);
    check_transpose(results[0], 1801, 1799);
  }
}

static void *transpose_often(void *room) {
  for (int i = 0; i < 3; i++) check_transpose(*(fenced *)room, 701, 803);
  return NULL;
}

static void several_callers_may_copy_at_once(void) {
  pt_thread other;
  CHECK(pt_thread_start(transpose_often, &results[1], &other));
  transpose_often(&results[0]);
  pt_thread_join(other);
}

static void a_destination_that_overlaps_itself_gets_the_same_bytes_every_way(void) {
  const int64_t shape[] = {700, 900};
  for (int way = 0; way < 2; way++) {
    CHECK_OK(pt_copy_set_thread_count(way ? 4 : 1));
    const pt_kernels *best = pt_kernels_active();
    pt_kernels_activate(way ? best : pt_kernels_available(0));
    copy_and_release(matrix(PT_FLOAT32, results[way].start, shape, (const int64_t[]){8, 4}),
                     matrix(PT_INT32, sources.start, shape, (const int64_t[]){4, 2800}));
    pt_kernels_activate(best);
  }
  CHECK(memcmp(results[0].start, results[1].start, 699 * 8 + 900 * 4) == 0);
}

#ifndef _WIN32
/* QEMU and ThreadSanitizer both abort if the child of a process with threads starts its own. */
static bool children_may_start_threads(void) {
#ifdef __has_feature
#if __has_feature(thread_sanitizer)
  return false;
#endif
#elif defined(__SANITIZE_THREAD__)
  return false;
#endif
  return !getenv("UNDER_QEMU");
}

static void a_forked_child_can_copy(void) {
  (void)fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    if (!children_may_start_threads()) CHECK_OK(pt_copy_set_thread_count(1));
    check_transpose(results[0], 701, 803);
    exit(0);
  }
  int status = -1;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK_EQUAL(status, 0);
}

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_tightest_quota_of_a_group_and_its_ancestors_counts(void) {
  char root[] = "/tmp/pytensor-groups-XXXXXX";
  CHECK(mkdtemp(root) && chdir(root) == 0);
  CHECK(mkdir("pod", 0700) == 0 && mkdir("pod/app", 0700) == 0 && mkdir("cpu", 0700) == 0);
  write_file("groups", "0::/pod/app\n");
  write_file("pod/app/cpu.max", "max 100000\n");
  CHECK(pt_cpu_quota("groups", root) == SIZE_MAX);
  write_file("pod/cpu.max", "350000 100000\n");
  CHECK_EQUAL(pt_cpu_quota("groups", root), 3);

  write_file("groups", "5:memory:/\n4:cpu:/not/mounted/here\n");
  write_file("cpu/cpu.cfs_period_us", "100000\n");
  write_file("cpu/cpu.cfs_quota_us", "-1\n");
  CHECK(pt_cpu_quota("groups", root) == SIZE_MAX);
  write_file("cpu/cpu.cfs_quota_us", "50000\n");
  CHECK_EQUAL(pt_cpu_quota("groups", root), 1);

  const char *made[] = {"cpu/cpu.cfs_quota_us",
                        "cpu/cpu.cfs_period_us",
                        "cpu",
                        "pod/app/cpu.max",
                        "pod/app",
                        "pod/cpu.max",
                        "pod",
                        "groups",
                        root};
  for (size_t i = 0; i < sizeof made / sizeof *made; i++) CHECK(remove(made[i]) == 0);
}
#endif

int main(void) {
  sources = fenced_map(ROOM_BYTES);
  results[0] = fenced_map(ROOM_BYTES);
  results[1] = fenced_map(ROOM_BYTES);
  for (uint32_t i = 0; i < ROOM_BYTES / 4; i++) ((uint32_t *)(void *)sources.start)[i] = i;
  RUN(large_transposes_are_right_on_any_number_of_threads);
  RUN(several_callers_may_copy_at_once);
  RUN(a_destination_that_overlaps_itself_gets_the_same_bytes_every_way);
#ifndef _WIN32
  RUN(a_forked_child_can_copy);
  RUN(the_tightest_quota_of_a_group_and_its_ancestors_counts);
#endif
  return 0;
}
