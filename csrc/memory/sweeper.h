/* The thread that has the pool give memory back, even while the program does nothing. */
#ifndef PYTENSOR_MEMORY_SWEEPER_H
#define PYTENSOR_MEMORY_SWEEPER_H

#include <stdbool.h>
#include <stdint.h>

/* Only a test changes it, before the first start. */
extern int64_t pt_sweeper_period_ns;

/* Has `sweep` called every few seconds until it returns false, unless that is being done already.
 * If no thread can be started, the next call tries again. */
void pt_sweeper_start(bool (*sweep)(void));

#endif
