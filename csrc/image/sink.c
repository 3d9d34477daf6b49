#include "image/sink.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/fail.h"
#include "core/format.h"
#include "image/recipe.h"

enum { ENTRIES, ROWS, CHANNELS, COLUMNS, RANK };

#define REFUSE(status, dst, format, ...)                                                           \
  PT_FAIL(status, "cannot write a picture into %s: " format, pt_format_tensor(dst).text,           \
          __VA_ARGS__)

static pt_status find_axes(const pt_tensor *dst, bool is_batch, pt_copy_job *job) {
  static const char letters[] = "NHCW";
  const char *layout = pt_tensor_layout(dst);
  if (!layout)
    return REFUSE(PT_ERROR_SHAPE, dst, "%s", "it has no layout. Give it one, such as \"NCHW\"");
  if (!strchr(layout, 'H') || !strchr(layout, 'W') || (is_batch && !strchr(layout, 'N')))
    return REFUSE(PT_ERROR_SHAPE, dst, "its layout, '%s', must have %sH and W", layout,
                  is_batch ? "N, " : "");
  const pt_quantization *quantization = pt_tensor_quantization(dst);
  *job = (pt_copy_job){.rank = RANK,
                       .shape = {1, 1, 1, 1},
                       .dst = {pt_tensor_data(dst), pt_tensor_dtype(dst), {0}, quantization},
                       .src = {.dtype = PT_UINT8},
                       .step_axes = {-1, -1, -1}};
  for (int32_t axis = 0; layout[axis]; axis++) {
    const int64_t size = pt_tensor_shape(dst)[axis];
    const char *letter = strchr(letters + !is_batch, layout[axis]);
    if (size == 1) continue;
    if (!letter)
      return REFUSE(PT_ERROR_SHAPE, dst, "axis '%c' of '%s' must have size 1, not %" PRId64 "%s",
                    layout[axis], layout, size,
                    layout[axis] == 'N' ? ". Write into one entry of it, or use write_batch" : "");
    job->shape[letter - letters] = size;
    job->dst.strides_bytes[letter - letters] = pt_tensor_strides_bytes(dst)[axis];
    if (quantization && quantization->count > 1 && quantization->axis == axis)
      job->step_axes[PT_QUANTIZE] = (int32_t)(letter - letters);
  }
  return PT_OK;
}

static pt_status check_shape(const pt_recipe_spec *spec, const pt_tensor *dst,
                             const int64_t *shape) {
  if (shape[CHANNELS] != pt_channel_count(spec))
    return REFUSE(PT_ERROR_SHAPE, dst,
                  "with the layout '%s' its channels number %" PRId64 ", and the recipe makes %d",
                  pt_tensor_layout(dst), shape[CHANNELS], pt_channel_count(spec));
  for (int axis = ROWS; axis <= COLUMNS; axis += COLUMNS - ROWS) {
    const char *name = axis == ROWS ? "height" : "width";
    const int64_t wanted = axis == ROWS ? spec->height : spec->width;
    if (wanted && shape[axis] != wanted)
      return REFUSE(PT_ERROR_SHAPE, dst, "its %s is %" PRId64 ", and the recipe's is %" PRId64,
                    name, shape[axis], wanted);
    if (shape[axis] < 1 || shape[axis] > PT_MAX_IMAGE_SIDE)
      return REFUSE(PT_ERROR_SHAPE, dst,
                    "its %s is %" PRId64 ", outside the limit of 1 to %d pixels", name, shape[axis],
                    PT_MAX_IMAGE_SIDE);
  }
  return PT_OK;
}

/* Arithmetic that changes nothing is left out. */
static void set_normalization(const pt_recipe_spec *spec, pt_copy_job *job) {
  job->options = (pt_copy_options){.scale = spec->scale,
                                   .mean = spec->mean,
                                   .std = spec->std,
                                   .scale_count = spec->scale_count,
                                   .mean_count = spec->mean_count,
                                   .std_count = spec->std_count};
  bool changes = false;
  for (size_t i = 0; i < (size_t)job->shape[CHANNELS]; i++) {
    const pt_affine affine = pt_job_affine(job, i);
    changes |= affine.factor != 1 || affine.offset != 0;
  }
  if (!changes) job->options = (pt_copy_options){0};
  if (job->options.scale_count > 1 || job->options.mean_count > 1 || job->options.std_count > 1)
    job->step_axes[PT_NORMALIZE] = CHANNELS;
}

