/* The list of live buffers, in the order of their ids, and the totals. */
#ifndef PYTENSOR_MEMORY_LEDGER_H
#define PYTENSOR_MEMORY_LEDGER_H

#include "memory/record.h"

/* Refuses early what `pt_ledger_add` would refuse after the memory had been found. */
pt_status pt_ledger_check_room(int64_t size_bytes, const pt_account *account);

/* Gives the buffer its id, and charges its account. Fails past a limit. */
pt_status pt_ledger_add(pt_buffer *buffer);
void pt_ledger_remove(pt_buffer *buffer);

/* Changes what the buffer counts for, even past a limit, unless it has just been removed. */
void pt_ledger_recount(pt_buffer *buffer, int64_t counted_bytes);
/* Whether a limit applies to the buffer, and whether it leaves room for this much more. */
bool pt_ledger_limits(const pt_buffer *buffer);
pt_status pt_ledger_check_growth(const pt_buffer *buffer, int64_t size_bytes);

/* The oldest buffer made after `mark`, or NULL. Hold PT_LOCK_LEDGER for as long as it is used. */
const pt_buffer *pt_ledger_first_after(int64_t mark);

#endif
