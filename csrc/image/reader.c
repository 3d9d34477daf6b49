#include "image/reader.h"

#include <string.h>

#define FIXED(real) ((int32_t)((real) * (1 << PT_YUV_BITS) + 0.5))
/* From a standard's shares of red and blue in luma, and the steps that luma and chroma span. */
#define YUV_FACTORS(red, blue, floor, luma_steps, chroma_steps)                                    \
  {floor,                                                                                          \
   FIXED(255.0 / (luma_steps)),                                                                    \
   FIXED(510.0 / (chroma_steps) * (1 - (red))),                                                    \
   -FIXED(510.0 / (chroma_steps) * (1 - (blue)) * (blue) / (1 - (red) - (blue))),                  \
   -FIXED(510.0 / (chroma_steps) * (1 - (red)) * (red) / (1 - (red) - (blue))),                    \
   FIXED(510.0 / (chroma_steps) * (1 - (blue)))}

static const pt_yuv_factors yuv_factors[2][2] = {
    [PT_YUV_BT601][PT_YUV_LIMITED] = {16, 1220542, 1673527, -409993, -852492,
                                      2116026}, /* OpenCV's */
    [PT_YUV_BT601][PT_YUV_FULL] = YUV_FACTORS(0.299, 0.114, 0, 255, 255),
    [PT_YUV_BT709][PT_YUV_LIMITED] = YUV_FACTORS(0.2126, 0.0722, 16, 219, 224),
    [PT_YUV_BT709][PT_YUV_FULL] = YUV_FACTORS(0.2126, 0.0722, 0, 255, 255)};

static bool is_grey(const uint8_t *colour) {
  return colour[0] == colour[1] && colour[0] == colour[2];
}

static bool have_same_strides(const pt_component *a, const pt_component *b) {
  return a->pixel_stride == b->pixel_stride && a->odd_row_offset == b->odd_row_offset &&
         a->row_pair_stride == b->row_pair_stride;
}

/* Sets the group's `pixels` and `offsets`, if it has such. */
static void find_pixels(pt_group *group) {
  pt_component first = group->members[0];
  if (first.pixel_stride < 1 || first.pixel_stride > PT_MAX_PIXEL_BYTES) return;
  for (size_t i = 1; i < group->count; i++) {
    if ((uintptr_t)group->members[i].data < (uintptr_t)first.data)
      first.data = group->members[i].data;
  }
  unsigned taken = 0;
  for (size_t i = 0; i < group->count; i++) {
    const uintptr_t offset = (uintptr_t)group->members[i].data - (uintptr_t)first.data;
    if (!have_same_strides(&group->members[i], &first) || offset >= (size_t)first.pixel_stride ||
        taken >> offset & 1)
      return;
    taken |= 1U << offset;
    group->offsets[i] = (int32_t)offset;
  }
  group->pixels = first;
}

/* `alpha` may be NULL. */
static pt_group make_group(const pt_component *members, size_t count, const pt_component *alpha,
                           int32_t row_length) {
  pt_group group = {.count = count, .row_length = row_length};
  memcpy(group.members, members, count * sizeof *members);
  if (alpha) group.members[group.count++] = *alpha;
  find_pixels(&group);
  return group;
}

size_t pt_plane_count(const pt_recipe_spec *spec, const pt_picture *picture) {
  const bool adds_colour =
      (picture->geometry.kind != PT_REGION_WHOLE && !is_grey(spec->pad)) ||
      (pt_recipe_reads_alpha(spec, &picture->source) && !is_grey(spec->background_colour));
  const size_t count = (size_t)pt_channel_count(spec);
  return count == 3 && picture->source.colours == PT_GREY && !adds_colour ? 1 : count;
}

