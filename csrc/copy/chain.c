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

static double pick(const double *values, int64_t count, size_t index, double otherwise) {
  return count ? values[count > 1 ? index : 0] : otherwise;
}

void pt_chain_fold(const pt_chain *chain, pt_step step, size_t index, size_t at, void *factors,
                   void *offsets) {
  const pt_copy_job *job = chain->job;
  const bool wide = chain->coefficient_sizes[step] > sizeof(float);
  if (step == PT_NORMALIZE) {
    const pt_copy_options *given = &job->options;
    const double std = pick(given->std, given->std_count, index, 1);
    const double factor = pick(given->scale, given->scale_count, index, 1) / std;
    const double offset = -pick(given->mean, given->mean_count, index, 0) / std;
    if (wide) {
      ((double *)factors)[at] = factor;
      ((double *)offsets)[at] = offset;
    } else {
      ((float *)factors)[at] = (float)factor;
      ((float *)offsets)[at] = (float)offset;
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

static pt_coefficients skip(const pt_chain *chain, pt_step step, const pt_coefficients *all,
                            size_t count) {
  if (step == PT_STEP_COUNT) return (pt_coefficients){0};
  pt_coefficients rest = all[step];
  if (rest.vary) {
    const size_t size = chain->coefficient_sizes[step];
    rest.factors = (const char *)rest.factors + count * (step == PT_NORMALIZE ? size : 4);
    rest.offsets = (const char *)rest.offsets + count * size;
  }
  return rest;
}

void pt_chain_run(const pt_chain *chain, char *dst, const char *src, size_t count,
                  const pt_coefficients *coefficients) {
  _Alignas(64) char blocks[2][PT_CHAIN_BLOCK_BYTES];
  const int last = chain->stage_count - 1;
  for (size_t done = 0; done < count;) {
    const size_t left = count - done;
    const size_t next = last == 0 || left < chain->block_count ? left : chain->block_count;
    const char *from = src + done * chain->src_size;
    for (int i = 0; i <= last; i++) {
      const pt_stage *stage = &chain->stages[i];
      char *to = i == last ? dst + done * chain->dst_size : blocks[i % 2];
      const pt_coefficients with = skip(chain, stage->step, coefficients, done);
      (next < chain->min_count ? stage->scalar_kernel : stage->kernel)(to, from, next, &with);
      from = to;
    }
    done += next;
  }
}
