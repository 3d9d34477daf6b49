/* The image kernels to test: those that this CPU has, and AVX-512 by emulation. */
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

/* SIMDe gives the first the wrong arguments, and lacks the others. */
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi16(x)                                                                    \
  __builtin_convertvector((uint8_t __attribute__((vector_size(32))))(x), shorts)
#undef _mm512_cvtusepi32_epi8
#define _mm512_cvtusepi32_epi8(x)                                                                  \
  (__m128i) __builtin_convertvector((uints)_mm512_min_epu32(x, _mm512_set1_epi32(UINT8_MAX)),      \
                                    uint8_t __attribute__((vector_size(16))))
#define VECTOR_TARGET
#define VECTOR_INLINE static __attribute__((noinline, unused))
#define pt_avx512_rows emulated_avx512_rows
#include "image/kernels/avx512.c"
#undef pt_avx512_rows
#endif

/* The scalar set is first. NULL past the last. */
static inline const pt_row_kernels *row_kernel_set(int index) {
  int count = 0;
  while (pt_kernels_available(count)) count++;
  if (index < count) return pt_row_kernels_matching(pt_kernels_available(index));
#ifdef EMULATES_AVX512
  /* Its gathers are AVX2's, and run on the CPU itself. */
  if (index == count && count > 1) return &emulated_avx512_rows;
#endif
  return NULL;
}

#endif
