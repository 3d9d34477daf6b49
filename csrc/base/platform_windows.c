#include "base/platform.h"

#define WIN32_LEAN_AND_MEAN
#include <malloc.h>
#include <process.h>
#include <stdlib.h>
#include <windows.h>

void pt_mutex_init(pt_mutex *mutex) {
  InitializeSRWLock((SRWLOCK *)mutex);
}

void pt_mutex_lock(pt_mutex *mutex) {
  AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void pt_mutex_unlock(pt_mutex *mutex) {
  ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void pt_condition_init(pt_condition *condition) {
  InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void pt_condition_wait(pt_condition *condition, pt_mutex *mutex) {
  (void)SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void pt_condition_wait_for(pt_condition *condition, pt_mutex *mutex, int64_t timeout_ns) {
  /* Rounded up, or the caller would spin through the last millisecond. */
  const int64_t timeout_ms = timeout_ns > 0 ? (timeout_ns - 1) / 1000000 + 1 : 0;
  (void)SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex,
                                  (DWORD)(timeout_ms < INT32_MAX ? timeout_ms : INT32_MAX), 0);
}

void pt_condition_wake_all(pt_condition *condition) {
  WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

void pt_call_once(pt_once *once, void (*function)(void)) {
  BOOL first = FALSE;
  if (!InitOnceBeginInitialize((INIT_ONCE *)once, 0, &first, NULL) || !first) return;
  function();
  (void)InitOnceComplete((INIT_ONCE *)once, 0, NULL);
}

typedef struct thread_start {
  void *(*function)(void *);
  void *argument;
} thread_start;

static unsigned __stdcall run_thread(void *context) {
  const thread_start start = *(thread_start *)context;
  free(context);
  (void)start.function(start.argument);
  return 0;
}

static void stay_loaded(void) {
  static const wchar_t in_this_module = 0;
  HMODULE module;
  (void)GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                           &in_this_module, &module);
}

bool pt_thread_start(void *(*function)(void *), void *argument, pt_thread *out_thread) {
  stay_loaded();
  thread_start *start = malloc(sizeof *start);
  if (!start) return false;
  *start = (thread_start){function, argument};
  *out_thread = (pt_thread)_beginthreadex(NULL, 0, run_thread, start, 0, NULL);
  if (!*out_thread) free(start);
  return *out_thread != NULL;
}

void pt_thread_join(pt_thread thread) {
  (void)WaitForSingleObject(thread, INFINITE);
  (void)CloseHandle(thread);
}

void pt_sleep_briefly(void) {
  Sleep(1);
}

int64_t pt_monotonic_ns(void) {
  LARGE_INTEGER now;
  LARGE_INTEGER per_second;
  (void)QueryPerformanceCounter(&now);
  (void)QueryPerformanceFrequency(&per_second);
  return now.QuadPart / per_second.QuadPart * 1000000000 +
         now.QuadPart % per_second.QuadPart * 1000000000 / per_second.QuadPart;
}

void pt_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  (void)before;
  (void)in_parent;
  (void)in_child;
}

size_t pt_system_cpu_count(void) {
  const DWORD count = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
  return count ? count : 1;
}

size_t pt_system_allowed_cpu_count(void) {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  (void)GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
  if (allowed == present) return pt_system_cpu_count(); /* a mask covers at most 64 */
  size_t count = 0;
  for (; allowed; allowed &= allowed - 1) count++;
  return count ? count : 1;
}

int64_t pt_system_page_bytes(void) {
  return 4096;
}

int64_t pt_system_memory_bytes(void) {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  return GlobalMemoryStatusEx(&status) ? (int64_t)status.ullTotalPhys : INT64_MAX;
}

void pt_system_trim_heap(void) {
  (void)_heapmin();
}
