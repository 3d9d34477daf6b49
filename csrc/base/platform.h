/* All that differs between systems and compilers, under one set of names. No other file tests for a
 * system: it asks for an ability that is named here, or the build picks it by its suffix. */
#ifndef PYTENSOR_BASE_PLATFORM_H
#define PYTENSOR_BASE_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Attributes, builtins and vector types. clang-cl has them, though it passes itself off as MSVC. */
#if defined(__GNUC__) || defined(__clang__)
#define PT_HAS_GNU_C 1
#define PT_ATTRIBUTE(...) __attribute__((__VA_ARGS__))
#else
#define PT_HAS_GNU_C 0
#define PT_ATTRIBUTE(...)
#endif

#if defined(__MINGW32__) && !defined(__clang__)
#define PT_PRINTF_LIKE(string, first) PT_ATTRIBUTE(format(gnu_printf, string, first))
#else
#define PT_PRINTF_LIKE(string, first) PT_ATTRIBUTE(format(printf, string, first))
#endif

#ifdef _MSC_VER
#define PT_THREAD_LOCAL __declspec(thread)
#define PT_HIDES_INTRINSICS 1 /* <immintrin.h> declares only those of the CPU that is built for */
#else
#define PT_THREAD_LOCAL _Thread_local
#define PT_HIDES_INTRINSICS 0
#endif

#ifdef __linux__
#define PT_CAN_MOVE_PAGES 1   /* mremap */
#define PT_CAN_SHARE_MEMORY 1 /* memfd */
#define PT_HAS_KERNEL_FILES 1 /* /proc and /sys */
#else
#define PT_CAN_MOVE_PAGES 0
#define PT_CAN_SHARE_MEMORY 0
#define PT_HAS_KERNEL_FILES 0
#endif

#ifdef __ELF__
#define PT_HAS_WEAK_SYMBOLS 1
#else
#define PT_HAS_WEAK_SYMBOLS 0
#endif

#if defined(_WIN32)
#define PT_LIBRARY_NAME(stem, version) stem ".dll"
#elif defined(__APPLE__)
#define PT_LIBRARY_NAME(stem, version) "lib" stem "." version ".dylib"
#else
#define PT_LIBRARY_NAME(stem, version) "lib" stem ".so." version
#endif

/* Marks a function that joins threads as the library is unloaded. On Windows it is never called:
 * a DLL that has started a thread stays loaded, and the system ends the threads before it. */
#ifdef _WIN32
#define PT_AT_UNLOAD PT_ATTRIBUTE(unused)
#else
#define PT_AT_UNLOAD PT_ATTRIBUTE(destructor)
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

/* The machine's CPUs, and those of them that the process's affinity allows. Each is at least 1. */
size_t pt_system_cpu_count(void);
size_t pt_system_allowed_cpu_count(void);

int64_t pt_system_page_bytes(void);
/* The machine's memory, whatever a container allows; INT64_MAX if the system does not say. */
int64_t pt_system_memory_bytes(void);

/* Has malloc give its free pages back, where it would keep them. */
void pt_system_trim_heap(void);

#endif
