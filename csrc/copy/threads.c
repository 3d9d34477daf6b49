#include "copy/threads.h"

#include <fenv.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/fail.h"
#include "base/platform.h"
#include "copy/cpu_count.h"
#include "pytensor/copy.h"

enum { MAX_THREADS = 64, MAX_DEFAULT_THREADS = 8 };

/* It lives on the stack of the caller that offers it. */
typedef struct offer {
  void (*work)(void *context);
  void *context;
  fenv_t environment; /* helpers round as the caller does, so that the bits are the same */
  size_t vacancies;
  size_t working;
} offer;

static struct {
  pt_mutex lock;
  pt_condition offered;
  pt_condition finished;
  offer *current; /* one at a time: more would only compete for the same cores */
  bool closing;
  size_t count;
  pt_thread threads[MAX_THREADS];
} pool = {.lock = PT_MUTEX_INIT, .offered = PT_CONDITION_INIT, .finished = PT_CONDITION_INIT};

static pt_once fork_handled = PT_ONCE_INIT;
static atomic_int chosen_count;  /* 0 for the default */
static atomic_int default_count; /* 0 until it is known */

static void *run_helper(void *unused) {
  pt_mutex_lock(&pool.lock);
  while (!pool.closing) {
    offer *taken = pool.current;
    if (!taken || !taken->vacancies) {
      pt_condition_wait(&pool.offered, &pool.lock);
      continue;
    }
    taken->vacancies--;
    taken->working++;
    pt_mutex_unlock(&pool.lock);
    (void)fesetenv(&taken->environment);
    taken->work(taken->context);
    pt_mutex_lock(&pool.lock);
    taken->vacancies = 0;
    if (--taken->working == 0) pt_condition_wake_all(&pool.finished);
  }
  pt_mutex_unlock(&pool.lock);
  return unused;
}

/* The child has none of the threads, and may be given other CPUs. */
static void forget_threads(void) {
  pt_mutex_init(&pool.lock);
  pt_condition_init(&pool.offered);
  pt_condition_init(&pool.finished);
  pool.current = NULL;
  pool.count = 0;
  atomic_store(&default_count, 0);
}

static void handle_fork(void) {
  pt_on_fork(NULL, NULL, forget_threads);
}

/* No thread may be left asleep in code that is being unloaded. */
PT_AT_UNLOAD static void stop_threads(void) {
  pt_mutex_lock(&pool.lock);
  pool.closing = true;
  const size_t count = pool.count;
  pt_condition_wake_all(&pool.offered);
  pt_mutex_unlock(&pool.lock);
  for (size_t i = 0; i < count; i++) pt_thread_join(pool.threads[i]);
}

void pt_threads_share(void (*work)(void *context), void *context, size_t thread_count) {
  offer mine = {.work = work, .context = context, .vacancies = thread_count - 1};
  (void)fegetenv(&mine.environment);
  pt_call_once(&fork_handled, handle_fork);

  pt_mutex_lock(&pool.lock);
  const bool shared = !pool.current && !pool.closing;
  if (shared) {
    while (pool.count < mine.vacancies &&
           pt_thread_start(run_helper, NULL, &pool.threads[pool.count]))
      pool.count++;
    pool.current = &mine;
  }
  pt_mutex_unlock(&pool.lock);
  if (shared) pt_condition_wake_all(&pool.offered);

  work(context);
  if (!shared) return;

  pt_mutex_lock(&pool.lock);
  mine.vacancies = 0;
  while (mine.working) pt_condition_wait(&pool.finished, &pool.lock);
  pool.current = NULL;
  pt_mutex_unlock(&pool.lock);
}

static int find_default_count(void) {
  const char *text = getenv("PYTENSOR_NUM_THREADS");
  char *end = NULL;
  const long asked = text ? strtol(text, &end, 10) : 0;
  if (asked > 0 && !*end) return asked < MAX_THREADS ? (int)asked : MAX_THREADS;
  /* A few cores fill the memory bus, and the rest are better left to the runtime. */
  const size_t usable = pt_usable_cpu_count();
  return usable < MAX_DEFAULT_THREADS ? (int)usable : MAX_DEFAULT_THREADS;
}

int32_t pt_copy_thread_count(void) {
  int count = atomic_load(&chosen_count);
  if (!count) count = atomic_load(&default_count);
  if (!count) {
    pt_call_once(&fork_handled, handle_fork);
    count = find_default_count();
    atomic_store(&default_count, count);
  }
  return count;
}

pt_status pt_copy_set_thread_count(int32_t count) {
  if (count < 0)
    return PT_FAIL(PT_ERROR_ARGUMENT,
                   "the number of threads is %d: it must be 1 or more, or 0 for the default",
                   (int)count);
  atomic_store(&default_count, 0);
  atomic_store(&chosen_count, count < MAX_THREADS ? count : MAX_THREADS);
  return PT_OK;
}
