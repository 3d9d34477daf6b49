/* Each vector kernel against scalar code, at every short length, between guard pages. */
#include <math.h>

#include "copy_fixtures.h"
#include "copy_kernel_sets.h"

enum { MAX_COUNT = 280, MAX_SIDE = 128, ROOM_BYTES = 65536 };

static fenced sources;
static fenced results;
static fenced factor_room;
static fenced offset_room;

static size_t size_of(pt_dtype dtype) {
  return dtype == PT_ODD_FLOAT32 ? sizeof(float) : (size_t)pt_dtype_size_bytes(dtype);
}

/* Where rounding, saturation or a kernel's short cut changes. */
static void plant_edges(char *memory, size_t count, pt_dtype dtype) {
  static const double edges[] = {
      0,         0.5,           1.5,    127.5,   128.5,        254.5,    255.5,    32767.5, 65504,
      65520,     65535.5,       0x1p17, 0x1p24,  0x1p31 - 0.5, 0x1p31,   0x1p32,   0x1p51,  0x1p53,
      0x1.01p40, 0x1.000001p60, 0x1p63, 0x1p-25, 0x1p-134,     0x3p-134, INFINITY, NAN};
  const size_t size = size_of(dtype);
  const int64_t gap = random_below(2) ? 12 : 100;
  for (size_t i = 0; i < count && size >= 4; i += 1 + (size_t)random_below(gap)) {
    const double edge =
        edges[random_below(sizeof edges / sizeof *edges)] * (random_below(2) ? 1 : -1);
    union {
      uint64_t bits;
      uint32_t low_bits;
      double f64;
      float f32;
    } value = {fabs(edge) < 0x1p63 ? (uint64_t)(int64_t)edge : INT64_MAX};
    if (dtype == PT_FLOAT64) value.f64 = edge;
    if (dtype == PT_FLOAT32) value.f32 = (float)edge;
    value.bits += (uint64_t)(random_below(3) - 1);
    memcpy(memory + i * size, &value, size);
  }
}

/* Numbers with which the kernels keep to their short cuts. */
static void fill_plainly(char *memory, size_t count, pt_dtype dtype) {
  for (size_t i = 0; i < count; i++) {
    const double real = (double)(random_below(2000000) - 1000000) / 3001;
    const int64_t whole = random_below(1 << 25) - (1 << 24);
    if (dtype == PT_FLOAT64) memcpy(memory + i * 8, &real, 8);
    if (dtype == PT_FLOAT32) memcpy(memory + i * 4, &(float){(float)real}, 4);
    if (dtype == PT_INT64) memcpy(memory + i * 8, &whole, 8);
    if (dtype == PT_INT32) memcpy(memory + i * 4, &(int32_t){(int32_t)whole}, 4);
  }
}

static pt_coefficients random_coefficients(size_t count, bool are_double) {
  const bool vary = random_below(2);
  const size_t size_bytes = (vary ? count : 1) * (are_double ? sizeof(double) : sizeof(float));
  void *factors = fenced_place(factor_room, size_bytes, true);
  void *offsets = fenced_place(offset_room, size_bytes, true);
  for (size_t i = 0; i < (vary ? count : 1); i++) {
    const double factor = random_below(8) ? (double)(1 + random_below(40)) / 20 : 1e30;
    const double offset = (double)random_below(128);
    if (are_double) {
      ((double *)factors)[i] = factor;
      ((double *)offsets)[i] = offset;
    } else {
      ((float *)factors)[i] = (float)factor;
      ((float *)offsets)[i] = (float)offset;
    }
  }
  return (pt_coefficients){factors, offsets, vary};
}

/* A number that was rounded to odd only has to give the right result when it is rounded again. */
static bool narrow_alike(const char *a, const char *b, size_t count) {
  char narrowed[2][2][MAX_COUNT * 2] = {{{0}}};
  for (int i = 0; i < 4; i++)
    pt_scalar_conversions.cast[PT_FLOAT32][i % 2 ? PT_FLOAT16 : PT_BFLOAT16](
        narrowed[i / 2][i % 2], i / 2 ? a : b, count, &(pt_coefficients){0});
  return memcmp(narrowed[0], narrowed[1], sizeof narrowed[0]) == 0;
}

