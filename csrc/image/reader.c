#include "image/reader.h"

#include <string.h>

enum { MAX_PIXEL_BYTES = 4 };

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

void pt_reader_carve(pt_carver *carver, const pt_recipe_spec *spec, const pt_picture *picture,
                     size_t max_width, pt_reader *out_reader) {
  const pt_colours colours = picture->source.colours;
  const bool blends = pt_recipe_blends(spec, &picture->source);
  const bool adds_colour = (picture->geometry.kind != PT_REGION_WHOLE && !is_grey(spec->pad)) ||
                           (blends && !is_grey(spec->background_colour));
  const bool to_grey = spec->channels == PT_CHANNELS_GREY;
  const size_t pitch = pt_row_pitch(max_width + 2);
  *out_reader = (pt_reader){.source = &picture->source,
                            .spec = spec,
                            .kernels = pt_row_kernels_active(),
                            .plane_count = to_grey || (colours == PT_GREY && !adds_colour) ? 1 : 3,
                            .yuv = {NULL, pitch, 3},
                            .rgb = {NULL, pitch, 3}};
  if (colours >= PT_YUV_422) out_reader->yuv.data = pt_carve(carver, 3, pitch);
  if (colours != PT_GREY && to_grey) out_reader->rgb.data = pt_carve(carver, 3, pitch);
  if (blends) out_reader->alpha = pt_carve(carver, 1, pitch);
}

/* If the components are different bytes of the same small pixels: the first of those bytes, and how
 * far each is from it. Otherwise NULL. */
static const uint8_t *find_pixel(const pt_component *components, size_t count, int32_t x, int32_t y,
                                 int32_t *out_offsets) {
  const ptrdiff_t stride = components->pixel_stride;
  if (stride < 1 || stride > MAX_PIXEL_BYTES) return NULL;
  const uint8_t *starts[MAX_PIXEL_BYTES];
  const uint8_t *first = starts[0] = pt_component_at(components, x, y);
  for (size_t i = 1; i < count; i++) {
    starts[i] = pt_component_at(&components[i], x, y);
    if ((uintptr_t)starts[i] < (uintptr_t)first) first = starts[i];
  }
  unsigned taken = 0;
  for (size_t i = 0; i < count; i++) {
    const uintptr_t offset = (uintptr_t)starts[i] - (uintptr_t)first;
    if (components[i].pixel_stride != stride || offset >= (size_t)stride || taken >> offset & 1)
      return NULL;
    taken |= 1U << offset;
    out_offsets[i] = (int32_t)offset;
  }
  return first;
}

/* False if the components are not bytes of the same small pixels. */
static bool unpack_components(const pt_reader *reader, const pt_component *components, size_t count,
                              int32_t x, int32_t y, size_t width, uint8_t *const *dst) {
  const size_t stride = (size_t)components->pixel_stride;
  int32_t offsets[MAX_PIXEL_BYTES];
  const uint8_t *pixels = find_pixel(components, count, x, y, offsets);
  if (!pixels || stride == 1) return false;
  uint8_t *by_byte[MAX_PIXEL_BYTES] = {0};
  for (size_t i = 0; i < count; i++) by_byte[offsets[i]] = dst[i];
  /* The bytes that the last pixel does not use may be past the end of the frame. */
  const size_t whole = width - !by_byte[stride - 1];
  pt_row_kernels_for(reader->kernels, whole)->unpack(by_byte, pixels, whole, stride);
  for (size_t i = 0; i < count && whole < width; i++)
    dst[i][whole] = pixels[whole * stride + (size_t)offsets[i]];
  return true;
}

static void read_components(const pt_reader *reader, const pt_component *components, size_t count,
                            int32_t x, int32_t y, size_t width, uint8_t *const *dst) {
  if (unpack_components(reader, components, count, x, y, width, dst)) return;
  for (size_t i = 0; i < count; i++) {
    const uint8_t *first = pt_component_at(&components[i], x, y);
    const ptrdiff_t stride = components[i].pixel_stride;
    if (stride == 1) {
      memcpy(dst[i], first, width);
    } else if (!unpack_components(reader, &components[i], 1, x, y, width, &dst[i])) {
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
  read_components(reader, source->components, 1, x, y, width, &luma);
  width += (size_t)early;
  read_components(reader, source->components + 1, 2, (x + source->chroma_lead[0]) / 2,
                  source->colours == PT_YUV_420 ? (y + source->chroma_lead[1]) / 2 : y,
                  (width + 1) / 2, planes + 1);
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

/* Reads the colours and the alpha together, since they are usually bytes of the same pixels. */
static void read_with_alpha(const pt_reader *reader, size_t colour_count, int32_t x, int32_t y,
                            size_t width, uint8_t *const *rgb) {
  pt_component components[MAX_PIXEL_BYTES];
  uint8_t *dst[MAX_PIXEL_BYTES];
  for (size_t i = 0; i <= colour_count; i++) {
    components[i] = i < colour_count ? reader->source->components[i] : reader->source->alpha;
    dst[i] = i < colour_count ? rgb[i] : reader->alpha;
  }
  read_components(reader, components, colour_count + 1, x, y, width, dst);
}

static void read_inside(const pt_reader *reader, int32_t x, int32_t y, size_t width,
                        const pt_planes *dst) {
  const pt_source *source = reader->source;
  const pt_planes *into = reader->rgb.data ? &reader->rgb : dst;
  const size_t pitch = into->count == 3 ? into->pitch : 0;
  const bool swaps = reader->spec->channels == PT_CHANNELS_BGR;
  uint8_t *const rgb[3] = {into->data + (swaps ? 2 * pitch : 0), into->data + pitch,
                           into->data + (swaps ? 0 : 2 * pitch)};
  if (source->colours >= PT_YUV_422) {
    read_yuv(reader, x, y, width, rgb);
  } else if (reader->alpha) {
    read_with_alpha(reader, into->count, x, y, width, rgb);
    for (size_t i = 0; i < into->count; i++)
      reader->kernels->lay_over(into->data + i * pitch, reader->alpha, width,
                                reader->spec->background_colour[i]);
  } else {
    read_components(reader, source->components, into->count, x, y, width, rgb);
  }
  if (into != dst) to_grey(reader, rgb, width, dst->data);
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
    memset(row, reader->spec->pad[i], before);
    memset(row + before + inside, reader->spec->pad[i], width - before - inside);
  }
}

const uint8_t *pt_reader_find_pixels(const pt_reader *reader, pt_interleaving *out_interleaving) {
  if (reader->yuv.data || reader->rgb.data || reader->alpha) return NULL;
  const pt_component *components = reader->source->components;
  const size_t count = reader->plane_count;
  int32_t offsets[3];
  const uint8_t *pixels = find_pixel(components, count, 0, 0, offsets);
  if (!pixels) return NULL;
  *out_interleaving = (pt_interleaving){.pixel_stride = (int32_t)components->pixel_stride};
  const bool swaps = reader->spec->channels == PT_CHANNELS_BGR;
  for (size_t i = 0; i < count; i++)
    out_interleaving->channel_offsets[i] = offsets[swaps ? count - 1 - i : i];
  return pixels;
}
