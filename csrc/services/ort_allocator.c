#include "services/ort_allocator.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "services/block_table.h"

enum { NAME_BYTES = 512 };

typedef struct model {
  ort_allocator base;
  ort_allocator *fallback;
  ort_terminate_fn terminate;
  pt_account *account;
  bool is_single_threaded;
  block_table blocks;
  size_t references; /* the creator's, and one for each block of either kind */
  char name[NAME_BYTES];
} model;

/* One lock guards every model and holder, since the process's limit is a matter between them. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static ort_holder *holders;
static _Thread_local ort_holder *innermost;

static void lock(void) {
  (void)pthread_mutex_lock(&mutex);
}

static void unlock(void) {
  (void)pthread_mutex_unlock(&mutex);
}

/* A model that is inherited is never used or freed. */
static void forget_holders(void) {
  (void)pthread_mutex_init(&mutex, NULL);
  holders = innermost = NULL;
}

static void handle_fork(void) {
  (void)pthread_atfork(NULL, NULL, forget_holders);
}

void ort_allocator_enter(ort_allocator *allocator, ort_holder *holder, void *run_options,
                         const char *origin) {
  holder->allocator = allocator;
  holder->run_options = run_options;
  holder->origin = origin;
  holder->held_bytes = 0;
  holder->is_stopped = false;
  holder->outer = innermost;
  innermost = holder;
  lock();
  holder->next = holders;
  holders = holder;
  unlock();
}

bool ort_allocator_leave(ort_holder *holder) {
  innermost = holder->outer;
  lock();
  ort_holder **link = &holders;
  while (*link && *link != holder) link = &(*link)->next;
  if (*link) *link = holder->next;
  unlock();
  return holder->is_stopped;
}

/* NULL on one of the runtime's own threads, which do not say whose work they are doing. */
static ort_holder *current_holder(const model *self) {
  ort_holder *holder = innermost;
  return holder && holder->allocator == &self->base ? holder : NULL;
}

/* The functions from here to `is_refused` are called with the lock. */

static void stop(ort_holder *holder, const char *why) {
  if (holder->is_stopped) return;
  const model *owner = (const model *)holder->allocator;
  holder->is_stopped = true;
  (void)snprintf(holder->why, sizeof holder->why, "'%s' ran out of working memory: %.400s",
                 owner->name, why);
  if (holder->run_options) (void)owner->terminate(holder->run_options);
}

/* In these, a NULL `scope` is every model. */
static bool is_within(const ort_holder *holder, const model *scope) {
  return !scope || holder->allocator == &scope->base;
}

static ort_holder *largest_running(const model *scope) {
  ort_holder *largest = NULL;
  for (ort_holder *holder = holders; holder; holder = holder->next) {
    if (is_within(holder, scope) && !holder->is_stopped &&
        (!largest || holder->held_bytes > largest->held_bytes)) {
      largest = holder;
    }
  }
  return largest;
}

/* Stops the largest runs until what the others hold leaves room, or `asker` itself is stopped. */
static void make_room(const model *scope, const ort_holder *asker, int64_t size_bytes) {
  pt_memory_stats stats = {.struct_size = sizeof stats};
  (void)(scope ? pt_account_get_stats(scope->account, &stats) : pt_memory_get_stats(NULL, &stats));
  if (stats.bytes_limit < 0) return;
  int64_t excess_bytes = stats.bytes_in_use - stats.bytes_limit + size_bytes;
  for (const ort_holder *holder = holders; holder; holder = holder->next) {
    if (is_within(holder, scope) && holder->is_stopped) excess_bytes -= holder->held_bytes;
  }
  while (excess_bytes > 0 && !asker->is_stopped) {
    ort_holder *largest = largest_running(scope);
    char why[256];
    (void)snprintf(why, sizeof why,
                   "this run needs %" PRId64 " bytes or more, and %" PRId64
                   " are in use under %s of %" PRId64
                   ". Make the input smaller, release some results, or raise the limit.",
                   largest->held_bytes, stats.bytes_in_use,
                   scope ? "the model's memory_limit" : "the process's limit", stats.bytes_limit);
    stop(largest, why);
    excess_bytes -= largest->held_bytes;
  }
}

/* Decides on a block that the ledger would not grant. On a thread of the runtime's, the model's
 * largest run is taken to be the one that asks, unless one has been stopped already. */
static bool is_refused(const model *self, ort_holder *asker, int64_t size_bytes) {
  ort_holder *guessed = NULL;
  if (!asker) {
    for (const ort_holder *holder = holders; holder; holder = holder->next) {
      if (is_within(holder, self) && holder->is_stopped) return true;
    }
    asker = guessed = largest_running(self);
    if (!guessed) return true;
    guessed->held_bytes += size_bytes;
  }
  make_room(self, asker, size_bytes);
  make_room(NULL, asker, size_bytes);
  if (guessed) guessed->held_bytes -= size_bytes;
  return asker->is_stopped;
}

