/* What one port of a binding points at. A slot can outlive its binding, as Python's GraphTensor
 * does. Any thread may read or assign it, even during a run, which holds what it began with. */
#ifndef PYTENSOR_RUN_SLOT_H
#define PYTENSOR_RUN_SLOT_H

#include "run/contract.h"

typedef enum pt_content_kind {
  PT_CONTENT_NONE,
  PT_CONTENT_GIVEN,  /* the caller's memory, which the caller may still write */
  PT_CONTENT_RESULT, /* a run's. As an input's, it is read-only and never changes */
  PT_CONTENT_HOSTS   /* only the host knows, and looks before each run; there is no tensor */
} pt_content_kind;

typedef struct pt_content {
  pt_content_kind kind;
  pt_tensor *tensor;
} pt_content;

typedef struct pt_slot {
  pt_contract *contract;
  bool is_input;
  atomic_size_t references;
  /* Under the lock. */
  pt_content now;
  pt_content initial; /* what a restart goes back to, if it has advanced from that */
  bool has_advanced;
  bool is_carried;
} pt_slot;

/* The slots of one binding, on a list of its model's so that a reset can empty it. */
typedef struct pt_slot_table {
  pt_slot **slots; /* one for each port, under the lock; NULL once it has been emptied */
  struct pt_slot_table *next;
  struct pt_slot_table **link; /* what points at it */
} pt_slot_table;

/* NULL, with the error set, if there is no memory. */
pt_slot *pt_slot_create(pt_contract *contract, bool is_input);
PT_RUN_INTERNAL void pt_slot_retain(pt_slot *slot);
PT_RUN_INTERNAL void pt_slot_release(pt_slot *slot);

/* Releases an array of slots, which may be NULL or have NULLs, and frees it. */
void pt_slots_destroy(pt_slot **slots, size_t count);

/* The caller releases the tensor. */
PT_RUN_INTERNAL pt_content pt_slot_read(pt_slot *slot);
PT_RUN_INTERNAL pt_content pt_slot_read_initial(pt_slot *slot);

/* Whether an output may be given memory. `memory` is NULL if it is not known yet. */
PT_RUN_INTERNAL pt_status pt_slot_check_giving(pt_slot *slot, const pt_tensor *memory);

/* Both retain the tensor, which has been checked. Assigning also replaces the initial state. */
PT_RUN_INTERNAL void pt_slot_assign(pt_slot *slot, pt_content content);
PT_RUN_INTERNAL void pt_slot_advance(pt_slot *slot, pt_content content);

/* These need the lock. Each returns a tensor for the caller to release once that is given up, and
 * the first takes the new one over. */
pt_tensor *pt_slot_advance_locked(pt_slot *slot, pt_content content);
pt_tensor *pt_slot_restart_locked(pt_slot *slot);
/* Makes what it holds now its initial state. */
pt_tensor *pt_slot_settle_locked(pt_slot *slot);

#endif