/* Whether these stored values, times the scale, reach from 0 to 255. One step may be missing at
 * either end, as calibration rounds the scale. */
static bool spans_pixels(double lowest, double highest, double scale) {
  return (lowest - 1) * scale <= 0 && (highest + 1) * scale >= UINT8_MAX;
}

/* Without this, most of an unscaled picture would silently become the highest value. */
static pt_status check_range(const pt_tensor *dst) {
  const pt_dtype_traits *dtype = pt_dtype_find(pt_tensor_dtype(dst));
  if (dtype->kind == PT_KIND_FLOAT || dtype->kind == PT_KIND_COMPLEX) return PT_OK;
  const double value_count = dtype->kind == PT_KIND_BOOL ? 2 : ldexp(1, 8 * dtype->size_bytes);
  const double least = dtype->kind == PT_KIND_SIGNED ? -value_count / 2 : 0;
  const pt_quantization plain = {-1, 1, (const double[]){1}, (const int64_t[]){0}};
  const pt_quantization *steps = pt_tensor_quantization(dst) ? pt_tensor_quantization(dst) : &plain;
  for (int64_t i = 0; i < steps->count; i++) {
    const double lowest = least - (double)steps->zero_points[i];
    const double highest = lowest + value_count - 1;
    if (!spans_pixels(lowest, highest, steps->scales[i]))
      return REFUSE(PT_ERROR_DTYPE, dst,
                    "it holds %g to %g, and a recipe with no scale, mean or std gives 0 to 255. "
                    "Give those that the model was trained with, such as a scale of 1/255",
                    lowest * steps->scales[i], highest * steps->scales[i]);
  }
  return PT_OK;
}

static pt_status make_job(const pt_recipe_spec *spec, const pt_tensor *dst, bool is_batch,
                          pt_copy_job *out_job) {
  if (pt_tensor_is_read_only(dst)) return REFUSE(PT_ERROR_READ_ONLY, dst, "%s", "it is read-only");
  PT_TRY(find_axes(dst, is_batch, out_job));
  PT_TRY(check_shape(spec, dst, out_job->shape));
  set_normalization(spec, out_job);
  return pt_job_normalizes(out_job) ? PT_OK : check_range(dst);
}

pt_status pt_recipe_check_destination(const pt_recipe *recipe, const pt_tensor *dst,
                                      bool is_batch) {
  PT_REQUIRE(recipe);
  PT_REQUIRE(dst);
  pt_copy_job job;
  return make_job(&recipe->spec, dst, is_batch, &job);
}

static pt_sink_route choose_route(const pt_copy_job *job) {
  const int64_t size = pt_dtype_size_bytes(job->dst.dtype);
  const int64_t *strides = job->dst.strides_bytes;
  if (pt_dtype_find(job->dst.dtype)->kind == PT_KIND_COMPLEX || job->step_axes[PT_QUANTIZE] >= 0)
    return PT_SINK_GENERAL;
  if (strides[COLUMNS] == size) return PT_SINK_PLANES;
  return job->shape[CHANNELS] == 3 && strides[CHANNELS] == size && strides[COLUMNS] == 3 * size
             ? PT_SINK_PIXELS
             : PT_SINK_GENERAL;
}

static void prepare_chain(pt_sink *sink) {
  const pt_copy_job *job = &sink->job;
  pt_chain_build(job, pt_kernels_active(), &sink->chain);
  if (job->dst.quantization)
    pt_chain_fold(&sink->chain, PT_QUANTIZE, 0, 0, &sink->quantization[0], &sink->quantization[1]);

  const size_t size = sink->chain.coefficient_sizes[PT_NORMALIZE];
  const bool vary = size && sink->route == PT_SINK_PIXELS && job->step_axes[PT_NORMALIZE] >= 0;
  char *factors = (char *)sink->factors;
  char *offsets = (char *)sink->offsets;
  memset(sink->coefficients, 0, sizeof sink->coefficients);
  for (size_t i = 0; i < (size_t)job->shape[CHANNELS]; i++) {
    if (size) pt_chain_fold(&sink->chain, PT_NORMALIZE, i, i, factors, offsets);
    pt_coefficients *steps = sink->coefficients[i];
    steps[PT_NORMALIZE] = (pt_coefficients){factors + i * size, offsets + i * size, vary};
    steps[PT_QUANTIZE] = (pt_coefficients){&sink->quantization[0], &sink->quantization[1], false};
  }
  if (!vary) return;
  pt_repeat_run(factors + 3 * size, factors, PT_SINK_BLOCK_PIXELS - 1, 3 * size);
  pt_repeat_run(offsets + 3 * size, offsets, PT_SINK_BLOCK_PIXELS - 1, 3 * size);
}