/* Valgrind converts a 64-bit integer to float through a double, which spoils the scalar kernel. */
static bool rounds_twice(pt_dtype from, pt_dtype to) {
  static const volatile int64_t past_halfway = (1LL << 60) + (1LL << 36) + 1;
  return (from == PT_INT64 || from == PT_UINT64) && to == PT_FLOAT32 &&
         (float)past_halfway == 0x1p60F;
}

static void compare(const pt_kernels *set, pt_convert_fn kernel, pt_convert_fn reference,
                    pt_dtype from, pt_dtype to) {
  if (!kernel) return;
  for (size_t count = set->min_count; count <= MAX_COUNT; count++) {
    const bool at_end = random_below(4);
    const size_t src_bytes = count * size_of(from);
    const size_t dst_bytes = count * size_of(to);
    char *src = fenced_place(sources, src_bytes, at_end);
    char *dst = fenced_place(results, dst_bytes, at_end);
    fill_randomly(src, src_bytes, from);
    if (random_below(2)) fill_plainly(src, count, from);
    if (random_below(2)) plant_edges(src, count, from);
    const pt_coefficients with = random_coefficients(count, to == PT_FLOAT64);
    char expected[MAX_COUNT * sizeof(double)];
    reference(expected, src, count, &with);
    kernel(dst, src, count, &with);
    if (memcmp(dst, expected, dst_bytes) == 0 || rounds_twice(from, to)) continue;
    if (to == PT_ODD_FLOAT32 && narrow_alike(dst, expected, count)) continue;
    fprintf(stderr, "%s: dtype %d to %d, %d elements\n", set->name, from, to, (int)count);
    CHECK(!"the bits are those of the scalar kernel");
  }
}

static void vector_conversions_give_the_scalar_bits(void) {
  const pt_conversions *scalar = &pt_scalar_conversions;
  for (int index = 1; kernel_set(index); index++) {
    const pt_kernels *set = kernel_set(index);
    const pt_conversions *fast = set->conversions;
    for (pt_dtype type = PT_BOOL; (int)type < PT_DTYPE_COUNT; type++) {
      for (pt_dtype to = PT_ODD_FLOAT32; (int)to < PT_DTYPE_COUNT; to++)
        compare(set, fast->cast[type][to], scalar->cast[type][to], type, to);
      compare(set, fast->normalize[type], scalar->normalize[type], type,
              type == PT_FLOAT64 ? type : PT_FLOAT32);
      compare(set, fast->dequantize[type], scalar->dequantize[type], type, PT_FLOAT32);
      compare(set, fast->quantize[type], scalar->quantize[type], PT_FLOAT32, type);
    }
  }
}

static void check_transpose(pt_transpose_fn kernel, size_t size, size_t width, size_t height,
                            pt_spacing spacing) {
  const size_t size_bytes = width * height * size;
  const bool at_end = random_below(2);
  char *src = fenced_place(sources, size_bytes, at_end);
  char *dst = fenced_place(results, size_bytes, at_end);
  fill_randomly(src, size_bytes, PT_UINT8);
  ptrdiff_t columns[MAX_SIDE];
  for (size_t x = 0; x < width; x++)
    columns[x] = (ptrdiff_t)((spacing == PT_SPACING_EVEN ? x : x ^ 1) * height * size);
  kernel(dst, src, &(pt_transposition){(ptrdiff_t)(width * size), columns, width, height, spacing});
  for (size_t i = 0; i < width * height; i++)
    CHECK(memcmp(dst + i * size, src + columns[i % width] + i / width * size, size) == 0);
}

static void strips_of_any_height_and_spacing_are_transposed(void) {
  for (int index = 1; kernel_set(index); index++) {
    for (size_t size = 1; size <= 8; size *= 2) {
      const size_t strip = PT_LINE_BYTES / size;
      pt_transpose_fn kernel = kernel_set(index)->wide_strips[pt_transpose_index(size)];
      if (!kernel) kernel = kernel_set(index)->moves->transpose_strips[pt_transpose_index(size)];
      for (size_t height = strip / 2; height <= 2 * strip + 1; height += 1 + height / 32 * 4) {
        for (int spacing = 0; spacing <= PT_SPACING_COLLIDING; spacing++)
          check_transpose(kernel, size, strip << random_below(2), height, (pt_spacing)spacing);
      }
    }
  }
}

