/* The public calls. They reduce overlap, complex numbers and equal quantization to plain jobs. */
#include <string.h>

#include "base/fail.h"
#include "copy/job.h"
#include "core/dtype.h"

static pt_copy_job without_arithmetic(const pt_copy_job *job) {
  pt_copy_job plain = *job;
  plain.src.quantization = plain.dst.quantization = NULL;
  plain.options = (pt_copy_options){0};
  for (int step = 0; step < PT_STEP_COUNT; step++) plain.step_axes[step] = -1;
  return plain;
}

static bool quantized_alike(const pt_copy_job *job) {
  const pt_quantization *from = job->src.quantization;
  const pt_quantization *to = job->dst.quantization;
  if (!from || !to) return from == to;
  if (from->count != to->count || job->step_axes[PT_DEQUANTIZE] != job->step_axes[PT_QUANTIZE])
    return false;
  for (int64_t i = 0; i < from->count; i++) {
    if ((float)from->scales[i] != (float)to->scales[i]) return false;
    if (from->zero_points[i] != to->zero_points[i]) return false;
  }
  return true;
}

static bool copies_bits(const pt_copy_job *job) {
  return job->src.dtype == job->dst.dtype && !pt_job_normalizes(job) && quantized_alike(job);
}

static pt_dtype part_of(pt_dtype dtype) {
  if (dtype == PT_COMPLEX64) return PT_FLOAT32;
  return dtype == PT_COMPLEX128 ? PT_FLOAT64 : dtype;
}

/* The real parts, then the imaginary ones, which are scaled but not shifted. */
static void run_by_parts(const pt_copy_job *job) {
  static const float zero = 0;
  pt_copy_job part = *job;
  part.dst.dtype = part_of(job->dst.dtype);
  part.src.dtype = part_of(job->src.dtype);
  pt_job_run(&part);

  part.dst.data += pt_dtype_size_bytes(part.dst.dtype);
  if (part.src.dtype == job->src.dtype) {
    part = without_arithmetic(&part);
    part.src = (pt_copy_side){.data = (char *)&zero, .dtype = PT_FLOAT32};
  } else {
    part.src.data += pt_dtype_size_bytes(part.src.dtype);
    part.options.mean_count = 0;
  }
  pt_job_run(&part);
}

void pt_job_convert(const pt_copy_job *job) {
  if (copies_bits(job)) {
    const pt_copy_job plain = without_arithmetic(job);
    pt_job_run(&plain);
  } else if (part_of(job->dst.dtype) != job->dst.dtype) {
    run_by_parts(job);
  } else if (!pt_job_try_quantize_shortcut(job)) {
    pt_job_run(job);
  }
}

static bool copies_onto_itself(const pt_copy_job *job) {
  for (int32_t axis = 0; axis < job->rank; axis++) {
    if (job->shape[axis] > 1 && job->src.strides_bytes[axis] != job->dst.strides_bytes[axis])
      return false;
  }
  return job->src.data == job->dst.data && copies_bits(job);
}

static pt_status run_through_temporary(const pt_copy_job *job) {
  pt_copy_job save = without_arithmetic(job);
  save.dst = (pt_copy_side){.dtype = job->src.dtype};
  int64_t size_bytes = pt_dtype_size_bytes(job->src.dtype);
  for (int32_t axis = job->rank - 1; axis >= 0; axis--) {
    if (job->src.strides_bytes[axis] == 0) save.shape[axis] = 1;
    if (save.shape[axis] > 1) save.dst.strides_bytes[axis] = size_bytes;
    size_bytes *= save.shape[axis];
  }
  const pt_buffer_options options = {.struct_size = sizeof options, .name = "overlapping copy"};
  pt_buffer *temporary = NULL;
  PT_TRY(pt_buffer_allocate(size_bytes, &options, &temporary));
  save.dst.data = pt_buffer_data(temporary);
  pt_job_run(&save);

  pt_copy_job rest = *job;
  rest.src = save.dst;
  rest.src.quantization = job->src.quantization;
  pt_job_convert(&rest);
  pt_buffer_release(temporary);
  return PT_OK;
}

static pt_status check_on_host(const pt_tensor *tensor, const char *role) {
  const pt_device device = pt_tensor_device(tensor);
  if (device.kind == PT_DEVICE_CPU) return PT_OK;
  return PT_FAIL(PT_ERROR_TARGET, "the %s is on '%s:%d', but this copy needs host memory ('cpu')",
                 role, device.kind == PT_DEVICE_CUDA ? "cuda" : "opencl", (int)device.index);
}

pt_status pt_tensor_copy(const pt_tensor *dst, const pt_tensor *src,
                         const pt_copy_options *options) {
  PT_REQUIRE(dst);
  PT_REQUIRE(src);
  pt_copy_job job;
  PT_TRY(pt_job_match(dst, src, options, &job));
  PT_TRY(check_on_host(dst, "destination"));
  PT_TRY(check_on_host(src, "source"));
  if (pt_tensor_element_count(dst) == 0 || copies_onto_itself(&job)) return PT_OK;
  if (pt_tensor_may_overlap(dst, src)) return run_through_temporary(&job);
  pt_job_convert(&job);
  return PT_OK;
}

pt_status pt_tensor_fill(const pt_tensor *dst, pt_dtype value_dtype, const void *value) {
  PT_REQUIRE(dst);
  PT_REQUIRE(value);
  char given[16] = {0};
  char stored[16];
  pt_copy_job job;
  PT_TRY(pt_job_match_value(dst, value_dtype, given, &job));
  PT_TRY(check_on_host(dst, "destination"));
  if (pt_tensor_element_count(dst) == 0) return PT_OK;
  /* `value` may point into `dst`. */
  memcpy(given, value, (size_t)pt_dtype_size_bytes(value_dtype));

  if (job.step_axes[PT_QUANTIZE] < 0) {
    pt_copy_job once = job;
    once.rank = 0;
    once.dst.data = stored;
    pt_job_convert(&once);
    job = without_arithmetic(&job);
    job.src = (pt_copy_side){.data = stored, .dtype = job.dst.dtype};
  }
  pt_job_convert(&job);
  return PT_OK;
}

pt_status pt_copy_resolve(const pt_tensor *dst, const pt_tensor *src,
                          const pt_copy_options *options, int32_t *out_channel_axis,
                          pt_tensor **out_src) {
  PT_REQUIRE(out_src);
  *out_src = NULL;
  PT_REQUIRE(dst);
  PT_REQUIRE(src);
  PT_REQUIRE(out_channel_axis);
  pt_copy_job job;
  PT_TRY(pt_job_match(dst, src, options, &job));

  pt_tensor_spec spec = {sizeof spec, job.src.dtype,         job.rank,
                         job.shape,   pt_tensor_layout(dst), NULL};
  pt_quantization quantization;
  if (job.src.quantization && job.src.quantization->count > 0) {
    quantization = *job.src.quantization;
    quantization.axis = job.step_axes[PT_DEQUANTIZE];
    spec.quantization = &quantization;
  }
  PT_TRY(pt_tensor_create(&spec, pt_tensor_buffer(src), pt_tensor_offset_bytes(src),
                          job.src.strides_bytes, true, out_src));
  *out_channel_axis = job.step_axes[PT_NORMALIZE];
  return PT_OK;
}
