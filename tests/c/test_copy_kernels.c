/* Each vector conversion against its scalar one, at every short length, between guard pages. */
#include <math.h>

#include "copy_fixtures.h"
#include "copy_kernel_sets.h"

enum { MAX_COUNT = 150, ROOM_BYTES = 65536 };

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
  for (size_t i = 0; i < count && size >= 4; i += 1 + (size_t)random_below(12)) {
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

static pt_coefficients random_coefficients(size_t count, bool are_double, size_t spacing) {
  const bool vary = !spacing && random_below(2);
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
  return (pt_coefficients){factors, offsets, vary, spacing};
}

/* Valgrind converts a 64-bit integer to float through a double, which spoils the scalar kernel. */
static bool rounds_twice(pt_dtype from, pt_dtype to) {
  static const volatile int64_t past_halfway = (1LL << 60) + (1LL << 36) + 1;
  return (from == PT_INT64 || from == PT_UINT64) && to == PT_FLOAT32 &&
         (float)past_halfway == 0x1p60F;
}

static void compare(const pt_kernels *set, pt_convert_fn kernel, pt_convert_fn reference,
                    pt_dtype from, pt_dtype to, size_t spacing) {
  if (!kernel) return;
  for (size_t count = set->min_count; count <= MAX_COUNT; count += count < 80 ? 1 : 7) {
    const bool at_end = random_below(4);
    const size_t src_bytes = (count - 1) * (spacing ? spacing : size_of(from)) + size_of(from);
    const size_t dst_bytes = count * size_of(to);
    char *src = fenced_place(sources, src_bytes, at_end);
    char *dst = fenced_place(results, dst_bytes, at_end);
    fill_randomly(src, src_bytes, from);
    plant_edges(src, count, from);
    const pt_coefficients with = random_coefficients(count, to == PT_FLOAT64, spacing);
    char expected[MAX_COUNT * sizeof(double)];
    reference(expected, src, count, &with);
    kernel(dst, src, count, &with);
    if (memcmp(dst, expected, dst_bytes) == 0 || rounds_twice(from, to)) continue;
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
        compare(set, fast->cast[type][to], scalar->cast[type][to], type, to, 0);
      compare(set, fast->normalize[type], scalar->normalize[type], type,
              type == PT_FLOAT64 ? type : PT_FLOAT32, 0);
      compare(set, fast->dequantize[type], scalar->dequantize[type], type, PT_FLOAT32, 0);
      compare(set, fast->quantize[type], scalar->quantize[type], PT_FLOAT32, type, 0);
      for (size_t spacing = 2; spacing <= 4; spacing++)
        compare(set, fast->normalize_channel[type], scalar->normalize_channel[type], PT_UINT8, type,
                spacing);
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
  RUN(streaming_copies_any_bytes_at_any_alignment);
  return 0;
}
