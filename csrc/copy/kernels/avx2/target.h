/* AVX2 with F16C and FMA, which every CPU with AVX2 has. Only the kernels are compiled for them. */
#ifndef PYTENSOR_COPY_KERNELS_AVX2_TARGET_H
#define PYTENSOR_COPY_KERNELS_AVX2_TARGET_H

#include "copy/kernels/x86.h"

#define VECTOR_BYTES 32
#define VECTOR_TARGET __attribute__((target("avx2,f16c,fma")))
#include "copy/kernels/vector/types.h"

VECTOR_INLINE __m256i load_lanes(const char *first, const char *last) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const void *)first)),
                                 _mm_loadu_si128((const void *)last), 1);
}

VECTOR_INLINE void store_lanes(char *first, char *last, __m256i x) {
  _mm_storeu_si128((void *)first, _mm256_castsi256_si128(x));
  _mm_storeu_si128((void *)last, _mm256_extracti128_si256(x, 1));
}

#endif
