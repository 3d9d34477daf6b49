/* The image kernels, as the table `images`.
 *
 * Besides what numbers.h needs, the including file provides:
 *   split           from split.h, or its own, for planes of one or two bytes
 *   load_channel    likewise: one channel of LANES pixels
 *   spread_lanes    loads 16 bytes for each lane, `step` apart
 *   scatter_lanes   stores them likewise, from the first to the last
 *   look_up         looks bytes up within each lane; 0x80 gives 0
 *   pack_lanes      saturates four vectors to uint8, within each lane */
#ifndef PYTENSOR_COPY_KERNELS_VECTOR_IMAGE_H
#define PYTENSOR_COPY_KERNELS_VECTOR_IMAGE_H

#include "copy/kernels/vector/numbers.h"

/* Each plane's stores are aligned, so each starts at a pixel of its own. */
VECTOR_INLINE void split_to_floats(char *restrict dst, const char *restrict src,
                                   const pt_image *image, size_t channel_count, size_t stride) {
  enum { STEP = 64, REACH = 6 }; /* pixels at a time, and those that a load may reach beyond them */
  _Static_assert(2 * LANES + REACH <= PT_MIN_IMAGE_WIDTH, "a row has room for its first loads");
  const size_t width = image->width;
  const ptrdiff_t plane_stride = image->plane_stride;
  floats factors[PT_MAX_CHANNELS];
  floats offsets[PT_MAX_CHANNELS];
  UNROLLED(c, channel_count) {
    factors[c] = image->factors[c] - (floats){0};
    offsets[c] = image->offsets[c] - (floats){0};
  }
  for (size_t y = 0; y < image->height; y++) {
    const char *pixels = src + (ptrdiff_t)y * image->pixel_row_stride;
    const char *next_row = row_to_prefetch(pixels, image, y);
    char *planes = dst + (ptrdiff_t)y * image->plane_row_stride;
#define SPLIT_VECTOR(c, x, part)                                                                   \
  store_floats(planes + (ptrdiff_t)(c) * plane_stride + (x) * 4,                                   \
               to_floats(load_channel(pixels + (x) * stride, c, channel_count, stride, part)) *    \
                       factors[c] +                                                                \
                   offsets[c])
    size_t starts[PT_MAX_CHANNELS] = {0};
    UNROLLED(c, channel_count) {
      const size_t head = count_to_aligned(planes + (ptrdiff_t)c * plane_stride, 4);
      if (head) SPLIT_VECTOR(c, (size_t)0, ROW_START);
      SPLIT_VECTOR(c, head, ROW_START);
      starts[c] = head + LANES;
    }
    size_t done = 0;
    for (; done + (2 * LANES + STEP + REACH) <= width; done += STEP) {
      prefetch_bytes(next_row + done * stride, STEP * stride);
      UNROLLED(c, channel_count) {
        UNROLLED(v, STEP / LANES) SPLIT_VECTOR(c, starts[c] + done + v * LANES, ROW_MIDDLE);
      }
    }
    for (size_t at = done * stride; at < width * stride; at += PT_LINE_BYTES)
      PT_PREFETCH(next_row + at);
    UNROLLED(c, channel_count) {
      size_t x = starts[c] + done;
      for (; x + LANES < width; x += LANES) SPLIT_VECTOR(c, x, ROW_END);
      SPLIT_VECTOR(c, width - LANES, ROW_END);
    }
  }
}

VECTOR_INLINE void split_to(char *dst, const char *src, const pt_image *image, size_t channel_count,
                            size_t stride, pt_dtype dtype) {
  if (dtype == PT_FLOAT32) {
    split_to_floats(dst, src, image, channel_count, stride);
  } else {
    split(dst, src, image, channel_count, stride, dtype);
  }
}

VECTOR_INLINE floats load_plane(const char *src, size_t first, pt_dtype dtype) {
  return dtype == PT_FLOAT32 ? load_floats(src + first * 4) : load_FLOAT16(src + first * 2);
}

/* Each lane's store covers the spare bytes of the one before. Near the end of a row, where nothing
 * would cover them, the pixels are put together on the stack. */
VECTOR_INLINE void merge(char *restrict dst, const char *restrict src, const pt_image *image,
                         size_t channel_count, pt_dtype dtype) {
  const size_t last = image->width - LANES;
  const ptrdiff_t plane_stride = image->plane_stride;
  uint8_t order[PT_LANE_BYTES];
  UNROLLED(i, PT_LANE_BYTES)
  order[i] = (uint8_t)((i % channel_count * 4 + i / channel_count) % PT_LANE_BYTES);
  const ints picks = spread_lanes((const char *)order, 0);
  floats factors[PT_MAX_CHANNELS];
  floats offsets[PT_MAX_CHANNELS];
  UNROLLED(c, channel_count) {
    factors[c] = image->factors[c] - (floats){0};
    offsets[c] = image->offsets[c] - (floats){0};
  }
  for (size_t y = 0; y < image->height; y++) {
    const char *planes = src + (ptrdiff_t)y * image->plane_row_stride;
    char *pixels = dst + (ptrdiff_t)y * image->pixel_row_stride;
#define MERGE_VECTOR(to, first)                                                                    \
  {                                                                                                \
    ints x[PT_MAX_CHANNELS] = {{0}};                                                               \
    UNROLLED(c, channel_count)                                                                     \
    x[c] = round_for_unsigned(                                                                     \
        load_plane(planes + (ptrdiff_t)c * plane_stride, first, dtype) * factors[c] + offsets[c]); \
    scatter_lanes(to, 4 * channel_count, look_up(pack_lanes(x[0], x[1], x[2], x[3]), picks));      \
  }
    size_t next = 0;
    for (; next + 4 <= last; next += LANES) MERGE_VECTOR(pixels + next * channel_count, next)
    for (; next < last + LANES; next += LANES) {
      const size_t first = next < last ? next : last;
      char spare[VECTOR_BYTES];
      MERGE_VECTOR(spare, first)
      memcpy(pixels + first * channel_count, spare, LANES * channel_count);
    }
  }
}

#define IMAGE_KERNEL(name)                                                                         \
  static VECTOR_TARGET void name(char *dst, const char *src, const pt_image *image)

#define DEFINE_SPLIT(type)                                                                         \
  IMAGE_KERNEL(split_##type) {                                                                     \
    if (image->pixel_stride == 3) {                                                                \
      split_to(dst, src, image, 3, 3, PT_##type);                                                  \
    } else if (image->channel_count == 3) {                                                        \
      split_to(dst, src, image, 3, 4, PT_##type);                                                  \
    } else {                                                                                       \
      split_to(dst, src, image, 4, 4, PT_##type);                                                  \
    }                                                                                              \
  }
#define DEFINE_MERGE(type)                                                                         \
  IMAGE_KERNEL(merge_##type) {                                                                     \
    if (image->channel_count == 3) {                                                               \
      merge(dst, src, image, 3, PT_##type);                                                        \
    } else {                                                                                       \
      merge(dst, src, image, 4, PT_##type);                                                        \
    }                                                                                              \
  }
#define SPLITS(X) X(FLOAT32) X(FLOAT16) X(BFLOAT16) X(INT8) X(UINT8)
#define MERGES(X) X(FLOAT32) X(FLOAT16)
SPLITS(DEFINE_SPLIT)
MERGES(DEFINE_MERGE)

#define LIST_SPLIT(type) .split[PT_##type] = split_##type,
#define LIST_MERGE(type) .merge[PT_##type] = merge_##type,

static const pt_image_kernels images = {SPLITS(LIST_SPLIT) MERGES(LIST_MERGE)};

#endif
