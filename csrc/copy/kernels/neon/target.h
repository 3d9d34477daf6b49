/* NEON, which every 64-bit Arm CPU has. */
#ifndef PYTENSOR_COPY_KERNELS_NEON_TARGET_H
#define PYTENSOR_COPY_KERNELS_NEON_TARGET_H

#include <arm_neon.h>

#define VECTOR_BYTES 16
#define VECTOR_TARGET
#include "copy/kernels/vector/types.h"

#endif
