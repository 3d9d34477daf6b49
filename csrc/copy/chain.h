/* The conversion of a copy, as a few kernels that hand a small block from one to the next. */
#ifndef PYTENSOR_COPY_CHAIN_H
#define PYTENSOR_COPY_CHAIN_H

#include "copy/job.h"
#include "copy/kernels/kernels.h"

enum { PT_MAX_STAGES = 6, PT_CHAIN_BLOCK_BYTES = 4096 };

typedef struct pt_stage {
  pt_convert_fn kernel;
  pt_convert_fn scalar_kernel; /* for fewer elements than `kernel` accepts */
  pt_step step;                /* PT_STEP_COUNT for a cast */
} pt_stage;

typedef struct pt_chain {
  const pt_copy_job *job;
  int stage_count; /* 0 if the bits are copied */
  pt_stage stages[PT_MAX_STAGES];
  size_t min_count;   /* the fewest elements that the vector kernels accept */
  size_t block_count; /* the most that fit in a block between two stages */
  size_t src_size;
  size_t dst_size;
  size_t coefficient_sizes[PT_STEP_COUNT]; /* 0 for a step that the copy lacks */
} pt_chain;

void pt_chain_build(const pt_copy_job *job, const pt_kernels *kernels, pt_chain *out_chain);

/* Writes a step's coefficients for entry `index` of its axis, as entry `at` of the two arrays. */
void pt_chain_fold(const pt_chain *chain, pt_step step, size_t index, size_t at, void *factors,
                   void *offsets);

static inline size_t pt_factor_size(const pt_chain *chain, pt_step step) {
  return step == PT_NORMALIZE ? chain->coefficient_sizes[step] : sizeof(float);
}

static inline pt_convert_fn pt_stage_kernel(const pt_chain *chain, const pt_stage *stage,
                                            size_t count) {
  return count < chain->min_count ? stage->scalar_kernel : stage->kernel;
}

void pt_chain_run_stages(const pt_chain *chain, char *dst, const char *src, size_t count,
                         const pt_coefficients *coefficients);

/* Converts `count` elements. `coefficients` has an entry for each step, and a blank one after. */
static inline void pt_chain_run(const pt_chain *chain, char *dst, const char *src, size_t count,
                                const pt_coefficients *coefficients) {
  if (chain->stage_count == 1) {
    pt_stage_kernel(chain, chain->stages, count)(dst, src, count,
                                                 &coefficients[chain->stages->step]);
  } else {
    pt_chain_run_stages(chain, dst, src, count, coefficients);
  }
}

#endif
