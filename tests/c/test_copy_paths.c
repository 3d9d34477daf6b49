/* Random copies on every instruction set that this CPU has, between guard pages. The expected bytes
 * come from a plain loop over the coordinates, which converts one element at a time. */

#include "check.h"
#include "copy_fixtures.h"
#include "copy_kernel_sets.h"

enum { MAX_RANK = 5, MAX_ELEMENTS = 12000, MAX_SIZE = 700, ROOM_BYTES = 4 << 20 };

typedef struct side {
  pt_dtype dtype;
  int64_t strides[MAX_RANK];
  int64_t offset;
  int64_t size_bytes;
  pt_quantization quantization; /* with no scales if there is none */
} side;

typedef struct example {
  int32_t rank;
  int64_t shape[MAX_RANK];
  char layout[MAX_RANK + 1];
  int32_t channel_axis;
  side dst;
  side src;
  pt_copy_options options;
} example;

static double scales[MAX_SIZE];
static double means[MAX_SIZE];
static int64_t zero_points[MAX_SIZE];

static pt_dtype random_dtype(void) {
  static const pt_dtype common[] = {PT_UINT8, PT_INT8, PT_FLOAT16, PT_FLOAT32};
  return random_below(2) ? common[random_below(4)] : (pt_dtype)(1 + random_below(17));
}

/* Axes in any order, now and then reversed, padded, stepped, misaligned or broadcast. */
static void lay_out(const example *copy, side *out, bool may_broadcast) {
  int32_t order[MAX_RANK] = {0};
  const bool permuted = random_below(3) == 0;
  for (int32_t i = 0; i < copy->rank; i++) {
    const int32_t other = permuted ? (int32_t)random_below(i + 1) : i;
    order[i] = order[other];
    order[other] = i;
  }
  int64_t stride = out->size_bytes = pt_dtype_size_bytes(out->dtype);
  for (int32_t i = copy->rank - 1; i >= 0; i--) {
    const int32_t axis = order[i];
    if (may_broadcast && random_below(16) == 0) continue;
    if (random_below(12) == 0 && stride < 64) stride *= 2 + random_below(3);
    if (random_below(8) == 0) stride += random_below(4) ? pt_dtype_size_bytes(out->dtype) : 1;
    const int64_t span = stride * (copy->shape[axis] - 1);
    out->strides[axis] = random_below(8) ? stride : -stride;
    out->offset += out->strides[axis] < 0 ? span : 0;
    out->size_bytes += span;
    stride += span;
  }
  if (pt_dtype_is_integer(out->dtype) && random_below(4) == 0) {
    const int32_t axis = (int32_t)random_below(copy->rank + 1) - 1;
    out->quantization =
        (pt_quantization){axis, axis < 0 ? 1 : copy->shape[axis], scales, zero_points};
  }
}

static example random_example(void) {
  static const int64_t size_limits[] = {4, 4, 20, 80, MAX_SIZE};
  example copy = {.rank = 1 + (int32_t)random_below(MAX_RANK)};
  const int32_t first = (int32_t)random_below(copy.rank);
  int64_t room = MAX_ELEMENTS;
  for (int32_t i = 0; i < copy.rank; i++) {
    const int64_t limit = size_limits[random_below(5)];
    room /= copy.shape[(first + i) % copy.rank] = 1 + random_below(limit < room ? limit : room);
    copy.layout[i] = "NDHWT"[i];
  }
  copy.channel_axis = (int32_t)random_below(copy.rank);
  copy.layout[copy.channel_axis] = 'C';
  copy.src.dtype = random_dtype();
  const bool is_complex = pt_dtype_find(copy.src.dtype)->kind == PT_KIND_COMPLEX;
  copy.dst.dtype = is_complex || random_below(3) == 0 ? copy.src.dtype : random_dtype();
  lay_out(&copy, &copy.dst, false);
  lay_out(&copy, &copy.src, true);
  copy.options.struct_size = sizeof copy.options;
  if (copy.dst.quantization.scales || random_below(4) == 0) {
    copy.options.scale = scales + 1;
    copy.options.scale_count = 1;
    copy.options.mean = means;
    copy.options.mean_count = random_below(2) ? copy.shape[copy.channel_axis] : 1;
  }
  return copy;
}

