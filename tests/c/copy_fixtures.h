/* What the tests of the copy engine share: seeded data, guard pages and a reference conversion. */
#ifndef PYTENSOR_TESTS_COPY_FIXTURES_H
#define PYTENSOR_TESTS_COPY_FIXTURES_H

#include "check.h"
#include "copy/chain.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#else
#include <sys/mman.h>
#endif

static inline uint64_t random_bits(void) {
  static uint64_t state = 0x9E3779B97F4A7C15U;
  state ^= state << 13;
  state ^= state >> 7;
  state ^= state << 17;
  return state;
}

static inline int64_t random_below(int64_t limit) {
  return (int64_t)((random_bits() >> 11) % (uint64_t)limit);
}

/* Random bits are mostly huge or tiny, so wide types get stretches of small numbers and ties. */
static inline void fill_randomly(char *memory, size_t size_bytes, pt_dtype dtype) {
  const size_t size = (size_t)pt_dtype_size_bytes(dtype);
  bool small = false;
  for (size_t at = 0; at < size_bytes; at += size) {
    if (random_below(40) == 0) small = !small;
    const int64_t number = random_below(1200) - 600;
    union {
      uint64_t bits[2];
      int64_t i64;
      int32_t i32;
      double f64;
      float f32;
    } value = {{random_bits(), random_bits()}};
    if (small && dtype == PT_INT64) value.i64 = number;
    if (small && dtype == PT_INT32) value.i32 = (int32_t)number;
    if (small && dtype == PT_FLOAT64) value.f64 = (double)number / 2;
    if (small && dtype == PT_FLOAT32) value.f32 = (float)number / 2;
    memcpy(memory + at, &value, size < size_bytes - at ? size : size_bytes - at);
  }
}

/* Memory between two pages that any access faults on. It lasts as long as the program. */
typedef struct fenced {
  char *start;
  size_t size_bytes;
} fenced;

static inline fenced fenced_map(size_t size_bytes) {
  const size_t guard_bytes = 65536; /* a whole number of pages everywhere */
  CHECK(size_bytes % guard_bytes == 0);
#ifdef _WIN32
  char *all = VirtualAlloc(NULL, size_bytes + 2 * guard_bytes, MEM_RESERVE, PAGE_NOACCESS);
  CHECK(all && VirtualAlloc(all + guard_bytes, size_bytes, MEM_COMMIT, PAGE_READWRITE));
#else
  char *all = mmap(NULL, size_bytes + 2 * guard_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  CHECK(all != MAP_FAILED && mprotect(all + guard_bytes, size_bytes, PROT_READ | PROT_WRITE) == 0);
#endif
  return (fenced){all + guard_bytes, size_bytes};
}

/* Room for `size_bytes` that touches one guard or the other. */
static inline char *fenced_place(fenced memory, size_t size_bytes, bool at_end) {
  return at_end ? memory.start + memory.size_bytes - size_bytes : memory.start;
}

static inline void convert_real(const pt_copy_job *job) {
  pt_chain chain;
  pt_chain_build(job, &pt_scalar_kernels, &chain);
  double values[PT_STEP_COUNT][2];
  pt_coefficients coefficients[PT_STEP_COUNT + 1] = {{0}};
  for (int step = 0; step < PT_STEP_COUNT; step++) {
    coefficients[step] = (pt_coefficients){&values[step][0], &values[step][1], false};
    if (chain.coefficient_sizes[step])
      pt_chain_fold(&chain, (pt_step)step, 0, 0, &values[step][0], &values[step][1]);
  }
  if (!chain.stage_count) memcpy(job->dst.data, job->src.data, chain.dst_size);
  if (chain.stage_count) pt_chain_run(&chain, job->dst.data, job->src.data, 1, coefficients);
}

/* Converts the first element of a job with the scalar kernels, and no plan. */
static inline void convert_element(const pt_copy_job *job) {
  if (pt_dtype_find(job->dst.dtype)->kind != PT_KIND_COMPLEX) {
    convert_real(job);
    return;
  }
  const bool from_complex = job->src.dtype == job->dst.dtype;
  pt_copy_job part = *job;
  part.dst.dtype = job->dst.dtype == PT_COMPLEX64 ? PT_FLOAT32 : PT_FLOAT64;
  if (from_complex) part.src.dtype = part.dst.dtype;
  convert_real(&part);
  const size_t size = (size_t)pt_dtype_size_bytes(part.dst.dtype);
  part.dst.data += size;
  part.src.data += size;
  part.options.mean_count = 0;
  memset(part.dst.data, 0, size);
  if (from_complex) convert_real(&part);
}

#endif
