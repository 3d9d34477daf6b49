/* Open addressing, never more than half full. */
#include "run/ort/block_table.h"

#include "memory/heap.h"

enum { FIRST_CAPACITY = 64 };

/* The slot that has this block, or the empty one where it would go. */
static size_t slot_of(const pt_block_table *table, const void *data) {
  const uint64_t mixed = (uint64_t)(uintptr_t)data * UINT64_C(0x9E3779B97F4A7C15);
  size_t slot = (size_t)(mixed >> 32) & (table->capacity - 1);
  while (table->slots[slot] && pt_buffer_data(table->slots[slot]) != data)
    slot = (slot + 1) & (table->capacity - 1);
  return slot;
}

static void place(pt_block_table *table, pt_buffer *block) {
  table->slots[slot_of(table, pt_buffer_data(block))] = block;
}

static bool grow(pt_block_table *table) {
  const pt_block_table old = *table;
  const size_t capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
  pt_buffer **slots = (pt_buffer **)pt_heap_allocate_zeroed(capacity * sizeof *slots);
  if (!slots) return false;
  *table = (pt_block_table){slots, capacity, old.count};
  for (size_t i = 0; i < old.capacity; i++) {
    if (old.slots[i]) place(table, old.slots[i]);
  }
  pt_heap_free((void *)old.slots);
  return true;
}

bool pt_block_table_insert(pt_block_table *table, pt_buffer *block) {
  if (2 * (table->count + 1) > table->capacity && !grow(table)) return false;
  place(table, block);
  table->count++;
  return true;
}

pt_buffer *pt_block_table_find(const pt_block_table *table, const void *data) {
  return table->count ? table->slots[slot_of(table, data)] : NULL;
}

pt_buffer *pt_block_table_remove(pt_block_table *table, const void *data) {
  if (!table->count) return NULL;
  size_t slot = slot_of(table, data);
  pt_buffer *found = table->slots[slot];
  if (!found) return NULL;
  table->slots[slot] = NULL;
  table->count--;
  /* Whatever follows may have been pushed past this slot: place it again. */
  for (;;) {
    slot = (slot + 1) & (table->capacity - 1);
    pt_buffer *next = table->slots[slot];
    if (!next) return found;
    table->slots[slot] = NULL;
    place(table, next);
  }
}