/* Images, as cameras and models have them: the paths that random examples seldom take. */
static example image_example(void) {
  static const pt_dtype dtypes[] = {PT_FLOAT32, PT_FLOAT32, PT_FLOAT16,
                                    PT_INT8,    PT_UINT8,   PT_BFLOAT16};
  example copy = {.rank = 3,
                  .shape = {1 + random_below(5), 1 + random_below(random_below(2) ? MAX_SIZE : 150),
                            1 + random_below(4)},
                  .layout = "HWC",
                  .channel_axis = 2};
  const bool to_planes = random_below(3);
  side *pixels = to_planes ? &copy.src : &copy.dst;
  side *planes = to_planes ? &copy.dst : &copy.src;
  const int64_t height = copy.shape[0];
  const int64_t width = copy.shape[1];
  const int64_t channels = copy.shape[2];

  const int64_t step = channels + (random_below(4) == 0);
  const int64_t pitch = width * step + 7 * random_below(2);
  const bool reversed = random_below(2);
  *pixels = (side){PT_UINT8,
                   {pitch, step, reversed ? -1 : 1},
                   reversed ? channels - 1 : 0,
                   (height - 1) * pitch + (width - 1) * step + channels,
                   {0}};
  const pt_dtype dtype = dtypes[random_below(6)];
  const int64_t size = pt_dtype_size_bytes(dtype);
  *planes = (side){
      dtype, {width * size, size, height * width * size}, 0, channels * height * width * size, {0}};
  if (dtype == PT_INT8 && random_below(2))
    planes->quantization = (pt_quantization){-1, 1, scales, zero_points};
  copy.options = (pt_copy_options){sizeof copy.options, NULL, scales, means, NULL, 1, channels, 0};
  return copy;
}

static pt_tensor *wrap_side(const example *copy, const side *which, char *memory) {
  const pt_tensor_spec spec = {
      sizeof spec, which->dtype, copy->rank,
      copy->shape, copy->layout, which->quantization.scales ? &which->quantization : NULL};
  pt_tensor *tensor = NULL;
  CHECK_OK(pt_tensor_wrap(&spec, memory + which->offset, which->strides, false, NULL, &tensor));
  return tensor;
}

static pt_copy_side element_of(const example *copy, const side *which, char *memory,
                               const int64_t *coords, pt_quantization *out_quantization) {
  char *data = memory + which->offset;
  for (int32_t axis = 0; axis < copy->rank; axis++) data += coords[axis] * which->strides[axis];
  const int64_t entry = which->quantization.axis < 0 ? 0 : coords[which->quantization.axis];
  *out_quantization = (pt_quantization){-1, 1, scales + entry, zero_points + entry};
  return (pt_copy_side){
      data, which->dtype, {0}, which->quantization.scales ? out_quantization : NULL};
}

static void copy_one_by_one(const example *copy, char *dst, char *src) {
  int64_t coords[MAX_RANK] = {0};
  for (int32_t axis = 0; axis >= 0;) {
    pt_quantization dst_quantization;
    pt_quantization src_quantization;
    pt_copy_job job = {.dst = element_of(copy, &copy->dst, dst, coords, &dst_quantization),
                       .src = element_of(copy, &copy->src, src, coords, &src_quantization),
                       .options = copy->options};
    if (job.options.mean_count > 1) {
      job.options.mean += coords[copy->channel_axis];
      job.options.mean_count = 1;
    }
    convert_element(&job);
    for (axis = copy->rank - 1; axis >= 0 && ++coords[axis] == copy->shape[axis]; axis--)
      coords[axis] = 0;
  }
}

static void every_instruction_set_agrees_with_a_plain_loop(int example_count) {
  const fenced sources = fenced_map(ROOM_BYTES);
  const fenced results = fenced_map(ROOM_BYTES);
  const fenced expected = fenced_map(ROOM_BYTES);
  for (int i = 0; i < MAX_SIZE; i++) {
    scales[i] = 0.01 * (double)(1 + random_below(200));
    means[i] = 0.3 * (double)(random_below(100) - 50);
    zero_points[i] = random_below(100);
  }
  for (int index = 0; index < example_count; index++) {
    const example copy = index % 3 ? random_example() : image_example();
    if (copy.src.size_bytes > ROOM_BYTES || copy.dst.size_bytes > ROOM_BYTES) continue;
    const size_t dst_bytes = (size_t)copy.dst.size_bytes;
    char *src_memory = fenced_place(sources, (size_t)copy.src.size_bytes, random_below(2));
    char *dst_memory = fenced_place(results, dst_bytes, random_below(2));
    fill_randomly(src_memory, (size_t)copy.src.size_bytes, copy.src.dtype);
    memset(expected.start, 0x5A, dst_bytes);
    copy_one_by_one(&copy, expected.start, src_memory);

    pt_tensor *src = wrap_side(&copy, &copy.src, src_memory);
    pt_tensor *dst = wrap_side(&copy, &copy.dst, dst_memory);
    for (int set = 0; kernel_set(set); set++) {
      pt_kernels_activate(kernel_set(set));
      memset(dst_memory, 0x5A, dst_bytes);
      CHECK_OK(pt_tensor_copy(dst, src, &copy.options));
      const bool same = memcmp(dst_memory, expected.start, dst_bytes) == 0;
      if (!same)
        fprintf(stderr, "example %d on %s: %s to %s\n", index, pt_copy_isa(),
                pt_dtype_name(copy.src.dtype), pt_dtype_name(copy.dst.dtype));
      CHECK(same);
    }
    pt_tensor_release(src);
    pt_tensor_release(dst);
  }
}

/* An argument asks for more examples. */
int main(int argument_count, char **arguments) {
  list_kernel_sets();
  every_instruction_set_agrees_with_a_plain_loop(
      argument_count > 1 ? (int)strtol(arguments[1], NULL, 10) : 600);
  return 0;
}
