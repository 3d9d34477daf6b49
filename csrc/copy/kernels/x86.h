/* The x86 intrinsics, for kernels that name their own target. */
#ifndef PYTENSOR_COPY_KERNELS_X86_H
#define PYTENSOR_COPY_KERNELS_X86_H

#include <immintrin.h>

#include "base/platform.h"

#if PT_HIDES_INTRINSICS
/* Each needs those before it. */
/* clang-format off */
#include <pmmintrin.h>
#include <tmmintrin.h>
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#include <avx512fintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#include <avx512vbmiintrin.h>
#include <avx512vnniintrin.h>
/* clang-format on */
#endif

#endif
