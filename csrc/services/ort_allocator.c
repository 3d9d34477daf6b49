#include "services/ort_allocator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEXT_BYTES = 1024, FIRST_CAPACITY = 64 };

/* The lock needs no fork handler: a program that is inherited is never used or freed. */
typedef struct state {
  ort_allocator base;
  ort_allocator *fallback;
  ort_terminate_fn terminate;
  char name[TEXT_BYTES];

  pthread_mutex_t lock;
  /* Our blocks by address: open addressing, never more than half full. */
  pt_buffer **slots;
  size_t capacity;
  size_t count;
  size_t references; /* the creator's, and one for each block of either kind */
  void *run_options;
  int32_t refusals;
  char origin[TEXT_BYTES];
  char refusal[TEXT_BYTES];
} state;

static size_t home_of(const state *self, const void *data) {
  const uint64_t mixed = (uint64_t)(uintptr_t)data * UINT64_C(0x9E3779B97F4A7C15);
  return (size_t)(mixed >> 32) & (self->capacity - 1);
}

/* The slot that has this block, or the empty one where it would go. */
static size_t slot_of(const state *self, const void *data) {
  size_t slot = home_of(self, data);
  while (self->slots[slot] && pt_buffer_data(self->slots[slot]) != data)
    slot = (slot + 1) & (self->capacity - 1);
  return slot;
}

static void place(state *self, pt_buffer *block) {
  self->slots[slot_of(self, pt_buffer_data(block))] = block;
}

static bool resize(state *self, size_t capacity) {
  pt_buffer **old = self->slots;
  const size_t old_capacity = self->capacity;
  pt_buffer **slots = (pt_buffer **)calloc(capacity, sizeof *slots);
  if (!slots) return false;
  self->slots = slots;
  self->capacity = capacity;
  for (size_t i = 0; i < old_capacity; i++) {
    if (old[i]) place(self, old[i]);
  }
  free((void *)old);
  return true;
}

static bool insert(state *self, pt_buffer *block) {
  if (2 * (self->count + 1) > self->capacity && !resize(self, 2 * self->capacity)) return false;
  place(self, block);
  self->count++;
  return true;
}

static pt_buffer *extract(state *self, const void *data) {
  size_t slot = slot_of(self, data);
  pt_buffer *found = self->slots[slot];
  if (!found) return NULL;
  self->slots[slot] = NULL;
  self->count--;
  /* Whatever follows may have been pushed past this slot: place it again. */
  for (;;) {
    slot = (slot + 1) & (self->capacity - 1);
    pt_buffer *next = self->slots[slot];
    if (!next) return found;
    self->slots[slot] = NULL;
    place(self, next);
  }
}

static void lock(state *self) {
  (void)pthread_mutex_lock(&self->lock);
}

static void unlock(state *self) {
  (void)pthread_mutex_unlock(&self->lock);
}

static void set_text(char *field, const char *text) {
  (void)snprintf(field, TEXT_BYTES, "%s", text ? text : "");
}

static void *overdraw(state *self, size_t size_bytes, const char *why) {
  lock(self);
  set_text(self->refusal, why);
  self->refusals = (self->refusals + 1) % INT32_MAX;
  if (self->run_options) (void)self->terminate(self->run_options);
  unlock(self);
  void *data = self->fallback->allocate(self->fallback, size_bytes); /* may throw */
  lock(self);
  if (data) self->references++;
  unlock(self);
  return data;
}

static void *allocate(ort_allocator *allocator, size_t size_bytes) {
  state *self = (state *)allocator;
  if (size_bytes == 0) return NULL;
  char origin[TEXT_BYTES];
  lock(self);
  memcpy(origin, self->origin, strlen(self->origin) + 1);
  unlock(self);
  const pt_buffer_options options = {
      .struct_size = sizeof options, .name = self->name, .origin = *origin ? origin : NULL};
  pt_buffer *block;
  if (pt_buffer_allocate((int64_t)size_bytes, &options, &block) != PT_OK)
    return overdraw(self, size_bytes, pt_error_message());
  lock(self);
  const bool inserted = insert(self, block);
  if (inserted) self->references++;
  unlock(self);
  if (!inserted) {
    pt_buffer_release(block);
    return overdraw(self, size_bytes, "the system has no memory left");
  }
  pt_buffer_open_spare(block);
  return pt_buffer_data(block);
}

static void deallocate(ort_allocator *allocator, void *data) {
  state *self = (state *)allocator;
  if (!data) return;
  lock(self);
  pt_buffer *block = extract(self, data);
  unlock(self);
  if (block) {
    pt_buffer_close_spare(block);
    pt_buffer_release(block);
  } else {
    self->fallback->free(self->fallback, data);
  }
  ort_allocator_release(allocator);
}

static const void *info(const ort_allocator *allocator) {
  const ort_allocator *fallback = ((const state *)allocator)->fallback;
  return fallback->info(fallback);
}

ort_allocator *ort_allocator_create(const char *name, ort_allocator *fallback,
                                    ort_terminate_fn terminate) {
  state *self = calloc(1, sizeof *self);
  if (!self || !resize(self, FIRST_CAPACITY)) {
    free(self);
    return NULL;
  }
  self->base = (ort_allocator){18, allocate, deallocate, info, allocate};
  self->fallback = fallback;
  self->terminate = terminate;
  self->references = 1;
  set_text(self->name, name);
  (void)pthread_mutex_init(&self->lock, NULL);
  return &self->base;
}

void ort_allocator_release(ort_allocator *allocator) {
  state *self = (state *)allocator;
  lock(self);
  const bool last = --self->references == 0;
  unlock(self);
  if (!last) return;
  (void)pthread_mutex_destroy(&self->lock);
  free((void *)self->slots);
  free(self);
}

void ort_allocator_set_origin(ort_allocator *allocator, const char *origin) {
  state *self = (state *)allocator;
  lock(self);
  set_text(self->origin, origin);
  unlock(self);
}

pt_buffer *ort_allocator_find(ort_allocator *allocator, const void *data) {
  state *self = (state *)allocator;
  lock(self);
  pt_buffer *block = self->slots[slot_of(self, data)];
  pt_buffer_retain(block);
  unlock(self);
  return block;
}

const volatile int32_t *ort_allocator_refusals(ort_allocator *allocator) {
  return &((state *)allocator)->refusals;
}

void ort_allocator_explain(ort_allocator *allocator, char *out_text, size_t size_bytes) {
  state *self = (state *)allocator;
  lock(self);
  (void)snprintf(out_text, size_bytes, "%s", self->refusal);
  unlock(self);
}

int32_t ort_allocator_watch(ort_allocator *allocator, void *run_options) {
  state *self = (state *)allocator;
  lock(self);
  self->run_options = run_options;
  const int32_t refusals = self->refusals;
  unlock(self);
  return refusals;
}
