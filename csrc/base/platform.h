/* What the library needs from the operating system, under one set of names. */
#ifndef PYTENSOR_BASE_PLATFORM_H
#define PYTENSOR_BASE_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _MSC_VER
#define PT_THREAD_LOCAL __declspec(thread)
#else
#define PT_THREAD_LOCAL _Thread_local
#endif

#ifdef _WIN32
/* SRWLOCK, CONDITION_VARIABLE, INIT_ONCE and HANDLE, without the macros of windows.h. */
typedef void *pt_mutex;
typedef void *pt_condition;
typedef void *pt_once;
typedef void *pt_thread;
#define PT_MUTEX_INIT NULL
#define PT_CONDITION_INIT NULL
#define PT_ONCE_INIT NULL
#else
#include <pthread.h>
typedef pthread_mutex_t pt_mutex;
typedef pthread_cond_t pt_condition;
typedef pthread_once_t pt_once;
typedef pthread_t pt_thread;
#define PT_MUTEX_INIT PTHREAD_MUTEX_INITIALIZER
#define PT_CONDITION_INIT PTHREAD_COND_INITIALIZER
#define PT_ONCE_INIT PTHREAD_ONCE_INIT
#endif

/* Also revives a lock or condition in the child of a fork. */
void pt_mutex_init(pt_mutex *mutex);
void pt_mutex_lock(pt_mutex *mutex);
void pt_mutex_unlock(pt_mutex *mutex);

void pt_condition_init(pt_condition *condition);
void pt_condition_wait(pt_condition *condition, pt_mutex *mutex);
/* The same, for at most about this long. */
void pt_condition_wait_for(pt_condition *condition, pt_mutex *mutex, int64_t timeout_ns);
void pt_condition_wake_all(pt_condition *condition);

void pt_call_once(pt_once *once, void (*function)(void));

/* The thread starts with every signal blocked, since signals are the host program's. */
bool pt_thread_start(void *(*function)(void *), void *argument, pt_thread *out_thread);
void pt_thread_join(pt_thread thread);

/* Gives up the CPU for the shortest time that the system can, to any thread of any priority. */
void pt_sleep_briefly(void);

/* A clock that never goes back. */
int64_t pt_monotonic_ns(void);

/* As pthread_atfork; nothing where there is no fork. */
void pt_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

#endif
