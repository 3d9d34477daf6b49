/* A copy that has passed its checks: plain addresses, strides and numbers, with no handles. */
#ifndef PYTENSOR_COPY_JOB_H
#define PYTENSOR_COPY_JOB_H

#include "pytensor/copy.h"

/* The arithmetic of a copy, in the order in which it is applied. */
typedef enum pt_step { PT_DEQUANTIZE, PT_NORMALIZE, PT_QUANTIZE, PT_STEP_COUNT } pt_step;

typedef struct pt_copy_side {
  char *data;
  pt_dtype dtype;
  int64_t strides_bytes[PT_MAX_RANK];
  const pt_quantization *quantization; /* NULL if the stored values are to be used as they are */
} pt_copy_side;

typedef struct pt_copy_job {
  int32_t rank;
  int64_t shape[PT_MAX_RANK];
  pt_copy_side dst;
  pt_copy_side src; /* along the axes of `dst`, with a stride of 0 where it is broadcast */
  pt_copy_options options;
  int32_t step_axes[PT_STEP_COUNT]; /* the axis that each step's values follow, or -1 */
} pt_copy_job;

static inline bool pt_job_normalizes(const pt_copy_job *job) {
  return job->options.scale_count || job->options.mean_count || job->options.std_count;
}

typedef struct pt_affine {
  double factor;
  double offset;
} pt_affine;

static inline double pt_value_for(size_t channel, const double *values, int64_t count,
                                  double otherwise) {
  return count ? values[count > 1 ? channel : 0] : otherwise;
}

/* A channel's scale, mean and std, as one multiplication and one addition. */
static inline pt_affine pt_job_affine(const pt_copy_job *job, size_t channel) {
  const pt_copy_options *given = &job->options;
  const double std = pt_value_for(channel, given->std, given->std_count, 1);
  return (pt_affine){pt_value_for(channel, given->scale, given->scale_count, 1) / std,
                     -pt_value_for(channel, given->mean, given->mean_count, 0) / std};
}

/* Makes every check of a copy but that of the devices. The job borrows from all three. */
pt_status pt_job_match(const pt_tensor *dst, const pt_tensor *src, const pt_copy_options *options,
                       pt_copy_job *out_job);

/* The same for a fill, whose source is one real number. */
pt_status pt_job_match_value(const pt_tensor *dst, pt_dtype dtype, const void *value,
                             pt_copy_job *out_job);

/* Runs a large job from uint8 to a quantized dtype with no division, if that is sure to give the
 * same bits. Otherwise it does nothing, and returns false. */
bool pt_job_try_quantize_shortcut(const pt_copy_job *job);

/* Cannot fail. The job has elements, its sides do not overlap, and if either is complex then both
 * have that dtype and there is no arithmetic. */
void pt_job_run(const pt_copy_job *job);

/* Runs any job that has elements and whose sides do not overlap, as one or more of those. */
void pt_job_convert(const pt_copy_job *job);

#endif
