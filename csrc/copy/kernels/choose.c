/* Chooses the kernels, once. */
#include <stdlib.h>
#include <string.h>

#include "base/platform.h"
#include "copy/kernels/kernels.h"
#include "pytensor/copy.h"

static pt_once chosen = PT_ONCE_INIT;
static const pt_kernels *available[4];
static const pt_kernels *active;

#ifdef PT_HAS_X86_KERNELS
#include <cpuid.h>

#define HAS_ALL(bits, wanted) (((bits) & (wanted)) == (wanted))

/* The CPU must have the instructions, and the system must save their registers. */
static int add_vector_kernels(int count) {
  enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xE6 };
  unsigned a = 0;
  unsigned b = 0;
  unsigned c = 0;
  unsigned d = 0;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !HAS_ALL(c, bit_OSXSAVE | bit_AVX | bit_F16C | bit_FMA))
    return count;
  unsigned saved = 0;
  __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!HAS_ALL(saved, SAVES_YMM) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2))
    return count;
  available[count++] = &pt_avx2_kernels;
  if (HAS_ALL(saved, SAVES_ZMM) && HAS_ALL(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512BW) &&
      HAS_ALL(c, bit_AVX512VBMI | bit_AVX512VNNI))
    available[count++] = &pt_avx512_kernels;
  return count;
}
#else
static int add_vector_kernels(int count) {
#ifdef PT_HAS_NEON_KERNELS
  available[count++] = &pt_neon_kernels;
#endif
  return count;
}
#endif

static void choose(void) {
  available[0] = &pt_scalar_kernels;
  const int count = add_vector_kernels(1);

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
