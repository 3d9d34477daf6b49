#include "run/slot.h"

#include "base/fail.h"
#include "memory/heap.h"
#include "run/lock.h"

pt_slot *pt_slot_create(pt_contract *contract, bool is_input) {
  pt_slot *slot = pt_heap_allocate_zeroed(sizeof *slot);
  if (!slot) return NULL;
  pt_contract_retain(contract);
  slot->contract = contract;
  slot->is_input = is_input;
  atomic_init(&slot->references, 1);
  return slot;
}

void pt_slot_retain(pt_slot *slot) {
  atomic_fetch_add_explicit(&slot->references, 1, memory_order_relaxed);
}

void pt_slot_release(pt_slot *slot) {
  if (!slot || atomic_fetch_sub_explicit(&slot->references, 1, memory_order_acq_rel) != 1) return;
  pt_tensor_release(slot->now.tensor);
  pt_tensor_release(slot->initial.tensor);
  pt_contract_release(slot->contract);
  pt_heap_free(slot);
}

void pt_slots_destroy(pt_slot **slots, size_t count) {
  for (size_t i = 0; slots && i < count; i++) pt_slot_release(slots[i]);
  pt_heap_free((void *)slots);
}

static pt_content read_content(const pt_content *held) {
  pt_run_lock();
  const pt_content content = *held;
  pt_tensor_retain(content.tensor);
  pt_run_unlock();
  return content;
}

pt_content pt_slot_read(pt_slot *slot) {
  return read_content(&slot->now);
}

pt_content pt_slot_read_initial(pt_slot *slot) {
  return read_content(&slot->initial);
}

pt_status pt_slot_check_giving(pt_slot *slot, const pt_tensor *memory) {
  if (slot->is_input) return PT_OK;
  pt_run_lock();
  const bool is_carried = slot->is_carried;
  pt_run_unlock();
  if (is_carried)
    return PT_FAIL(PT_ERROR_STATE, "%s is carried, so it cannot have memory given",
                   slot->contract->terms.label);
  return memory ? pt_contract_require_writable(slot->contract, memory) : PT_OK;
}

pt_tensor *pt_slot_advance_locked(pt_slot *slot, pt_content content) {
  const pt_content before = slot->now;
  slot->now = content;
  if (!slot->is_input || slot->has_advanced) return before.tensor;
  slot->initial = before;
  slot->has_advanced = true;
  return NULL;
}

pt_tensor *pt_slot_settle_locked(pt_slot *slot) {
  pt_tensor *initial = slot->initial.tensor;
  slot->initial = (pt_content){PT_CONTENT_NONE, NULL};
  slot->has_advanced = false;
  return initial;
}

pt_tensor *pt_slot_restart_locked(pt_slot *slot) {
  if (!slot->has_advanced) return NULL;
  const pt_content advanced = slot->now;
  slot->now = slot->initial;
  slot->initial = advanced;
  return pt_slot_settle_locked(slot);
}

void pt_slot_assign(pt_slot *slot, pt_content content) {
  pt_tensor_retain(content.tensor);
  pt_run_lock();
  pt_tensor *before = slot->now.tensor;
  slot->now = content;
  pt_tensor *initial = pt_slot_settle_locked(slot);
  pt_run_unlock();
  pt_tensor_release(before);
  pt_tensor_release(initial);
}

void pt_slot_advance(pt_slot *slot, pt_content content) {
  pt_tensor_retain(content.tensor);
  pt_run_lock();
  pt_tensor *before = pt_slot_advance_locked(slot, content);
  pt_run_unlock();
  pt_tensor_release(before);
}
