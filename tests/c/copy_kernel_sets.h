/* The kernel sets to test: those that this CPU has, and AVX-512 by emulation where it can be built.
 *
 * The emulation compiles the library's own AVX-512 source against SIMDe. The conversions that SIMDe
 * lacks are supplied here, from plain C or from the same instruction at 128 bits. */
#ifndef PYTENSOR_TESTS_COPY_KERNEL_SETS_H
#define PYTENSOR_TESTS_COPY_KERNEL_SETS_H

#include "check.h"
#include "copy/kernels/kernels.h"

#if defined(PT_HAS_X86_KERNELS) && defined(__x86_64__) && defined(__GLIBC__)
#define CAN_EMULATE_AVX512
/* clang-tidy is newer than the compilers that SIMDe and these builtins are written for. */
#if __has_include(<simde/x86/avx512.h>) && !defined(__clang_analyzer__)
#define EMULATES_AVX512
#endif
#endif

#ifdef EMULATES_AVX512
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define VECTOR_OF(type, count) type __attribute__((vector_size((count) * sizeof(type))))
#define CONVERT(x, from, to, count)                                                                \
  __builtin_convertvector((VECTOR_OF(from, count))(x), VECTOR_OF(to, count))
#define SATURATE(x, to, high)                                                                      \
  CONVERT(_mm512_min_epu32(x, _mm512_set1_epi32(high)), uint32_t, to, 16)

#define BY_QUARTERS(name, in_bytes, in_type, out_bytes, out_type, instruction)                     \
  __attribute__((target("f16c"))) static void name(char *out, const char *in) {                    \
    for (int i = 0; i < 4; i++) {                                                                  \
      in_type x = {0};                                                                             \
      memcpy(&x, in + i * (in_bytes), in_bytes);                                                   \
      const out_type y = instruction;                                                              \
      memcpy(out + i * (out_bytes), &y, out_bytes);                                                \
    }                                                                                              \
  }
BY_QUARTERS(widen_halves, 8, VECTOR_OF(short, 8), 16, VECTOR_OF(float, 4),
            __builtin_ia32_vcvtph2ps(x))
BY_QUARTERS(narrow_to_halves, 16, VECTOR_OF(float, 4), 8, VECTOR_OF(short, 8),
            __builtin_ia32_vcvtps2ph(x, 0))
BY_QUARTERS(round_floats, 16, VECTOR_OF(float, 4), 16, VECTOR_OF(int, 4),
            __builtin_ia32_cvtps2dq(x))
#define THROUGH(function, in_type, out_type, x)                                                    \
  ({                                                                                               \
    const in_type in = x;                                                                          \
    out_type out;                                                                                  \
    function((char *)&out, (const char *)&in);                                                     \
    out;                                                                                           \
  })

#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepi16_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepi32_epi64
#undef _mm512_cvtepi32_pd
#undef _mm512_cvtps_pd
#undef _mm512_cvtusepi32_epi8
#undef _mm512_cvtusepi32_epi16
#undef _mm512_cvtph_ps
#undef _mm512_maskz_cvtps_ph
#undef _mm512_cvtps_epi32
#define _mm512_cvtepi8_epi32(x) CONVERT(x, int8_t, int32_t, 16)
#define _mm512_cvtepu8_epi32(x) CONVERT(x, uint8_t, int32_t, 16)
#define _mm512_cvtepi16_epi32(x) CONVERT(x, int16_t, int32_t, 16)
#define _mm512_cvtepu16_epi32(x) CONVERT(x, uint16_t, int32_t, 16)
#define _mm512_cvtepi32_epi64(x) CONVERT(x, int32_t, int64_t, 8)
#define _mm512_cvtepi32_pd(x) CONVERT(x, int32_t, double, 8)
#define _mm512_cvtps_pd(x) CONVERT(x, float, double, 8)
#define _mm512_cvtusepi32_epi8(x) (__m128i) SATURATE(x, uint8_t, UINT8_MAX)
#define _mm512_cvtusepi32_epi16(x) SATURATE(x, uint16_t, UINT16_MAX)
#define _mm512_cvtph_ps(x) THROUGH(widen_halves, __m256i, __m512, x)
#define _mm512_maskz_cvtps_ph(all, x, nearest) THROUGH(narrow_to_halves, __m512, __m256i, x)
#define _mm512_cvtps_epi32(x) THROUGH(round_floats, __m512, __m512i, x)

#define VECTOR_TARGET
/* Inlined, the emulation would take minutes to compile. */
#define VECTOR_INLINE static __attribute__((noinline, unused))
#define pt_avx512_kernels emulated_avx512_kernels
#include "copy/kernels/avx512/convert.c"
#endif

/* NULL past the last. */
static inline const pt_kernels *kernel_set(int index) {
  int count = 0;
  while (pt_kernels_available(count)) count++;
  if (index < count) return pt_kernels_available(index);
#if defined(EMULATES_AVX512)
  /* Its moves are AVX2's, and run on the CPU itself. */
  if (index == count && count > 1) return &emulated_avx512_kernels;
#elif defined(CAN_EMULATE_AVX512)
  const bool simde_is_required = getenv("CI") != NULL;
  CHECK(!simde_is_required);
#endif
  return NULL;
}

static inline void list_kernel_sets(void) {
  for (int set = 0; kernel_set(set); set++)
    printf("testing %s%s\n", kernel_set(set)->name,
           kernel_set(set) == pt_kernels_available(set) ? "" : " (emulated)");
}

#endif
