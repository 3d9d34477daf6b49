/* The checks of a copy, and the pairing of the source's axes with the destination's. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/fail.h"
#include "copy/job.h"
#include "core/dtype.h"
#include "core/format.h"
#include "core/shape.h"

typedef struct operand {
  const pt_tensor *tensor;
  int32_t rank;
  const int64_t *shape;
  const char *layout;
} operand;

static operand operand_of(const pt_tensor *tensor) {
  return (operand){tensor, pt_tensor_rank(tensor), pt_tensor_shape(tensor),
                   pt_tensor_layout(tensor)};
}

/* Such as "u8[480,640,3] HWC". */
static PT_COLD pt_text describe(const operand *side) {
  pt_text all = pt_format_tensor(side->tensor);
  const size_t length = strlen(all.text);
  if (side->layout)
    (void)snprintf(all.text + length, sizeof all.text - length, " %s", side->layout);
  return all;
}

#define REFUSE(status, dst, src, format, ...)                                                      \
  PT_FAIL(status, "cannot copy %s into %s: " format, describe(src).text, describe(dst).text,       \
          __VA_ARGS__)

static int32_t find_letter(const char *layout, char letter) {
  const char *found = layout ? strchr(layout, letter) : NULL;
  return found ? (int32_t)(found - layout) : -1;
}

static pt_status label_source(const operand *dst, operand *src, const char *layout) {
  if (!layout || !*layout) return PT_OK;
  PT_TRY(pt_check_letters(layout));
  if (strlen(layout) != (size_t)src->rank)
    return REFUSE(PT_ERROR_SHAPE, dst, src, "src_layout '%s' names %d axes, but the source has %d",
                  layout, (int)strlen(layout), (int)src->rank);
  if (!dst->layout)
    return REFUSE(PT_ERROR_SHAPE, dst, src,
                  "the destination has no layout to match src_layout '%s' to. Give it one with "
                  "layout=",
                  layout);
  src->layout = layout;
  return PT_OK;
}

/* Each of the two pairings gives, for every source axis, the destination's axis or -1. */
static pt_status pair_by_letter(const operand *dst, const operand *src, int32_t *out_partners) {
  for (int32_t axis = 0; axis < src->rank; axis++) {
    const int32_t partner = out_partners[axis] = find_letter(dst->layout, src->layout[axis]);
    if (src->shape[axis] == 1) continue;
    if (partner < 0)
      return REFUSE(PT_ERROR_SHAPE, dst, src,
                    "only the source has axis '%c', so its size must be 1, not %" PRId64,
                    src->layout[axis], src->shape[axis]);
    if (src->shape[axis] != dst->shape[partner])
      return REFUSE(PT_ERROR_SHAPE, dst, src,
                    "axis '%c' is %" PRId64 " in the source and %" PRId64 " in the destination",
                    src->layout[axis], src->shape[axis], dst->shape[partner]);
  }
  for (int32_t axis = 0; axis < dst->rank; axis++) {
    if (dst->shape[axis] != 1 && find_letter(src->layout, dst->layout[axis]) < 0)
      return REFUSE(PT_ERROR_SHAPE, dst, src,
                    "only the destination has axis '%c', so its size must be 1, not %" PRId64
                    ". Copy into one entry of it at a time",
                    dst->layout[axis], dst->shape[axis]);
  }
  return PT_OK;
}

static pt_status pair_by_position(const operand *dst, const operand *src, int32_t *out_partners) {
  const char *hint =
      dst->layout ? ". If the source's axes are in another order, name them with src_layout=" : "";
  for (int32_t axis = src->rank - 1; axis >= 0; axis--) {
    const int32_t partner = axis + dst->rank - src->rank;
    out_partners[axis] = partner < 0 ? -1 : partner;
    if (src->shape[axis] == 1) continue;
    if (partner < 0)
      return REFUSE(PT_ERROR_SHAPE, dst, src,
                    "the source has more axes, and its axis %d is %" PRId64 ", not 1", (int)axis,
                    src->shape[axis]);
    if (src->shape[axis] != dst->shape[partner])
      return REFUSE(PT_ERROR_SHAPE, dst, src,
                    "axis %d of the source is %" PRId64
                    ", and does not broadcast to the destination's %" PRId64 "%s",
                    (int)axis, src->shape[axis], dst->shape[partner], hint);
  }
  return PT_OK;
}

static pt_status check_dtypes(const operand *dst, const operand *src, const pt_copy_job *job) {
  if (pt_dtype_find(job->src.dtype)->kind == PT_KIND_COMPLEX &&
      pt_dtype_find(job->dst.dtype)->kind != PT_KIND_COMPLEX)
    return REFUSE(PT_ERROR_DTYPE, dst, src, "%s",
                  "that would drop the imaginary part. Copy the real part, or use a complex "
                  "destination");
  if (job->dst.quantization && !job->src.quantization && pt_dtype_is_integer(job->src.dtype) &&
      !job->options.scale_count)
    return REFUSE(PT_ERROR_DTYPE, dst, src,
                  "the destination is quantized, and plain integers might silently saturate. Say "
                  "what they mean with scale= (1/255 for pixels, 1 for real values), or copy raw "
                  "bits into dst.view(\"%s\")",
                  pt_dtype_name(job->dst.dtype));
  return PT_OK;
}