void pt_reader_carve(pt_carver *carver, const pt_recipe_spec *spec, const pt_picture *picture,
                     size_t max_width, pt_reader *out_reader) {
  const pt_colours colours = picture->source.colours;
  const bool reads_alpha = pt_recipe_reads_alpha(spec, &picture->source);
  const bool to_grey = spec->channels == PT_CHANNELS_GREY;
  const size_t pitch = pt_row_pitch(max_width + 2);
  *out_reader = (pt_reader){.source = &picture->source,
                            .spec = spec,
                            .kernels = pt_row_kernels_active(),
                            .plane_count = pt_plane_count(spec, picture),
                            .yuv = {NULL, pitch, 3},
                            .rgb = {NULL, pitch, 3}};
  if (colours >= PT_YUV_422) out_reader->yuv.data = pt_carve(carver, 3, pitch);
  if (colours != PT_GREY && to_grey) out_reader->rgb.data = pt_carve(carver, 3, pitch);
  if (reads_alpha && out_reader->plane_count < 4) out_reader->alpha = pt_carve(carver, 1, pitch);

  const pt_source *source = &picture->source;
  const bool reads_three =
      colours == PT_RGB || (colours == PT_GREY && out_reader->plane_count >= 3);
  out_reader->main = make_group(source->components, reads_three ? 3 : 1,
                                reads_alpha ? &source->alpha : NULL, source->width);
  if (colours >= PT_YUV_422)
    out_reader->chroma = make_group(source->components + 1, 2, NULL, (source->width + 1) / 2);
}

/* The byte at offsets[i] of each pixel goes to dst[i]. The row has `available` pixels left. */
static void unpack(const pt_reader *reader, const uint8_t *pixels, size_t stride,
                   const int32_t *offsets, size_t count, size_t width, size_t available,
                   uint8_t *const *dst) {
  uint8_t *by_byte[PT_MAX_PIXEL_BYTES] = {0};
  for (size_t i = 0; i < count; i++) by_byte[offsets[i]] = dst[i];
  /* A whole vector is faster than fewer pixels, and what is too much goes into the slack. */
  const size_t wanted = width > reader->kernels->min_width ? width : reader->kernels->min_width;
  /* The bytes that the last pixel does not use may be past the end of the frame. */
  const size_t safe = available - !by_byte[stride - 1];
  const size_t whole = wanted <= safe ? wanted : width < safe ? width : safe;
  pt_row_kernels_for(reader->kernels, whole)->unpack(by_byte, pixels, whole, stride);
  for (size_t i = 0; i < count && whole < width; i++)
    dst[i][whole] = pixels[whole * stride + (size_t)offsets[i]];
}

static void read_group(const pt_reader *reader, const pt_group *group, int32_t x, int32_t y,
                       size_t width, uint8_t *const *dst) {
  const size_t available = (size_t)(group->row_length - x);
  if (group->pixels.data && group->count > 1) {
    unpack(reader, pt_component_at(&group->pixels, x, y), (size_t)group->pixels.pixel_stride,
           group->offsets, group->count, width, available, dst);
    return;
  }
  for (size_t i = 0; i < group->count; i++) {
    const uint8_t *first = pt_component_at(&group->members[i], x, y);
    const ptrdiff_t stride = group->members[i].pixel_stride;
    if (stride == 1) {
      memcpy(dst[i], first, width);
    } else if (stride > 1 && stride <= PT_MAX_PIXEL_BYTES) {
      unpack(reader, first, (size_t)stride, (const int32_t[]){0}, 1, width, available, &dst[i]);
    } else {
      pt_stride_runs((char *)dst[i], 1, (const char *)first, stride, width, 1);
    }
  }
}

/* A row that starts between two that share their chroma is begun a pixel early, in the slack. */
static void read_yuv(const pt_reader *reader, int32_t x, int32_t y, size_t width,
                     uint8_t *const *rgb) {
  const pt_source *source = reader->source;
  const pt_planes *yuv = &reader->yuv;
  const int32_t early = (x + source->chroma_lead[0]) % 2;
  uint8_t *const planes[3] = {yuv->data, yuv->data + yuv->pitch, yuv->data + 2 * yuv->pitch};
  uint8_t *const luma = planes[0] + early;
  read_group(reader, &reader->main, x, y, width, &luma);
  width += (size_t)early;
  read_group(reader, &reader->chroma, (x + source->chroma_lead[0]) / 2,
             source->colours == PT_YUV_420 ? (y + source->chroma_lead[1]) / 2 : y, (width + 1) / 2,
             planes + 1);
  uint8_t *const dst[3] = {rgb[0] - early, rgb[1] - early, rgb[2] - early};
  reader->kernels->yuv_to_rgb(dst, yuv, width, &yuv_factors[source->matrix][source->range]);
}

