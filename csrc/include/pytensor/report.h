/* The ledger as text, and a leak check. Both list the buffers that were made after a mark, which
 * comes from `pt_memory_mark` or is 0 for all, on any thread, and are still alive. */
#ifndef PYTENSOR_REPORT_H
#define PYTENSOR_REPORT_H

#include "pytensor/memory.h"

/* This line of source, for the `origin` of a buffer's or a tensor's options. */
#define PT_HERE __FILE__ ":" PT_QUOTE_VALUE(__LINE__)
#define PT_QUOTE_VALUE(macro) PT_QUOTE(macro)
#define PT_QUOTE(tokens) #tokens

PT_BEGIN_DECLS

typedef struct pt_report pt_report;

/* A row for each name, origin and allocator, the largest first, and then the process's totals. The
 * caller destroys it. */
PT_API pt_status pt_report_create(int64_t since_mark, pt_report **out_report);
/* Lines for people to read, with no newline after the last. Borrowed from the report. */
PT_API const char *pt_report_text(const pt_report *report);
/* Accepts NULL. */
PT_API void pt_report_destroy(pt_report *report);

/* PT_ERROR_STATE if there is any such buffer. `pt_error_message` then has the largest rows. */
PT_API pt_status pt_memory_check_leaks(int64_t since_mark);

PT_END_DECLS

#endif
