#include "core/platform.h"

#include <signal.h>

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

void pt_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)pthread_atfork(before, in_parent, in_child);
}