pt_status pt_sink_open(const pt_recipe_spec *spec, const pt_tensor *dst, bool is_batch,
                       pt_sink *out_sink) {
  pt_copy_job *job = &out_sink->job;
  PT_TRY(make_job(spec, dst, is_batch, job));
  if (pt_tensor_device(dst).kind != PT_DEVICE_CPU)
    return REFUSE(PT_ERROR_TARGET, dst, "%s", "it is not in host memory ('cpu')");

  out_sink->entry_count = job->shape[ENTRIES];
  out_sink->height = (int32_t)job->shape[ROWS];
  out_sink->width = (int32_t)job->shape[COLUMNS];
  out_sink->kernels = pt_row_kernels_active();
  out_sink->route = choose_route(job);
  if (out_sink->route != PT_SINK_GENERAL) prepare_chain(out_sink);
  out_sink->pads_with_zeros = spec->zero_padding;
  for (size_t i = 0; i < PT_MAX_CHANNELS; i++)
    memset(out_sink->pad[i], spec->zero_padding ? 0 : pt_pad_of(spec, i), PT_SINK_BLOCK_PIXELS);
  return PT_OK;
}

static void convert(const pt_sink *sink, size_t plane, char *dst, const uint8_t *src,
                    size_t count) {
  if (sink->chain.stage_count) {
    pt_chain_run(&sink->chain, dst, (const char *)src, count, sink->coefficients[plane]);
  } else {
    memcpy(dst, src, count);
  }
}

static void write_pixels(const pt_sink *sink, char *dst, const uint8_t *src, size_t pitch,
                         size_t width) {
  const size_t block = sink->chain.stage_count ? PT_SINK_BLOCK_PIXELS : width;
  for (size_t x = 0; x < width; x += block) {
    _Alignas(PT_LINE_BYTES) uint8_t pixels[3 * PT_SINK_BLOCK_PIXELS];
    const size_t count = width - x < block ? width - x : block;
    const uint8_t *const planes[] = {src + x, src + pitch + x, src + 2 * pitch + x};
    pt_row_kernels_for(sink->kernels, count)
        ->pack(sink->chain.stage_count ? pixels : (uint8_t *)dst, planes, count);
    if (sink->chain.stage_count)
      convert(sink, 0, dst + 3 * x * sink->chain.dst_size, pixels, 3 * count);
  }
}

static char *address_of(const pt_sink *sink, int64_t entry, int64_t y, int64_t x) {
  const int64_t *strides = sink->job.dst.strides_bytes;
  return sink->job.dst.data + entry * strides[ENTRIES] + y * strides[ROWS] + x * strides[COLUMNS];
}

static void write_as_copy(const pt_sink *sink, char *dst, const int64_t *at, const uint8_t *src,
                          size_t pitch, size_t width, bool normalizes) {
  pt_copy_job row = sink->job;
  if (!normalizes) {
    row.options = (pt_copy_options){0};
    row.step_axes[PT_NORMALIZE] = -1;
  }
  row.shape[ENTRIES] = row.shape[ROWS] = 1;
  row.shape[COLUMNS] = (int64_t)width;
  row.dst.data = dst;
  row.src.data = (char *)src;
  row.src.strides_bytes[CHANNELS] = (int64_t)pitch;
  row.src.strides_bytes[COLUMNS] = 1;
  pt_quantization part;
  const int32_t axis = row.step_axes[PT_QUANTIZE];
  if (axis >= 0) {
    const pt_quantization *all = row.dst.quantization;
    part = (pt_quantization){axis, row.shape[axis], all->scales + at[axis],
                             all->zero_points + at[axis]};
    row.dst.quantization = &part;
  }
  pt_job_convert(&row);
}

