#include "copy/chain.h"

static size_t size_of(pt_dtype dtype) {
  return dtype == PT_ODD_FLOAT32 ? sizeof(float) : pt_dtype_find(dtype)->size_bytes;
}

static bool is_float(pt_dtype dtype) {
  return pt_dtype_find(dtype)->kind == PT_KIND_FLOAT;
}

/* Whether float32 cannot hold all its values. */
static bool is_wide(pt_dtype dtype) {
  return dtype != PT_FLOAT32 && size_of(dtype) >= 4;
}

typedef struct builder {
  pt_chain *chain;
  const pt_conversions *fast;
  pt_dtype dtype; /* what the stages so far produce */
  size_t widest;  /* of what passes between two of them */
} builder;

static void append(builder *so_far, pt_stage stage, pt_dtype result) {
  pt_chain *chain = so_far->chain;
  if (chain->stage_count && size_of(so_far->dtype) > so_far->widest)
    so_far->widest = size_of(so_far->dtype);
  if (!stage.kernel) stage.kernel = stage.scalar_kernel;
  chain->stages[chain->stage_count++] = stage;
  so_far->dtype = result == PT_ODD_FLOAT32 ? PT_FLOAT32 : result;
}

#define STAGE(so_far, entry, step)                                                                 \
  (pt_stage) {                                                                                     \
    (so_far)->fast->entry, pt_scalar_conversions.entry, step                                       \
  }

/* A type between two others that changes nothing in the result. */
static pt_dtype hub_between(pt_dtype from, pt_dtype to) {
  /* Every integer that float32 would round is past float16's range anyway. */
  if (is_wide(from) && is_float(to))
    return to == PT_FLOAT16 && !is_float(from) ? PT_FLOAT32 : PT_ODD_FLOAT32;
  return is_float(to) && to != PT_FLOAT64   ? PT_FLOAT32
         : is_float(from) && !is_wide(from) ? PT_FLOAT32
                                            : PT_INT32;
}

static void append_cast(builder *so_far, pt_dtype to) {
  if (so_far->dtype == to) return;
  if (!pt_scalar_conversions.cast[so_far->dtype][to]) {
    const pt_dtype hub = hub_between(so_far->dtype, to);
    append(so_far, STAGE(so_far, cast[so_far->dtype][hub], PT_STEP_COUNT), hub);
  }
  append(so_far, STAGE(so_far, cast[so_far->dtype][to], PT_STEP_COUNT), to);
}

static size_t zero_point_size(const pt_copy_side *side) {
  if (!side->quantization) return 0;
  return is_wide(side->dtype) ? sizeof(int64_t) : sizeof(float);
}

void pt_chain_build(const pt_copy_job *job, const pt_kernels *kernels, pt_chain *out_chain) {
  *out_chain = (pt_chain){.job = job,
                          .min_count = kernels->min_count,
                          .src_size = size_of(job->src.dtype),
                          .dst_size = size_of(job->dst.dtype),
                          .coefficient_sizes = {[PT_DEQUANTIZE] = zero_point_size(&job->src),
                                                [PT_QUANTIZE] = zero_point_size(&job->dst)}};
  builder so_far = {out_chain, kernels->conversions, job->src.dtype, sizeof(float)};
  if (job->src.quantization)
    append(&so_far, STAGE(&so_far, dequantize[job->src.dtype], PT_DEQUANTIZE), PT_FLOAT32);
  if (pt_job_normalizes(job)) {
    const pt_dtype working =
        is_wide(job->src.dtype) || is_wide(job->dst.dtype) ? PT_FLOAT64 : PT_FLOAT32;
    out_chain->coefficient_sizes[PT_NORMALIZE] = size_of(working);
    if (working == PT_FLOAT64 || !pt_scalar_conversions.normalize[so_far.dtype])
      append_cast(&so_far, working);
    append(&so_far, STAGE(&so_far, normalize[so_far.dtype], PT_NORMALIZE), working);
  }
  if (job->dst.quantization) {
    append_cast(&so_far, PT_FLOAT32);
    append(&so_far, STAGE(&so_far, quantize[job->dst.dtype], PT_QUANTIZE), job->dst.dtype);
  }
  append_cast(&so_far, job->dst.dtype);
  out_chain->block_count = PT_CHAIN_BLOCK_BYTES / so_far.widest;
}

void pt_chain_fold(const pt_chain *chain, pt_step step, size_t index, size_t at, void *factors,
                   void *offsets) {
  const pt_copy_job *job = chain->job;
  const bool wide = chain->coefficient_sizes[step] > sizeof(float);
  if (step == PT_NORMALIZE) {
    const pt_affine affine = pt_job_affine(job, index);
    if (wide) {
      ((double *)factors)[at] = affine.factor;
      ((double *)offsets)[at] = affine.offset;
    } else {
      ((float *)factors)[at] = (float)affine.factor;
      ((float *)offsets)[at] = (float)affine.offset;
    }
    return;
  }
  const pt_quantization *given = (step == PT_QUANTIZE ? &job->dst : &job->src)->quantization;
  ((float *)factors)[at] = (float)given->scales[index];
  if (wide) {
    ((int64_t *)offsets)[at] = given->zero_points[index];
  } else {
    ((float *)offsets)[at] = (float)given->zero_points[index];
  }
}

static void run_block(const pt_chain *chain, char *dst, const char *src, size_t count,
                      const pt_coefficients *coefficients) {
  _Alignas(PT_LINE_BYTES) char blocks[2][PT_CHAIN_BLOCK_BYTES];
  for (int i = 0; i < chain->stage_count; i++) {
    const pt_stage *stage = &chain->stages[i];
    char *to = i == chain->stage_count - 1 ? dst : blocks[i % 2];
    pt_stage_kernel(chain, stage, count)(to, src, count, &coefficients[stage->step]);
    src = to;
  }
}

void pt_chain_run_stages(const pt_chain *chain, char *dst, const char *src, size_t count,
                         const pt_coefficients *coefficients) {
  if (count <= chain->block_count) {
    run_block(chain, dst, src, count, coefficients);
    return;
  }
  pt_coefficients rest[PT_STEP_COUNT + 1] = {{0}};
  for (size_t done = 0; done < count; done += chain->block_count) {
    for (int step = 0; step < PT_STEP_COUNT; step++) {
      rest[step] = coefficients[step];
      if (!rest[step].vary) continue;
      rest[step].factors =
          (const char *)rest[step].factors + done * pt_factor_size(chain, (pt_step)step);
      rest[step].offsets = (const char *)rest[step].offsets + done * chain->coefficient_sizes[step];
    }
    run_block(chain, dst + done * chain->dst_size, src + done * chain->src_size,
              count - done < chain->block_count ? count - done : chain->block_count, rest);
  }
}
