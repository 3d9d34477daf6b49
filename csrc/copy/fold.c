/* Normalising pixels and then quantising them is nearly one multiplication and one addition. The
 * roundings differ, so the short form is used only once it has agreed on all 256 values. */
#include <string.h>

#include "copy/job.h"
#include "core/shape.h"

enum { MAX_CHANNELS = 4, MIN_ELEMENTS = 32768, VALUE_COUNT = 256 };

static void run_on_every_value(const pt_copy_job *job, int64_t channel_count, char *out_results) {
  uint8_t values[VALUE_COUNT];
  for (int i = 0; i < VALUE_COUNT; i++) values[i] = (uint8_t)i;
  const pt_copy_job trial = {
      .rank = 2,
      .shape = {channel_count, VALUE_COUNT},
      .dst = {out_results, job->dst.dtype, {VALUE_COUNT, 1}, job->dst.quantization},
      .src = {(char *)values, PT_UINT8, {0, 1}, NULL},
      .options = job->options,
      .step_axes = {-1, channel_count > 1 ? 0 : -1, -1}};
  pt_job_run(&trial);
}

bool pt_job_run_folded(const pt_copy_job *job) {
  const pt_quantization *quantization = job->dst.quantization;
  if (!quantization || quantization->count != 1 || pt_dtype_size_bytes(job->dst.dtype) != 1 ||
      job->src.dtype != PT_UINT8 || job->src.quantization)
    return false;
  const int32_t axis = job->step_axes[PT_NORMALIZE];
  const int64_t channel_count = axis < 0 ? 1 : job->shape[axis];
  if (channel_count > MAX_CHANNELS || pt_shape_count(job->rank, job->shape) < MIN_ELEMENTS)
    return false;

  double scales[MAX_CHANNELS];
  double means[MAX_CHANNELS];
  for (int64_t i = 0; i < channel_count; i++) {
    const pt_affine real = pt_job_affine(job, (size_t)i);
    scales[i] = real.factor / quantization->scales[0];
    means[i] = -real.offset / quantization->scales[0] - (double)quantization->zero_points[0];
  }
  pt_copy_job folded = *job;
  folded.dst.quantization = NULL;
  folded.options = (pt_copy_options){
      .scale = scales, .mean = means, .scale_count = channel_count, .mean_count = channel_count};

  char exact[MAX_CHANNELS * VALUE_COUNT];
  char quick[MAX_CHANNELS * VALUE_COUNT];
  run_on_every_value(job, channel_count, exact);
  run_on_every_value(&folded, channel_count, quick);
  if (memcmp(exact, quick, (size_t)channel_count * VALUE_COUNT) != 0) return false;
  pt_job_run(&folded);
  return true;
}
