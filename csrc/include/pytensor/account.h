/* Accounts: what one part of a program holds, such as one model, with a limit of its own.
 *
 * A buffer is charged to at most one account, from the moment of the charge until it is freed. */
#ifndef PYTENSOR_ACCOUNT_H
#define PYTENSOR_ACCOUNT_H

#include "pytensor/memory.h"

PT_BEGIN_DECLS

/* A negative limit is none. The caller releases the account, and its buffers may outlive that. */
PT_API pt_status pt_account_create(int64_t limit_bytes, pt_account **out_account);
PT_API void pt_account_retain(pt_account *account);
PT_API void pt_account_release(pt_account *account);

/* From 1, never reused. A buffer's description has it as `account_id`. */
PT_API int64_t pt_account_id(const pt_account *account);

/* Charges a buffer that exists, even past the limit, unless it has an account already. Accepts a
 * NULL buffer. To be refused past the limit, name the account in `pt_buffer_options`. */
PT_API void pt_account_charge(pt_account *account, pt_buffer *buffer);

/* The totals of its buffers. Its peak is that of the bytes in use and borrowed together, and
 * `bytes_cached` and `bytes_copied` are 0. Set `struct_size` first. */
PT_API pt_status pt_account_get_stats(const pt_account *account, pt_memory_stats *out_stats);

/* Restarts its peak from what it holds now. */
PT_API void pt_account_reset_peak(pt_account *account);

PT_END_DECLS

#endif
