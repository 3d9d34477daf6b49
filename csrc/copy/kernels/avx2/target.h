/* AVX2 with F16C, which every CPU with AVX2 has. Only the kernels are compiled for them. */
#ifndef PYTENSOR_COPY_KERNELS_AVX2_TARGET_H
#define PYTENSOR_COPY_KERNELS_AVX2_TARGET_H

#include <immintrin.h>

#define VECTOR_BYTES 32
#define VECTOR_TARGET __attribute__((target("avx2,f16c")))
#include "copy/kernels/vector/types.h"

#endif