/* Pillow's weights. The three planes are summed as three rows of a vertical filter are. */
static void to_grey(const pt_reader *reader, uint8_t *const *rgb, size_t width, uint8_t *dst) {
  int16_t low[] = {19595, 38470 - PT_HIGH_WEIGHT, 7471, 0};
  int16_t high[] = {0, 1, 0, 0};
  int32_t length = 3;
  const pt_taps taps = {
      .lengths = &length, .low = low, .high = high, .has_long_weights = true, .bits = 16};
  const uint8_t *const rows[] = {rgb[0], rgb[1], rgb[2], rgb[2]};
  reader->kernels->down(&(pt_planes){dst, 0, 1}, rows, width, &taps, 0);
}

static void read_inside(const pt_reader *reader, int32_t x, int32_t y, size_t width,
                        const pt_planes *dst) {
  const pt_source *source = reader->source;
  const pt_planes *into = reader->rgb.data ? &reader->rgb : dst;
  const size_t pitch = into->count >= 3 ? into->pitch : 0;
  const pt_channels channels = reader->spec->channels;
  const bool swaps = channels == PT_CHANNELS_BGR || channels == PT_CHANNELS_BGRA;
  uint8_t *planes[PT_MAX_PIXEL_BYTES] = {into->data + (swaps ? 2 * pitch : 0), into->data + pitch,
                                         into->data + (swaps ? 0 : 2 * pitch)};
  if (into->count == 4) {
    planes[3] = into->data + 3 * pitch;
    if (!source->alpha.data) memset(planes[3], UINT8_MAX, width);
  }
  if (source->colours >= PT_YUV_422) {
    read_yuv(reader, x, y, width, planes);
  } else {
    if (reader->alpha) planes[reader->main.count - 1] = reader->alpha;
    read_group(reader, &reader->main, x, y, width, planes);
  }
  for (size_t i = 0; reader->alpha && i < into->count; i++)
    reader->kernels->lay_over(into->data + i * pitch, reader->alpha, width,
                              reader->spec->background_colour[i]);
  if (into != dst) to_grey(reader, planes, width, dst->data);
}

void pt_reader_read(const pt_reader *reader, int32_t x, int32_t y, size_t width,
                    const pt_planes *dst) {
  const pt_source *source = reader->source;
  const int32_t begin = x > 0 ? x : 0;
  const int32_t end = x + (int32_t)width < source->width ? x + (int32_t)width : source->width;
  const bool meets_frame = y >= 0 && y < source->height && begin < end;
  const size_t before = meets_frame ? (size_t)(begin - x) : width;
  const size_t inside = meets_frame ? (size_t)(end - begin) : 0;
  if (inside)
    read_inside(reader, begin, y, inside, &(pt_planes){dst->data + before, dst->pitch, dst->count});
  for (size_t i = 0; i < dst->count && inside < width; i++) {
    uint8_t *row = dst->data + i * dst->pitch;
    memset(row, pt_pad_of(reader->spec, i), before);
    memset(row + before + inside, pt_pad_of(reader->spec, i), width - before - inside);
  }
  for (size_t i = 0; i < 3 && reader->premultiplies; i++)
    reader->kernels->lay_over(dst->data + i * dst->pitch, pt_planes_alpha(dst).data, width, 0);
}

const uint8_t *pt_reader_find_pixels(const pt_reader *reader, pt_interleaving *out_interleaving) {
  const pt_source *source = reader->source;
  if (source->colours >= PT_YUV_422 || reader->main.count != reader->plane_count ||
      reader->plane_count == 4)
    return NULL;
  const pt_group *group = &reader->main;
  *out_interleaving = (pt_interleaving){.pixel_stride = (int32_t)group->pixels.pixel_stride};
  const bool swaps = reader->spec->channels == PT_CHANNELS_BGR;
  for (size_t i = 0; i < group->count; i++)
    out_interleaving->channel_offsets[i] = group->offsets[swaps ? group->count - 1 - i : i];
  return group->pixels.data;
}