/* With a pitch of 0, one plane gives every channel. */
static void write_span(const pt_sink *sink, const int64_t *at, const uint8_t *src, size_t pitch,
                       size_t width) {
  const int64_t *strides = sink->job.dst.strides_bytes;
  char *dst = address_of(sink, at[ENTRIES], at[ROWS], at[COLUMNS]);
  if (sink->route == PT_SINK_PLANES) {
    for (size_t i = 0; i < (size_t)sink->job.shape[CHANNELS]; i++)
      convert(sink, i, dst + (int64_t)i * strides[CHANNELS], src + i * pitch, width);
  } else if (sink->route == PT_SINK_PIXELS) {
    write_pixels(sink, dst, src, pitch, width);
  } else {
    write_as_copy(sink, dst, at, src, pitch, width, true);
  }
}

static int64_t dense_run_count(const pt_sink *sink) {
  return sink->route == PT_SINK_PLANES ? sink->job.shape[CHANNELS] : 1;
}

static void write_zeros(const pt_sink *sink, const int64_t *at, size_t width) {
  const int64_t *strides = sink->job.dst.strides_bytes;
  char *dst = address_of(sink, at[ENTRIES], at[ROWS], at[COLUMNS]);
  if (sink->route == PT_SINK_GENERAL || sink->job.dst.quantization) {
    write_as_copy(sink, dst, at, (const uint8_t *)sink->pad, PT_SINK_BLOCK_PIXELS, width, false);
    return;
  }
  for (int64_t i = 0; i < dense_run_count(sink); i++)
    memset(dst + i * strides[CHANNELS], 0, width * (size_t)strides[COLUMNS]);
}

static void pad_up_to(const pt_sink *sink, int64_t *at, int64_t end) {
  while (at[COLUMNS] < end) {
    const int64_t rest = end - at[COLUMNS];
    const int64_t width = rest < PT_SINK_BLOCK_PIXELS ? rest : PT_SINK_BLOCK_PIXELS;
    if (sink->pads_with_zeros) {
      write_zeros(sink, at, (size_t)width);
    } else {
      write_span(sink, at, (const uint8_t *)sink->pad, PT_SINK_BLOCK_PIXELS, (size_t)width);
    }
    at[COLUMNS] += width;
  }
}

void pt_sink_write_content(const pt_sink *sink, int64_t entry, int32_t y,
                           const pt_placement *placement, int32_t left, size_t width,
                           const pt_planes *content) {
  int64_t at[RANK] = {[ENTRIES] = entry, [ROWS] = y};
  if (left == 0) pad_up_to(sink, at, placement->left);
  at[COLUMNS] = placement->left + left;
  write_span(sink, at, content->data, content->count > 1 ? content->pitch : 0, width);
  at[COLUMNS] += (int64_t)width;
  if (at[COLUMNS] == placement->left + placement->width) pad_up_to(sink, at, sink->width);
}

void pt_sink_write_padding(const pt_sink *sink, int64_t entry, int32_t y) {
  pad_up_to(sink, (int64_t[RANK]){[ENTRIES] = entry, [ROWS] = y}, sink->width);
}

void pt_sink_prefetch(const pt_sink *sink, int64_t entry, int64_t y, int64_t x, size_t width) {
  if (sink->route == PT_SINK_GENERAL) return;
  const int64_t *strides = sink->job.dst.strides_bytes;
  const int64_t run_bytes = (int64_t)width * strides[COLUMNS];
  for (int64_t i = 0; i < dense_run_count(sink); i++) {
    const char *run = address_of(sink, entry, y, x) + i * strides[CHANNELS];
    for (int64_t at = 0; at < run_bytes; at += PT_LINE_BYTES) PT_PREFETCH(run + at);
    PT_PREFETCH(run + run_bytes - 1);
  }
}

pt_lookahead pt_sink_look_ahead(const pt_sink *sink, int64_t entry, int64_t y, int64_t x) {
  const int64_t *strides = sink->job.dst.strides_bytes;
  return (pt_lookahead){.dst = (uintptr_t)address_of(sink, entry, y, x),
                        .dst_step = pt_lookahead_step((double)strides[COLUMNS]),
                        .dst_channel_stride = (intptr_t)strides[CHANNELS]};
}
