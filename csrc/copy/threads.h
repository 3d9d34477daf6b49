/* The threads that share large copies. They start on first use and sleep between copies. */
#ifndef PYTENSOR_COPY_THREADS_H
#define PYTENSOR_COPY_THREADS_H

#include <stddef.h>

/* Calls `work` on the calling thread and on up to `thread_count - 1` others, and returns when all
 * have. A helper that is busy or slow to wake is left out, so each call takes pieces of the job
 * until none is left. */
void pt_threads_share(void (*work)(void *context), void *context, size_t thread_count);

#endif
