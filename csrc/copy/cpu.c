/* Chooses the kernels, once. */
#include <stdlib.h>
#include <string.h>

#include "copy/kernels/kernels.h"
#include "core/platform.h"
#include "pytensor/copy.h"

static pt_once chosen = PT_ONCE_INIT;
static const pt_kernels *available[4];
static const pt_kernels *active;

static void choose(void) {
  int count = 0;
  available[count++] = &pt_scalar_kernels;

  /* A cap that names nothing this CPU has is above all that it has. */
  const char *cap = getenv("PYTENSOR_ISA");
  for (int i = 0; i < count; i++) {
    active = available[i];
    if (cap && strcmp(cap, active->name) == 0) break;
  }
}

const pt_kernels *pt_kernels_active(void) {
  pt_call_once(&chosen, choose);
  return active;
}

const pt_kernels *pt_kernels_available(int index) {
  pt_call_once(&chosen, choose);
  return available[index];
}

void pt_kernels_activate(const pt_kernels *kernels) {
  pt_call_once(&chosen, choose);
  active = kernels;
}

const char *pt_copy_isa(void) {
  return pt_kernels_active()->name;
}
