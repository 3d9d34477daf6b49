/* A recorder has two pages. The ledger appends to one while the reader goes through the other, and
 * they swap when the reader comes for more. */
#include "memory/recorder.h"

#include <inttypes.h>

#include "base/fail.h"
#include "base/platform.h"
#include "memory/heap.h"
#include "memory/locks.h"
#include "memory/packed_text.h"
#include "memory/record.h"
#include "memory/size_class.h"

#define MIN_CAPACITY_BYTES 1024
#define MAX_CAPACITY_BYTES (1 << 30)

struct pt_recorder {
  pt_recorder *next;
  int64_t page_bytes;
  int64_t dropped_count;
  char *reading;
  char *writing; /* events, each followed by its strings */
  int64_t written_bytes;
  pt_event *last_written;
};

static pt_recorder *recorders;

int64_t pt_recorder_now_ns(void) {
  return pt_monotonic_ns();
}

static void record(pt_event event, const pt_memory_stats *total) {
  event.struct_size = sizeof event;
  event.time_ns = pt_recorder_now_ns();
  event.bytes_in_use = total->bytes_in_use;
  event.bytes_borrowed = total->bytes_borrowed;
  const size_t text_size =
      pt_text_size(event.allocator_name) + pt_text_size(event.name) + pt_text_size(event.origin);
  const int64_t size_bytes = pt_round_up((int64_t)(sizeof event + text_size), _Alignof(pt_event));
  for (pt_recorder *recorder = recorders; recorder; recorder = recorder->next) {
    if (size_bytes > recorder->page_bytes - recorder->written_bytes) {
      recorder->dropped_count++;
      continue;
    }
    pt_event *added = (void *)(recorder->writing + recorder->written_bytes);
    char *cursor = (char *)(added + 1);
    *added = event;
    added->allocator_name = pt_text_pack(event.allocator_name, &cursor);
    added->name = pt_text_pack(event.name, &cursor);
    added->origin = pt_text_pack(event.origin, &cursor);
    if (recorder->last_written) recorder->last_written->next = added;
    recorder->last_written = added;
    recorder->written_bytes += size_bytes;
  }
}

void pt_record_buffer(pt_event_kind kind, const pt_buffer *buffer, int64_t size_bytes,
                      const pt_memory_stats *total) {
  if (!recorders) return;
  record((pt_event){.kind = kind,
                    .is_borrowed = buffer->is_borrowed,
                    .device = buffer->device,
                    .allocation_id = buffer->id,
                    .size_bytes = size_bytes,
                    .allocator_name = buffer->allocator_name,
                    .name = buffer->name,
                    .origin = buffer->origin},
         total);
}

void pt_record_copy(pt_device device, int64_t size_bytes, const char *reason,
                    const pt_memory_stats *total) {
  if (!recorders) return;
  record(
      (pt_event){.kind = PT_EVENT_COPY, .device = device, .size_bytes = size_bytes, .name = reason},
      total);
}

pt_status pt_recorder_create(int64_t capacity_bytes, pt_recorder **out_recorder) {
  PT_REQUIRE(out_recorder);
  *out_recorder = NULL;
  if (capacity_bytes < MIN_CAPACITY_BYTES || capacity_bytes > MAX_CAPACITY_BYTES) {
    return PT_FAIL(PT_ERROR_ARGUMENT, "a recorder holds from %d to %d bytes, not %" PRId64,
                   MIN_CAPACITY_BYTES, MAX_CAPACITY_BYTES, capacity_bytes);
  }
  const int64_t page_bytes = pt_round_up(capacity_bytes / 2, _Alignof(pt_event));
  pt_recorder *recorder = pt_heap_allocate(sizeof *recorder + (size_t)(2 * page_bytes));
  if (!recorder) return PT_ERROR_OUT_OF_MEMORY;
  char *pages = (char *)(recorder + 1);
  *recorder =
      (pt_recorder){.page_bytes = page_bytes, .writing = pages, .reading = pages + page_bytes};
  pt_lock(PT_LOCK_LEDGER);
  recorder->next = recorders;
  recorders = recorder;
  pt_unlock(PT_LOCK_LEDGER);
  *out_recorder = recorder;
  return PT_OK;
}

void pt_recorder_destroy(pt_recorder *recorder) {
  if (!recorder) return;
  pt_lock(PT_LOCK_LEDGER);
  pt_recorder **link = &recorders;
  while (*link != recorder) link = &(*link)->next;
  *link = recorder->next;
  pt_unlock(PT_LOCK_LEDGER);
  pt_heap_free(recorder);
}

const pt_event *pt_recorder_take(pt_recorder *recorder) {
  pt_lock(PT_LOCK_LEDGER);
  char *written = recorder->writing;
  const bool any = recorder->last_written != NULL;
  recorder->writing = recorder->reading;
  recorder->reading = written;
  recorder->written_bytes = 0;
  recorder->last_written = NULL;
  pt_unlock(PT_LOCK_LEDGER);
  return any ? (void *)written : NULL;
}

int64_t pt_recorder_dropped_count(const pt_recorder *recorder) {
  pt_lock(PT_LOCK_LEDGER);
  const int64_t count = recorder->dropped_count;
  pt_unlock(PT_LOCK_LEDGER);
  return count;
}
