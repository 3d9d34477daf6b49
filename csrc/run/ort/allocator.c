#include "run/ort/allocator.h"

#include "memory/heap.h"
#include "memory/packed_text.h"
#include "run/lock.h"
#include "run/ort/block_table.h"
#include "run/room.h"

typedef struct session_allocator {
  pt_ort_allocator base;
  pt_ort_allocator *fallback;
  void (*throw_bad_alloc)(void);
  pt_room room;
  bool is_single_threaded;
  pt_block_table blocks;    /* under the lock */
  atomic_size_t references; /* the creator's, and one for each block of either kind */
  struct session_allocator *next_spare;
} session_allocator;

/* These are reused and never freed. An empty tensor holds no block, but calls `free` with NULL when
 * it goes, which may be long after its session. Under the lock. */
static session_allocator *spares;

/* Takes the block over. NULL if there is no memory to remember it. */
static void *hand_out(session_allocator *self, pt_buffer *block) {
  pt_run_lock();
  const bool is_known = pt_block_table_insert(&self->blocks, block);
  pt_run_unlock();
  if (!is_known) {
    pt_room_free(&self->room, block);
    return NULL;
  }
  atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
  pt_buffer_open_spare(block);
  return pt_buffer_data(block);
}

/* It throws if it has no memory either. */
static void *ask_the_runtime(session_allocator *self, size_t size_bytes) {
  void *data = self->fallback->allocate(self->fallback, size_bytes);
  if (data) atomic_fetch_add_explicit(&self->references, 1, memory_order_relaxed);
  return data;
}

/* Throws. Asking for too much does that anywhere, but under ASan or valgrind it ends the program.
 */
static void *refuse(session_allocator *self) {
  if (self->throw_bad_alloc) self->throw_bad_alloc();
  return ask_the_runtime(self, PTRDIFF_MAX - (PTRDIFF_MAX / 4));
}

/* The runtime aborts if it is given NULL. What it expects is the exception that its own allocator
 * throws, but other threads may then still be using the stack that this unwinds. So only a run on
 * one thread is refused outright. Any other gets the block, and stops after its operator. */
static void *allocate(pt_ort_allocator *allocator, size_t size_bytes) {
  session_allocator *self = (session_allocator *)allocator;
  if (size_bytes == 0) return NULL;
  const uint64_t most_bytes = UINT64_C(1) << 53; /* so that sums cannot overflow; none is granted */
  const uint64_t wide_bytes = size_bytes;
  const int64_t asked_bytes = (int64_t)(wide_bytes < most_bytes ? wide_bytes : most_bytes);
  pt_buffer *block = NULL;
  if (pt_room_allocate(&self->room, self->room.model, asked_bytes, &block) != PT_OK) {
    if (self->is_single_threaded) return refuse(self);
    const pt_buffer_options overdrawn = {.struct_size = sizeof overdrawn,
                                         .name = self->room.model,
                                         .account = self->room.account,
                                         .ignores_limits = true};
    (void)pt_buffer_allocate(asked_bytes, &overdrawn, &block);
  }
  void *data = block ? hand_out(self, block) : NULL;
  return data ? data : ask_the_runtime(self, size_bytes);
}

static void destroy(session_allocator *self) {
  pt_account_release(self->room.account);
  pt_heap_free((void *)self->blocks.slots);
  pt_heap_free((void *)self->room.model);
  pt_run_lock();
  self->next_spare = spares;
  spares = self;
  pt_run_unlock();
}

static void deallocate(pt_ort_allocator *allocator, void *data) {
  session_allocator *self = (session_allocator *)allocator;
  if (!data) return;
  pt_run_lock();
  pt_buffer *block = pt_block_table_remove(&self->blocks, data);
  pt_run_unlock();
  if (block) {
    pt_buffer_close_spare(block);
    pt_room_free(&self->room, block);
  } else {
    self->fallback->free(self->fallback, data);
  }
  pt_ort_allocator_release(allocator);
}

static const void *info(const pt_ort_allocator *allocator) {
  const pt_ort_allocator *fallback = ((const session_allocator *)allocator)->fallback;
  return fallback->info(fallback);
}

static session_allocator *spare_or_new(void) {
  pt_run_lock();
  session_allocator *self = spares;
  if (self) spares = self->next_spare;
  pt_run_unlock();
  if (self) return self;
  self = pt_heap_allocate(sizeof *self);
  if (self) self->base = (pt_ort_allocator){18, allocate, deallocate, info, allocate};
  return self;
}

pt_ort_allocator *pt_ort_allocator_create(const char *name, pt_account *weights,
                                          pt_ort_allocator *fallback,
                                          void (*throw_bad_alloc)(void)) {
  char *text = pt_heap_allocate(pt_text_size(name));
  session_allocator *self = text ? spare_or_new() : NULL;
  if (!self) {
    pt_heap_free(text);
    return NULL;
  }
  self->fallback = fallback;
  self->throw_bad_alloc = throw_bad_alloc;
  self->room = (pt_room){.model = pt_text_pack(name, &text), .account = weights};
  self->is_single_threaded = false;
  self->blocks = (pt_block_table){0};
  pt_account_retain(weights);
  atomic_init(&self->references, 1);
  return &self->base;
}

void pt_ort_allocator_release(pt_ort_allocator *allocator) {
  session_allocator *self = (session_allocator *)allocator;
  if (self && atomic_fetch_sub_explicit(&self->references, 1, memory_order_acq_rel) == 1)
    destroy(self);
}

void pt_ort_allocator_finish_loading(pt_ort_allocator *allocator, pt_account *runs,
                                     bool is_single_threaded) {
  session_allocator *self = (session_allocator *)allocator;
  pt_account_retain(runs);
  pt_account_release(self->room.account);
  self->room.account = runs;
  self->is_single_threaded = is_single_threaded;
}

pt_room *pt_ort_allocator_room(pt_ort_allocator *allocator) {
  return &((session_allocator *)allocator)->room;
}

pt_buffer *pt_ort_allocator_find(pt_ort_allocator *allocator, const void *data) {
  pt_run_lock();
  pt_buffer *block = pt_block_table_find(&((session_allocator *)allocator)->blocks, data);
  pt_run_unlock();
  return block;
}