static pt_status check_values(const operand *dst, const operand *src, const char *name,
                              const double *values, int64_t count, int32_t channel_axis) {
  if (count < 0 || (count > 0 && !values))
    return PT_FAIL(PT_ERROR_ARGUMENT, "'%s' is NULL or has a negative count (%" PRId64 ")", name,
                   count);
  if (count > 1 && channel_axis < 0)
    return REFUSE(PT_ERROR_SHAPE, dst, src,
                  "'%s' has %" PRId64 " values, one per channel, but the destination has no axis "
                  "'C'. Give it a layout that has one, or give one number",
                  name, count);
  if (count > 1 && count != dst->shape[channel_axis])
    return REFUSE(PT_ERROR_SHAPE, dst, src,
                  "'%s' has %" PRId64 " values, but axis 'C' is %" PRId64
                  ". Give one per channel, or one number",
                  name, count, dst->shape[channel_axis]);
  for (int64_t i = 0; i < count; i++) {
    if (!isfinite(values[i]))
      return PT_FAIL(PT_ERROR_ARGUMENT, "'%s' must be finite, but has %g", name, values[i]);
  }
  return PT_OK;
}

static pt_status check_normalization(const operand *dst, const operand *src,
                                     const int32_t *partners, pt_copy_job *job) {
  const pt_copy_options *given = &job->options;
  const int32_t src_axis = find_letter(src->layout, 'C');
  const int32_t axis =
      dst->layout || src_axis < 0 ? find_letter(dst->layout, 'C') : partners[src_axis];
  PT_TRY(check_values(dst, src, "scale", given->scale, given->scale_count, axis));
  PT_TRY(check_values(dst, src, "mean", given->mean, given->mean_count, axis));
  PT_TRY(check_values(dst, src, "std", given->std, given->std_count, axis));
  for (int64_t i = 0; i < given->std_count; i++) {
    if (given->std[i] == 0)
      return PT_FAIL(PT_ERROR_ARGUMENT, "'std' has a 0, and the copy would divide by it");
  }
  if (given->scale_count > 1 || given->mean_count > 1 || given->std_count > 1)
    job->step_axes[PT_NORMALIZE] = axis;
  return PT_OK;
}

static pt_status start_job(const pt_tensor *dst, pt_copy_job *job) {
  if (pt_tensor_is_read_only(dst)) {
    const operand side = operand_of(dst);
    return PT_FAIL(PT_ERROR_READ_ONLY,
                   "cannot write to %s: it is read-only. Write to a copy of it, which to() makes",
                   describe(&side).text);
  }
  const pt_quantization *quantization = pt_tensor_quantization(dst);
  *job = (pt_copy_job){
      .rank = pt_tensor_rank(dst),
      .dst = {pt_tensor_data(dst), pt_tensor_dtype(dst), {0}, quantization},
      .step_axes = {-1, -1, quantization && quantization->count > 1 ? quantization->axis : -1}};
  const int64_t *shape = pt_tensor_shape(dst);
  const int64_t *strides = pt_tensor_strides_bytes(dst);
  for (int32_t axis = 0; axis < job->rank; axis++) {
    job->shape[axis] = shape[axis];
    job->dst.strides_bytes[axis] = strides[axis];
  }
  return PT_OK;
}

pt_status pt_job_match(const pt_tensor *dst, const pt_tensor *src, const pt_copy_options *options,
                       pt_copy_job *out_job) {
  PT_TRY(start_job(dst, out_job));
  PT_TRY(pt_read_sized(options, "pt_copy_options", sizeof *options, &out_job->options));
  const operand to = operand_of(dst);
  operand from = operand_of(src);
  const pt_quantization *quantization = pt_tensor_quantization(src);
  out_job->src.data = pt_tensor_data(src);
  out_job->src.dtype = pt_tensor_dtype(src);
  out_job->src.quantization = quantization;

  int32_t partners[PT_MAX_RANK] = {0};
  PT_TRY(label_source(&to, &from, out_job->options.src_layout));
  PT_TRY(to.layout && from.layout ? pair_by_letter(&to, &from, partners)
                                  : pair_by_position(&to, &from, partners));
  PT_TRY(check_normalization(&to, &from, partners, out_job));
  PT_TRY(check_dtypes(&to, &from, out_job));

  const int64_t *strides = pt_tensor_strides_bytes(src);
  for (int32_t axis = 0; axis < from.rank; axis++) {
    if (from.shape[axis] != 1) out_job->src.strides_bytes[partners[axis]] = strides[axis];
  }
  if (quantization && quantization->count > 1)
    out_job->step_axes[PT_DEQUANTIZE] = partners[quantization->axis];
  return PT_OK;
}

pt_status pt_job_match_value(const pt_tensor *dst, pt_dtype dtype, const void *value,
                             pt_copy_job *out_job) {
  const pt_dtype_traits *traits = pt_dtype_find(dtype);
  if (!traits) return PT_FAIL(PT_ERROR_DTYPE, "the value's dtype, %d, is no dtype", (int)dtype);
  PT_TRY(start_job(dst, out_job));
  if (traits->kind == PT_KIND_COMPLEX &&
      pt_dtype_find(out_job->dst.dtype)->kind != PT_KIND_COMPLEX) {
    const operand side = operand_of(dst);
    return PT_FAIL(PT_ERROR_DTYPE,
                   "cannot fill %s with a complex number: that would drop the imaginary part",
                   describe(&side).text);
  }
  out_job->src.data = (char *)value;
  out_job->src.dtype = dtype;
  return PT_OK;
}
