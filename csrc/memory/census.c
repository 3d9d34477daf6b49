#include "base/fail.h"
#include "memory/buffer.h"
#include "memory/heap.h"
#include "memory/ledger.h"
#include "memory/locks.h"
#include "memory/packed_text.h"
#include "pytensor/memory.h"

/* One allocation: the strings follow the entries. */
struct pt_census {
  int64_t count;
  pt_allocation_description entries[];
};

static pt_census *describe_from(const pt_buffer *first) {
  size_t count = 0;
  size_t text_size = 0;
  for (const pt_buffer *buffer = first; buffer; buffer = pt_reveal(buffer->newer)) {
    count++;
    text_size += pt_text_size(buffer->allocator_name) + pt_text_size(buffer->name) +
                 pt_text_size(buffer->origin);
  }
  pt_census *census =
      pt_heap_allocate(sizeof *census + count * sizeof census->entries[0] + text_size);
  if (!census) return NULL;
  census->count = 0;
  char *cursor = (char *)(census->entries + count);
  for (const pt_buffer *buffer = first; buffer; buffer = pt_reveal(buffer->newer)) {
    pt_allocation_description entry = pt_buffer_description(buffer);
    entry.allocator_name = pt_text_pack(entry.allocator_name, &cursor);
    entry.name = pt_text_pack(entry.name, &cursor);
    entry.origin = pt_text_pack(entry.origin, &cursor);
    census->entries[census->count++] = entry;
  }
  return census;
}

pt_status pt_census_take(int64_t since_mark, pt_census **out_census) {
  PT_REQUIRE(out_census);
  pt_lock(PT_LOCK_LEDGER);
  *out_census = describe_from(pt_ledger_first_after(since_mark));
  pt_unlock(PT_LOCK_LEDGER);
  return *out_census ? PT_OK : PT_ERROR_OUT_OF_MEMORY;
}

int64_t pt_census_count(const pt_census *census) {
  return census->count;
}

const pt_allocation_description *pt_census_at(const pt_census *census, int64_t index) {
  return index >= 0 && index < census->count ? &census->entries[index] : NULL;
}

void pt_census_destroy(pt_census *census) {
  pt_heap_free(census);
}
