/* The image kernels to test: those that this CPU has, and AVX-512 by emulation where it has not. */
#ifndef PYTENSOR_TESTS_IMAGE_KERNEL_SETS_H
#define PYTENSOR_TESTS_IMAGE_KERNEL_SETS_H

#include "check.h"
#include "image/kernels/kernels.h"

/* clang-tidy is newer than the compilers that SIMDe is written for. */
#if defined(PT_HAS_X86_KERNELS) && defined(__x86_64__) && defined(__GLIBC__) &&                    \
    !defined(__clang_analyzer__)
#if __has_include(<simde/x86/avx512.h>)
#define EMULATES_AVX512
#endif
#endif

#ifdef EMULATES_AVX512
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

/* SIMDe lacks the second, and gives the first the wrong arguments. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi16(x)                                                                    \
  __builtin_convertvector((uint8_t __attribute__((vector_size(32))))(x), shorts)
#define VECTOR_TARGET
#define VECTOR_INLINE static __attribute__((noinline, unused))
#define pt_avx512_rows emulated_avx512_rows
#include "image/kernels/avx512.c"
#undef pt_avx512_rows
#endif

/* The scalar set is first. NULL past the last. */
static inline const pt_row_kernels *row_kernel_set(int index) {
  const pt_kernels *available = pt_kernels_available(index);
  if (available) return pt_row_kernels_matching(available);
#ifdef EMULATES_AVX512
  if (pt_kernels_available(index - 1) == &pt_avx2_kernels) return &emulated_avx512_rows;
#endif
  return NULL;
}

#endif
