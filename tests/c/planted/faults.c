/* Mistakes that a caller of the library might make, by name. Each checker must catch those meant
 * for it, which shows both that it can fail and that the pool and the ledger hide nothing. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pytensor/pytensor.h"

enum { SIZE = 1000 };

static volatile int sink;

static pt_buffer *allocated(pt_allocator *allocator, bool zeroed) {
  const pt_buffer_options options = {sizeof options, allocator, .zeroed = zeroed};
  pt_buffer *buffer = NULL;
  if (pt_buffer_allocate(SIZE, &options, &buffer) != PT_OK) abort();
  return buffer;
}

static void read_at(pt_allocator *allocator, int offset, bool released) {
  pt_buffer *buffer = allocated(allocator, true);
  const volatile char *data = pt_buffer_data(buffer);
  if (released) pt_buffer_release(buffer);
  sink = data[offset];
  if (!released) pt_buffer_release(buffer);
}

void planted_nothing(void) {
  read_at(NULL, SIZE - 1, false);
}

/* Several, since a stale copy of one pointer may linger on the stack. */
void planted_leak(void) {
  for (int i = 0; i < 10; i++) allocated(NULL, false);
}

void planted_overrun(void) {
  read_at(NULL, SIZE, false);
}

void planted_use_after_release(void) {
  read_at(NULL, 0, true);
}

void planted_use_after_release_in_arena(void) {
  static char budget[4096];
  pt_allocator *arena = NULL;
  if (pt_arena_create(budget, sizeof budget, NULL, &arena) != PT_OK) abort();
  read_at(arena, 0, true);
  pt_allocator_release(arena);
}

void planted_uninitialised(void) {
  pt_buffer *buffer = allocated(NULL, false);
  if (*(volatile char *)pt_buffer_data(buffer)) sink = 1;
  pt_buffer_release(buffer);
}

void planted_overflow(void) {
  sink = INT_MAX;
  sink = sink + 1;
}

/* The sanitizer can miss two writes at the same instant. A relaxed flag keeps them apart in time,
 * and does not synchronise them. */
static atomic_bool written;

static void *write_to(void *buffer) {
  *(volatile char *)pt_buffer_data(buffer) = 1;
  atomic_store_explicit(&written, true, memory_order_relaxed);
  return NULL;
}

void planted_race(void) {
  pt_buffer *buffer = allocated(NULL, false);
  pthread_t thread;
  if (pthread_create(&thread, NULL, write_to, buffer) != 0) abort();
  while (!atomic_load_explicit(&written, memory_order_relaxed)) continue;
  write_to(buffer);
  pthread_join(thread, NULL);
  pt_buffer_release(buffer);
}

int main(int argc, char **argv) {
#define FAULT(name)                                                                                \
  {                                                                                                \
    #name, planted_##name                                                                          \
  }
  static const struct {
    const char *name;
    void (*commit)(void);
  } faults[] = {FAULT(nothing),           FAULT(leak),          FAULT(overrun),
                FAULT(use_after_release), FAULT(uninitialised), FAULT(use_after_release_in_arena),
                FAULT(overflow),          FAULT(race)};
  for (size_t i = 0; argc == 2 && i < sizeof faults / sizeof *faults; i++) {
    if (strcmp(argv[1], faults[i].name) != 0) continue;
    faults[i].commit();
    return 0;
  }
  return 2;
}
