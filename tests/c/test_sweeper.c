#include "base/platform.h"
#include "memory/sweeper.h"
#include "memory_support.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

static void a_large_cache_goes_back_while_nothing_is_allocated(void) {
  pt_buffer_release(allocated(NULL, 40 * MIB));
  const int64_t deadline_ns = pt_monotonic_ns() + INT64_C(60000000000);
  while (totals().bytes_cached > 0 && pt_monotonic_ns() < deadline_ns) pt_sleep_briefly();
  CHECK_EQUAL(totals().bytes_cached, 0);
}

#ifndef _WIN32
static void a_forked_child_starts_a_sweeper_of_its_own(void) {
  pt_buffer_release(allocated(NULL, 40 * MIB));
  (void)fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    a_large_cache_goes_back_while_nothing_is_allocated();
    exit(0);
  }
  int status = -1;
  CHECK_EQUAL(waitpid(child, &status, 0), child);
  CHECK_EQUAL(status, 0);
}
#endif

int main(void) {
  pt_sweeper_period_ns = 5000000;
  /* Its thread ends with the cache, and another starts with the next. */
  for (int round = 0; round < 3; round++) RUN(a_large_cache_goes_back_while_nothing_is_allocated);
#ifndef _WIN32
  /* Neither lets the child of a process with threads start one. */
  if (!HAS_TSAN && !getenv("UNDER_QEMU")) RUN(a_forked_child_starts_a_sweeper_of_its_own);
#endif
}
