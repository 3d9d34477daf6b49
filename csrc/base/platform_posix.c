#include "base/platform.h"

#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

void pt_mutex_init(pt_mutex *mutex) {
  (void)pthread_mutex_init(mutex, NULL);
}

void pt_mutex_lock(pt_mutex *mutex) {
  (void)pthread_mutex_lock(mutex);
}

void pt_mutex_unlock(pt_mutex *mutex) {
  (void)pthread_mutex_unlock(mutex);
}

void pt_condition_init(pt_condition *condition) {
  (void)pthread_cond_init(condition, NULL);
}

void pt_condition_wait(pt_condition *condition, pt_mutex *mutex) {
  (void)pthread_cond_wait(condition, mutex);
}

void pt_condition_wait_for(pt_condition *condition, pt_mutex *mutex, int64_t timeout_ns) {
  struct timespec until = {0};
  (void)clock_gettime(CLOCK_REALTIME, &until);
  const int64_t nanoseconds = until.tv_nsec + timeout_ns;
  until.tv_sec += (time_t)(nanoseconds / 1000000000);
  until.tv_nsec = (long)(nanoseconds % 1000000000);
  (void)pthread_cond_timedwait(condition, mutex, &until);
}

void pt_condition_wake_all(pt_condition *condition) {
  (void)pthread_cond_broadcast(condition);
}

void pt_call_once(pt_once *once, void (*function)(void)) {
  (void)pthread_once(once, function);
}

bool pt_thread_start(void *(*function)(void *), void *argument, pt_thread *out_thread) {
  sigset_t all;
  sigset_t before;
  (void)sigfillset(&all);
  (void)pthread_sigmask(SIG_SETMASK, &all, &before);
  const bool started = pthread_create(out_thread, NULL, function, argument) == 0;
  (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
  return started;
}

void pt_thread_join(pt_thread thread) {
  (void)pthread_join(thread, NULL);
}

void pt_sleep_briefly(void) {
  (void)nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
}

int64_t pt_monotonic_ns(void) {
  struct timespec now = {0};
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void pt_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)pthread_atfork(before, in_parent, in_child);
}

size_t pt_system_cpu_count(void) {
  const long count = sysconf(_SC_NPROCESSORS_ONLN);
  return count > 0 ? (size_t)count : 1;
}

size_t pt_system_allowed_cpu_count(void) {
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return (size_t)CPU_COUNT(&allowed);
#endif
  return pt_system_cpu_count();
}

int64_t pt_system_page_bytes(void) {
  return sysconf(_SC_PAGESIZE);
}

int64_t pt_system_memory_bytes(void) {
  const int64_t pages = sysconf(_SC_PHYS_PAGES);
  return pages > 0 ? pages * pt_system_page_bytes() : INT64_MAX;
}

void pt_system_trim_heap(void) {
#ifdef __GLIBC__
  (void)malloc_trim(0);
#endif
}
