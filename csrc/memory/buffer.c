#include "memory/buffer.h"

#include <inttypes.h>

#include "base/fail.h"
#include "base/platform.h"
#include "memory/account.h"
#include "memory/device.h"
#include "memory/heap.h"
#include "memory/ledger.h"
#include "memory/locks.h"
#include "memory/packed_text.h"

/* Callbacks that release buffers nest this deep before the rest wait their turn. Short chains thus
 * end before `pt_buffer_release` returns, even inside a callback. */
#define MAX_NESTED_CALLBACKS 8

/* Field by field: GCC clears a struct of this size with an instruction that is slow to start. */
static pt_buffer *new_record(int64_t size_bytes, const char *allocator_name, const char *name,
                             const char *origin) {
  pt_buffer *buffer = pt_heap_allocate(sizeof *buffer + pt_text_size(allocator_name) +
                                       pt_text_size(name) + pt_text_size(origin));
  if (!buffer) return NULL;
  atomic_init(&buffer->references, 1);
  buffer->size_bytes = buffer->counted_bytes = size_bytes;
  buffer->is_borrowed = false;
  buffer->ignores_limits = false;
  buffer->spare_readers = 0;
  buffer->account = NULL;
  buffer->allocator = NULL;
  buffer->release = NULL;
  buffer->release_context = NULL;
  buffer->newer = pt_hide(NULL);
  char *cursor = (char *)(buffer + 1);
  buffer->allocator_name = pt_text_pack(allocator_name, &cursor);
  buffer->name = pt_text_pack(name, &cursor);
  buffer->origin = pt_text_pack(origin, &cursor);
  return buffer;
}

/* Hands the record out, or frees it, as `status` says. */
static pt_status finish(pt_status status, pt_buffer *buffer, pt_buffer **out_buffer) {
  if (status == PT_OK) {
    *out_buffer = buffer;
  } else {
    pt_heap_free(buffer);
  }
  return status;
}

static void mark_spare(const pt_buffer *buffer, int64_t size_bytes, pt_access access) {
  if (buffer->device.kind != PT_DEVICE_CPU) return;
  pt_checker_mark((const char *)buffer->block.data + buffer->size_bytes, size_bytes, access);
}

static pt_status enter_block(pt_buffer *buffer, pt_allocator *allocator) {
  buffer->device = allocator->device;
  buffer->allocator = allocator;
  buffer->allocator_name = allocator->name;
  if (allocator->counts_itself) buffer->counted_bytes = 0;
  PT_TRY(pt_ledger_add(buffer));
  pt_allocator_retain(allocator);
  mark_spare(buffer, buffer->block.size_bytes - buffer->size_bytes, PT_ACCESS_NONE);
  return PT_OK;
}

static pt_status allocate_block(pt_buffer *buffer, pt_allocator *allocator, bool zeroed) {
  PT_TRY(
      allocator->allocate(allocator, buffer->size_bytes + PT_SPARE_BYTES, zeroed, &buffer->block));
  const pt_status status = enter_block(buffer, allocator);
  if (status != PT_OK) {
    allocator->deallocate(allocator, &buffer->block);
  } else if (allocator->attach) {
    allocator->attach(buffer);
  }
  return status;
}

static pt_status check_size(int64_t size_bytes) {
  if (size_bytes >= 0) return PT_OK;
  return PT_FAIL(PT_ERROR_ARGUMENT, "a buffer cannot have a negative size, got %" PRId64 " bytes",
                 size_bytes);
}

pt_status pt_buffer_allocate(int64_t size_bytes, const pt_buffer_options *options,
                             pt_buffer **out_buffer) {
  PT_REQUIRE(out_buffer);
  *out_buffer = NULL;
  pt_buffer_options given;
  PT_TRY(pt_read_sized(options, "pt_buffer_options", sizeof given, &given));
  PT_TRY(check_size(size_bytes));
  pt_allocator *allocator = given.allocator ? given.allocator : pt_allocator_pool();
  if (given.zeroed && allocator->device.kind != PT_DEVICE_CPU) {
    return PT_FAIL(PT_ERROR_TARGET,
                   "only host memory can be zeroed as it is allocated, and allocator '%s' is a "
                   "device's: fill it on the device",
                   allocator->name);
  }
  if (size_bytes > PT_MAX_BLOCK_BYTES - PT_SPARE_BYTES) {
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY, "out of memory: no machine has %" PRId64 " bytes",
                   size_bytes);
  }
  if (!given.ignores_limits && !allocator->counts_itself)
    PT_TRY(pt_ledger_check_room(size_bytes, given.account));

  pt_buffer *buffer = new_record(size_bytes, NULL, given.name, given.origin);
  if (!buffer) return PT_ERROR_OUT_OF_MEMORY;
  buffer->account = given.account;
  buffer->ignores_limits = given.ignores_limits;
  return finish(allocate_block(buffer, allocator, given.zeroed), buffer, out_buffer);
}

pt_status pt_buffer_borrow_block(pt_allocator *allocator, const pt_block *block, const char *name,
                                 const char *origin, pt_buffer **out_buffer) {
  pt_buffer *buffer = new_record(block->size_bytes - PT_SPARE_BYTES, NULL, name, origin);
  if (!buffer) return PT_ERROR_OUT_OF_MEMORY;
  buffer->block = *block;
  buffer->is_borrowed = true;
  return finish(enter_block(buffer, allocator), buffer, out_buffer);
}