static void check_split(pt_image_fn kernel, pt_dtype dtype, const pt_image *image) {
  const size_t size = size_of(dtype);
  const size_t src_bytes = (image->width - 1) * image->pixel_stride + image->channel_count;
  const bool at_end = random_below(2);
  char *src = fenced_place(sources, src_bytes, at_end);
  char *dst = fenced_place(results, image->channel_count * image->width * size, at_end);
  /* In 256 pixels, each channel has every value. */
  for (size_t i = 0; i < src_bytes; i++)
    src[i] = (char)(i / image->pixel_stride * 37 + i % image->pixel_stride * 85);
  kernel(dst, src, image);
  for (size_t c = 0; c < image->channel_count; c++) {
    char values[MAX_COUNT];
    char real[MAX_COUNT * sizeof(float)];
    char narrow[MAX_COUNT * sizeof(float)];
    for (size_t x = 0; x < image->width; x++) values[x] = src[x * image->pixel_stride + c];
    const pt_coefficients with = {&image->factors[c], &image->offsets[c], false};
    pt_scalar_conversions.normalize[PT_UINT8](real, values, image->width, &with);
    if (dtype != PT_FLOAT32)
      pt_scalar_conversions.cast[PT_FLOAT32][dtype](narrow, real, image->width, &with);
    CHECK(memcmp(dst + c * image->width * size, dtype == PT_FLOAT32 ? real : narrow,
                 image->width * size) == 0);
  }
}

static void splits_give_the_scalar_bits_for_every_value(void) {
  static const size_t widths[] = {PT_MIN_IMAGE_WIDTH, 127, 128, 129, 256, MAX_COUNT};
  pt_image image = {
      .height = 1, .factors = {0.5F, 1.7F, 0.017F, 300}, .offsets = {-3, -150.25F, -2.1F, 0.1F}};
  for (int index = 1; kernel_set(index); index++) {
    for (pt_dtype dtype = PT_BOOL; (int)dtype < PT_DTYPE_COUNT; dtype++) {
      const pt_image_fn kernel = kernel_set(index)->images->split[dtype];
      for (size_t i = 0; kernel && i < 3 * sizeof widths / sizeof *widths; i++) {
        image.width = widths[i / 3];
        image.channel_count = i % 3 == 2 ? 4 : 3;
        image.pixel_stride = i % 3 == 0 ? 3 : 4;
        image.plane_stride = (ptrdiff_t)(image.width * size_of(dtype));
        check_split(kernel, dtype, &image);
      }
    }
  }
}

static void streaming_copies_any_bytes_at_any_alignment(void) {
  for (int index = 1; kernel_set(index); index++) {
    const pt_moves *moves = kernel_set(index)->moves;
    for (size_t size_bytes = 1; moves->stream && size_bytes < 300; size_bytes++) {
      char *src = fenced_place(sources, size_bytes, size_bytes % 2);
      char *dst = fenced_place(results, size_bytes, size_bytes % 3);
      fill_randomly(src, size_bytes, PT_UINT8);
      moves->stream(dst, src, size_bytes);
      moves->fence();
      CHECK(memcmp(dst, src, size_bytes) == 0);
    }
  }
}

int main(void) {
  sources = fenced_map(ROOM_BYTES);
  results = fenced_map(ROOM_BYTES);
  factor_room = fenced_map(ROOM_BYTES);
  offset_room = fenced_map(ROOM_BYTES);
  list_kernel_sets();
  RUN(vector_conversions_give_the_scalar_bits);
  RUN(strips_of_any_height_and_spacing_are_transposed);
  RUN(splits_give_the_scalar_bits_for_every_value);
  RUN(streaming_copies_any_bytes_at_any_alignment);
  return 0;
}
