#include "memory/machine.h"
#include "memory_support.h"

#ifdef __linux__
#include <sys/stat.h>
#include <unistd.h>

static int64_t figure_in(const char *text, const char *label, int64_t unit) {
  char path[] = "/tmp/pytensor-XXXXXX";
  const int file = mkstemp(path);
  CHECK_EQUAL(write(file, text, strlen(text)), strlen(text));
  CHECK_EQUAL(close(file), 0);
  const int64_t figure = pt_machine_read_figure(path, label, unit);
  CHECK_EQUAL(unlink(path), 0);
  return figure;
}

static void the_kernels_figures_are_read(void) {
  CHECK_EQUAL(figure_in("536870912\n", "", 1), 512 * MIB);
  CHECK_EQUAL(figure_in("MemFree: 1 kB\nSwapTotal:      2048 kB\n", "SwapTotal:", 1024), 2 * MIB);
  CHECK_EQUAL(figure_in("SwapTotal: 0 kB\n", "SwapTotal:", 1024), 0);
}

static void a_figure_that_is_missing_is_no_limit(void) {
  CHECK_EQUAL(figure_in("max\n", "", 1), INT64_MAX);
  CHECK_EQUAL(figure_in("", "", 1), INT64_MAX);
  CHECK_EQUAL(figure_in("MemFree: 1 kB\n", "SwapTotal:", 1024), INT64_MAX);
  CHECK_EQUAL(figure_in("9223372036854771712\n", "", 1024), INT64_MAX);
  CHECK_EQUAL(pt_machine_read_figure("/no/such/file", "", 1), INT64_MAX);
}

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void the_tightest_limit_of_a_group_and_its_ancestors_counts(void) {
  char root[] = "/tmp/pytensor-groups-XXXXXX";
  CHECK(mkdtemp(root) && chdir(root) == 0);
  CHECK(mkdir("pod", 0700) == 0 && mkdir("pod/app", 0700) == 0 && mkdir("memory", 0700) == 0);
  CHECK_EQUAL(pt_machine_cgroup_limit_bytes("groups", root), INT64_MAX);
  write_file("groups", "0::/pod/app\n");
  write_file("pod/app/memory.max", "max\n");
  CHECK_EQUAL(pt_machine_cgroup_limit_bytes("groups", root), INT64_MAX);
  write_file("pod/memory.max", "6442450944\n");
  CHECK_EQUAL(pt_machine_cgroup_limit_bytes("groups", root), 6144 * MIB);

  write_file("groups", "damaged\n5:cpu:/pod\n4:memory:/not/mounted/here\n");
  write_file("memory/memory.limit_in_bytes", "1048576\n");
  CHECK_EQUAL(pt_machine_cgroup_limit_bytes("groups", root), MIB);

  const char *made[] = {"memory/memory.limit_in_bytes",
                        "memory",
                        "pod/app/memory.max",
                        "pod/app",
                        "pod/memory.max",
                        "pod",
                        "groups",
                        root};
  for (size_t i = 0; i < sizeof made / sizeof *made; i++) CHECK_EQUAL(remove(made[i]), 0);
}

static void a_block_past_memory_and_swap_is_refused_without_asking_the_system(void) {
  const int64_t ceiling = pt_machine_ceiling_bytes();
  CHECK(pt_machine_available_bytes() <= ceiling && pt_machine_memory_bytes() <= ceiling);
  pt_buffer *buffer = NULL;
  CHECK_FAILS(try_allocate(NULL, ceiling, true, &buffer), PT_ERROR_OUT_OF_MEMORY,
              "more than this machine");
}
#endif

int main(void) {
#ifdef __linux__
  RUN(the_kernels_figures_are_read);
  RUN(a_figure_that_is_missing_is_no_limit);
  RUN(the_tightest_limit_of_a_group_and_its_ancestors_counts);
  RUN(a_block_past_memory_and_swap_is_refused_without_asking_the_system);
#endif
}