pt_status pt_buffer_wrap(void *data, int64_t size_bytes, const pt_wrap_options *options,
                         pt_buffer **out_buffer) {
  PT_REQUIRE(out_buffer);
  *out_buffer = NULL;
  pt_wrap_options given;
  PT_TRY(pt_read_sized(options, "pt_wrap_options", sizeof given, &given));
  PT_TRY(check_size(size_bytes));
  PT_TRY(pt_device_resolve(&given.device));
  if (size_bytes > 0) PT_REQUIRE(data);
  if (given.device.kind != PT_DEVICE_OPENCL &&
      (uint64_t)size_bytes > UINTPTR_MAX - (uintptr_t)data) {
    return PT_FAIL(PT_ERROR_CAPACITY, "%" PRId64 " bytes at %p would pass the last address",
                   size_bytes, data);
  }

  pt_buffer *buffer = new_record(size_bytes, given.allocator_name, given.name, given.origin);
  if (!buffer) return PT_ERROR_OUT_OF_MEMORY;
  if (!given.allocator_name) buffer->allocator_name = "borrowed";
  buffer->block = (pt_block){.data = data, .size_bytes = size_bytes};
  buffer->device = given.device;
  buffer->is_borrowed = !given.owned;
  buffer->release = given.release;
  buffer->release_context = given.release_context;
  return finish(pt_ledger_add(buffer), buffer, out_buffer);
}

void pt_buffer_retain(pt_buffer *buffer) {
  if (buffer) atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
}

bool pt_buffer_try_retain(pt_buffer *buffer) {
  intptr_t seen = atomic_load_explicit(&buffer->references, memory_order_relaxed);
  while (seen > 0) {
    if (atomic_compare_exchange_weak(&buffer->references, &seen, seen + 1)) return true;
  }
  return false;
}

static void dispose_of(pt_buffer *buffer) {
  if (buffer->allocator) {
    mark_spare(buffer, buffer->block.size_bytes - buffer->size_bytes, PT_ACCESS_FULL);
    buffer->allocator->deallocate(buffer->allocator, &buffer->block);
    pt_allocator_release(buffer->allocator);
  } else if (buffer->release) {
    buffer->release(buffer->release_context);
  }
  pt_heap_free(buffer);
}

void pt_buffer_release(pt_buffer *buffer) {
  static PT_THREAD_LOCAL struct {
    int depth;
    pt_hidden waiting;
  } thread;
  if (!buffer || atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) != 1) {
    return;
  }
  pt_ledger_remove(buffer);
  buffer->newer = thread.waiting;
  thread.waiting = pt_hide(buffer);
  if (thread.depth == MAX_NESTED_CALLBACKS) return;
  thread.depth++;
  while (thread.waiting) {
    pt_buffer *next = pt_reveal(thread.waiting);
    thread.waiting = next->newer;
    dispose_of(next);
  }
  thread.depth--;
}

void *pt_buffer_data(const pt_buffer *buffer) {
  return buffer->block.data;
}

int64_t pt_buffer_size_bytes(const pt_buffer *buffer) {
  return buffer->size_bytes;
}

pt_device pt_buffer_device(const pt_buffer *buffer) {
  return buffer->device;
}

void *pt_buffer_release_context(const pt_buffer *buffer, pt_release_fn release) {
  return buffer && buffer->release == release ? buffer->release_context : NULL;
}

pt_allocation_description pt_buffer_description(const pt_buffer *buffer) {
  const intptr_t references =
      atomic_load_explicit(&((pt_buffer *)buffer)->references, memory_order_acquire);
  const bool is_paged = buffer->allocator && buffer->allocator->counts_itself;
  return (pt_allocation_description){.struct_size = sizeof(pt_allocation_description),
                                     .requested_bytes = buffer->size_bytes,
                                     .allocated_bytes = is_paged ? buffer->counted_bytes
                                                                 : buffer->block.size_bytes,
                                     .allocation_id = buffer->id,
                                     .allocator_name = buffer->allocator_name,
                                     .name = buffer->name,
                                     .origin = buffer->origin,
                                     .ptr = buffer->block.data,
                                     .device = buffer->device,
                                     .reference_count = references,
                                     .has_single_reference = references == 1,
                                     .is_borrowed = buffer->is_borrowed,
                                     .account_id = buffer->account ? buffer->account->id : 0};
}

pt_status pt_buffer_describe(const pt_buffer *buffer, pt_allocation_description *out_description) {
  PT_REQUIRE(buffer);
  PT_REQUIRE(out_description);
  pt_lock(PT_LOCK_LEDGER);
  const pt_allocation_description description = pt_buffer_description(buffer);
  pt_unlock(PT_LOCK_LEDGER);
  return pt_write_sized(&description, sizeof description, "pt_allocation_description",
                        out_description);
}

int64_t pt_buffer_spare_bytes(const pt_buffer *buffer) {
  return buffer && buffer->allocator ? PT_SPARE_BYTES : 0;
}

static void count_spare_readers(pt_buffer *buffer, int32_t change) {
  if (!pt_buffer_spare_bytes(buffer) || !pt_checker_is_active()) return;
  pt_lock(PT_LOCK_LEDGER);
  buffer->spare_readers += change;
  mark_spare(buffer, PT_SPARE_BYTES, buffer->spare_readers > 0 ? PT_ACCESS_FULL : PT_ACCESS_NONE);
  pt_unlock(PT_LOCK_LEDGER);
}

void pt_buffer_open_spare(pt_buffer *buffer) {
  count_spare_readers(buffer, 1);
}

void pt_buffer_close_spare(pt_buffer *buffer) {
  count_spare_readers(buffer, -1);
}
