/* Normalising pixels and then quantising them is nearly one multiplication and one addition. The
 * roundings differ, so the short form is used only once it has agreed on all 256 values. */
#include <string.h>

#include "copy/chain.h"
#include "core/shape.h"

enum { MIN_ELEMENTS = 16384, VALUE_COUNT = 256 };

static void run_on_every_value(const pt_copy_job *job, size_t channel_count, char *out_results) {
  uint8_t values[VALUE_COUNT];
  for (int i = 0; i < VALUE_COUNT; i++) values[i] = (uint8_t)i;
  pt_chain chain;
  pt_chain_build(job, pt_kernels_active(), &chain);
  float factors[PT_STEP_COUNT];
  float offsets[PT_STEP_COUNT];
  pt_coefficients coefficients[PT_STEP_COUNT + 1] = {{0}};
  for (int step = 0; step < PT_STEP_COUNT; step++)
    coefficients[step] = (pt_coefficients){&factors[step], &offsets[step], false};
  if (job->dst.quantization) pt_chain_fold(&chain, PT_QUANTIZE, 0, PT_QUANTIZE, factors, offsets);
  for (size_t i = 0; i < channel_count; i++) {
    pt_chain_fold(&chain, PT_NORMALIZE, i, PT_NORMALIZE, factors, offsets);
    pt_chain_run(&chain, out_results + i * VALUE_COUNT, (const char *)values, VALUE_COUNT,
                 coefficients);
  }
}

bool pt_job_try_quantize_shortcut(const pt_copy_job *job) {
  const pt_quantization *quantization = job->dst.quantization;
  if (!quantization || quantization->count != 1 || pt_dtype_size_bytes(job->dst.dtype) != 1 ||
      job->src.dtype != PT_UINT8 || job->src.quantization)
    return false;
  const int32_t axis = job->step_axes[PT_NORMALIZE];
  const int64_t channel_count = axis < 0 ? 1 : job->shape[axis];
  if (channel_count > PT_MAX_CHANNELS || pt_shape_count(job->rank, job->shape) < MIN_ELEMENTS)
    return false;

  double scales[PT_MAX_CHANNELS];
  double means[PT_MAX_CHANNELS];
  for (int64_t i = 0; i < channel_count; i++) {
    const pt_affine real = pt_job_affine(job, (size_t)i);
    scales[i] = real.factor / quantization->scales[0];
    means[i] = -real.offset / quantization->scales[0] - (double)quantization->zero_points[0];
  }
  pt_copy_job folded = *job;
  folded.dst.quantization = NULL;
  folded.options = (pt_copy_options){
      .scale = scales, .mean = means, .scale_count = channel_count, .mean_count = channel_count};

  char exact[PT_MAX_CHANNELS * VALUE_COUNT];
  char quick[PT_MAX_CHANNELS * VALUE_COUNT];
  run_on_every_value(job, (size_t)channel_count, exact);
  run_on_every_value(&folded, (size_t)channel_count, quick);
  if (memcmp(exact, quick, (size_t)channel_count * VALUE_COUNT) != 0) return false;
  pt_job_run(&folded);
  return true;
}
