#include "services/heap_trim.h"

#include "base/platform.h"

void heap_trim(void) {
  pt_system_trim_heap();
}
