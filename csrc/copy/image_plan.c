/* Recognises the copies that one image kernel can make: pixels to planes, and back. */
#include <math.h>

#include "copy/plan.h"

static int find_channels(const pt_plan *plan) {
  for (int axis = 1; axis < plan->rank; axis++) {
    if (pt_magnitude(plan->axes[axis].src_stride) == 1) return axis;
  }
  return 0;
}

static void swap_axes(pt_plan *plan, int a, int b) {
  const pt_axis first = plan->axes[a];
  plan->axes[a] = plan->axes[b];
  plan->axes[b] = first;
}

static bool load_coefficients(const pt_copy_job *job, bool reversed, pt_image *image) {
  for (size_t i = 0; i < image->channel_count; i++) {
    const pt_affine affine = pt_job_affine(job, reversed ? image->channel_count - 1 - i : i);
    if (!(fabs(affine.factor) + fabs(affine.offset) < PT_MAX_IMAGE_COEFFICIENT)) return false;
    if (signbit(affine.factor)) return false;
    image->factors[i] = (float)affine.factor;
    image->offsets[i] = (float)affine.offset;
  }
  return true;
}

/* A long row is cut into pieces, the last of which is also wide enough for the kernel. */
static void shape_tile(pt_plan *plan, size_t pixel_count) {
  pt_axis *axes = plan->axes;
  size_t width = pt_lesser(axes[0].size, pixel_count);
  while (width < axes[0].size && (axes[0].size - 1) % width + 1 < PT_MIN_IMAGE_WIDTH)
    width = pt_lesser(axes[0].size, 2 * width);
  axes[0].tile_size = width;
  axes[1].tile_size = axes[1].size;
  plan->column_rank = 1;
  plan->row_rank = plan->rank > 2 ? 2 : 1;
  if (plan->rank > 2 && width < pixel_count)
    axes[2].tile_size = pt_lesser(axes[2].size, pixel_count / width);
}

bool pt_plan_as_image(pt_plan *plan, size_t tile_bytes) {
  const pt_copy_job *job = plan->chain.job;
  if (plan->rank < 2 || !plan->chain.stage_count || job->src.quantization || job->dst.quantization)
    return false;
  const bool splits = job->src.dtype == PT_UINT8;
  if (!splits && job->dst.dtype != PT_UINT8) return false;
  const pt_image_kernels *kernels = plan->kernels->images;
  const pt_image_fn kernel =
      splits ? kernels->split[job->dst.dtype] : kernels->merge[job->src.dtype];
  const int channel_axis = splits ? find_channels(plan) : 0;
  if (!kernel || (splits && !channel_axis)) return false;

  pt_axis *channels = &plan->axes[channel_axis];
  const pt_axis *pixels = &plan->axes[!splits];
  const size_t plane_size = splits ? plan->chain.dst_size : plan->chain.src_size;
  const ptrdiff_t stride = splits ? pixels->src_stride : pixels->dst_stride;
  const bool has_gaps = stride != (ptrdiff_t)channels->size;
  const bool flips = splits && channels->src_stride < 0;
  pt_image *image = &plan->image;
  *image = (pt_image){.channel_count = channels->size, .pixel_stride = (size_t)stride};
  if (channels->size < 3 || stride < (ptrdiff_t)channels->size || stride > PT_MAX_CHANNELS ||
      (!splits && (has_gaps || channels->dst_stride != 1)) || pixels->size < PT_MIN_IMAGE_WIDTH ||
      (splits ? pixels->dst_stride : pixels->src_stride) != (ptrdiff_t)plane_size ||
      (job->step_axes[PT_NORMALIZE] >= 0 && !channels->steps) ||
      !load_coefficients(job, channels->flipped != flips, image))
    return false;

  if (flips) pt_plan_flip_axis(plan, channels);
  image->plane_stride = splits ? channels->dst_stride : channels->src_stride;
  swap_axes(plan, channel_axis, 1);
  if (plan->rank > 2) {
    const pt_axis *rows = &plan->axes[2];
    image->pixel_row_stride = splits ? rows->src_stride : rows->dst_stride;
    image->plane_row_stride = splits ? rows->dst_stride : rows->src_stride;
  }
  shape_tile(plan, tile_bytes / PT_MAX_CHANNELS / plane_size);
  plan->image_kernel = kernel;
  return true;
}
