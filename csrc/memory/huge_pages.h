/* Moving resident pages to another address, which costs far less than faulting in new ones. */
#ifndef PYTENSOR_MEMORY_HUGE_PAGES_H
#define PYTENSOR_MEMORY_HUGE_PAGES_H

#include "base/platform.h"

#define PT_HUGE_PAGE_BYTES ((int64_t)2 << 20)

typedef enum pt_move_outcome {
  PT_MOVED,     /* `from` is no longer mapped */
  PT_NOT_MOVED, /* both are as they were */
  PT_MOVE_LOST  /* `from` is as it was, but `to` may have become another's: never touch it again */
} pt_move_outcome;

/* Both are one aligned huge page's worth of our own mapped memory. */
pt_move_outcome pt_huge_page_move(void *from, void *to);

#endif
