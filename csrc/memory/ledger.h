/* The list of live buffers, in the order of their ids, and the totals. */
#ifndef PYTENSOR_MEMORY_LEDGER_H
#define PYTENSOR_MEMORY_LEDGER_H

#include "memory/record.h"

/* Refuses early what `pt_ledger_add` would refuse after the memory had been found. */
pt_status pt_ledger_check_room(int64_t size_bytes, const pt_account *account);

/* Gives the buffer its id, and charges its account. Fails past a limit. */
pt_status pt_ledger_add(pt_buffer *buffer);
void pt_ledger_remove(const pt_buffer *buffer);

/* The oldest buffer made after `mark`, or NULL. Hold PT_LOCK_LEDGER for as long as it is used. */
const pt_buffer *pt_ledger_first_after(int64_t mark);

#endif