static pt_buffer *allocate_block(const model *self, ort_holder *holder, int64_t size_bytes) {
  pt_buffer_options options = {.struct_size = sizeof options,
                               .name = self->name,
                               .origin = holder ? holder->origin : NULL,
                               .account = self->account};
  pt_buffer *block = NULL;
  if (pt_buffer_allocate(size_bytes, &options, &block) == PT_OK) return block;
  lock();
  options.ignores_limits = !is_refused(self, holder, size_bytes);
  unlock();
  if (options.ignores_limits && pt_buffer_allocate(size_bytes, &options, &block) != PT_OK &&
      holder) {
    lock();
    stop(holder, pt_error_message());
    unlock();
  }
  return block;
}

/* The runtime aborts if it is given NULL. What it expects is the exception that its own allocator
 * throws, but other threads may then still be using the stack that this unwinds. So only a run on
 * one thread is refused outright. Any other gets the block, and stops after its operator. */
static void *overdraw(model *self, size_t size_bytes) {
  const size_t impossible_bytes = PTRDIFF_MAX / 2;
  void *data = self->fallback->allocate(
      self->fallback,
      self->is_single_threaded && size_bytes < impossible_bytes ? impossible_bytes : size_bytes);
  lock();
  if (data) self->references++;
  unlock();
  return data;
}

/* A holder's count goes up before the ledger's and down after it, so `make_room` never finds bytes
 * in use that no run answers for. */
static void *allocate(ort_allocator *allocator, size_t size_bytes) {
  model *self = (model *)allocator;
  if (size_bytes == 0) return NULL;
  const uint64_t most_bytes = UINT64_C(1) << 53; /* so that sums cannot overflow; none is granted */
  const int64_t asked_bytes = (int64_t)(size_bytes < most_bytes ? size_bytes : most_bytes);
  ort_holder *holder = current_holder(self);
  lock();
  if (holder) holder->held_bytes += asked_bytes;
  unlock();
  pt_buffer *block = allocate_block(self, holder, asked_bytes);
  lock();
  const bool is_granted = block && block_table_insert(&self->blocks, block);
  if (is_granted) {
    self->references++;
  } else if (holder) {
    holder->held_bytes -= asked_bytes;
    stop(holder, "the system has no memory left");
  }
  unlock();
  if (!is_granted) {
    pt_buffer_release(block);
    return overdraw(self, size_bytes);
  }
  pt_buffer_open_spare(block);
  return pt_buffer_data(block);
}

static void release_and_unlock(model *self) {
  const bool is_last = --self->references == 0;
  unlock();
  if (!is_last) return;
  pt_account_release(self->account);
  free((void *)self->blocks.slots);
  free(self);
}

static void deallocate(ort_allocator *allocator, void *data) {
  model *self = (model *)allocator;
  if (!data) return;
  lock();
  pt_buffer *block = block_table_remove(&self->blocks, data);
  unlock();
  const int64_t size_bytes = block ? pt_buffer_size_bytes(block) : 0;
  if (block) {
    pt_buffer_close_spare(block);
    pt_buffer_release(block);
  } else {
    self->fallback->free(self->fallback, data);
  }
  ort_holder *holder = current_holder(self);
  lock();
  if (holder) holder->held_bytes -= size_bytes;
  release_and_unlock(self);
}

static const void *info(const ort_allocator *allocator) {
  const ort_allocator *fallback = ((const model *)allocator)->fallback;
  return fallback->info(fallback);
}

ort_allocator *ort_allocator_create(const char *name, pt_account *weights, ort_allocator *fallback,
                                    ort_terminate_fn terminate) {
  static pthread_once_t fork_handled = PTHREAD_ONCE_INIT;
  (void)pthread_once(&fork_handled, handle_fork);
  model *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  self->base = (ort_allocator){18, allocate, deallocate, info, allocate};
  self->fallback = fallback;
  self->terminate = terminate;
  self->account = weights;
  pt_account_retain(weights);
  self->references = 1;
  (void)snprintf(self->name, sizeof self->name, "%s", name);
  return &self->base;
}

void ort_allocator_release(ort_allocator *allocator) {
  lock();
  release_and_unlock((model *)allocator);
}

void ort_allocator_finish_loading(ort_allocator *allocator, pt_account *runs,
                                  bool is_single_threaded) {
  model *self = (model *)allocator;
  pt_account_retain(runs);
  pt_account_release(self->account);
  self->account = runs;
  self->is_single_threaded = is_single_threaded;
}

pt_buffer *ort_allocator_find(ort_allocator *allocator, const void *data) {
  lock();
  pt_buffer *block = block_table_find(&((model *)allocator)->blocks, data);
  pt_buffer_retain(block);
  unlock();
  return block;
}

void *ort_allocator_load(ort_allocator *allocator, ort_load *load) {
  ort_allocator_enter(allocator, &load->holder, NULL, load->origin);
  void *out = (void *)&load->session;
  void *status = load->size_bytes ? load->from_bytes(load->env, load->model, load->size_bytes,
                                                     load->options, out)
                                  : load->from_path(load->env, load->model, load->options, out);
  (void)ort_allocator_leave(&load->holder);
  return status;
}
