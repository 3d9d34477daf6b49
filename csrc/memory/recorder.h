/* How the ledger tells the recorders. Call these with PT_LOCK_LEDGER held. */
#ifndef PYTENSOR_MEMORY_RECORDER_H
#define PYTENSOR_MEMORY_RECORDER_H

#include "pytensor/recorder.h"

void pt_record_buffer(pt_event_kind kind, const pt_buffer *buffer, int64_t size_bytes,
                      const pt_memory_stats *total);
void pt_record_copy(pt_device device, int64_t size_bytes, const char *reason,
                    const pt_memory_stats *total);

#endif
