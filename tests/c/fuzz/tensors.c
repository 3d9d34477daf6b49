/* A libFuzzer target. The input is a program that makes tensors, takes views of them, sends them
 * through DLPack and copies between them. Any call may be refused; none may give an unsound tensor,
 * a wrong copy or a leak. */
#include "input.h"
#include "oracle.h"

enum { SLOT_COUNT = 4, MAX_STEPS = 24, MAX_ROOT_BYTES = 256 << 10, FOREIGN_BYTES = 4096 };

static pt_tensor *slots[SLOT_COUNT];
static char *foreign;
static int foreign_holders;

static void scribble(void *data, int64_t size_bytes) {
  static uint8_t noise[MAX_ROOT_BYTES + 256];
  if (!noise[0]) {
    for (uint32_t i = 0, state = 1; i < sizeof noise; i++) {
      state = state * 1664525U + 1013904223U;
      noise[i] = (uint8_t)(state >> 24);
    }
  }
  memcpy(data, noise + next_byte(), (size_t)size_bytes);
}

typedef struct spec_storage {
  pt_tensor_spec spec;
  int64_t shape[MAX_AXES];
  label_storage labels;
} spec_storage;

static const pt_tensor_spec *next_spec(spec_storage *out) {
  out->spec = (pt_tensor_spec){.struct_size = sizeof out->spec, .dtype = next_dtype()};
  out->spec.rank = next_rank();
  out->spec.shape = next_numbers(out->spec.rank, out->shape);
  out->spec.layout = next_layout(out->labels.layout);
  out->spec.quantization = next_quantization(&out->labels);
  return &out->spec;
}

static pt_status allocate_like(const pt_tensor_spec *spec, pt_tensor **out) {
  int32_t order[MAX_AXES];
  int64_t padding[2 * MAX_AXES];
  const uint8_t wanted = next_byte();
  pt_tensor_options options = {.struct_size = sizeof options, .zeroed = wanted & 1};
  if (wanted & 2) options.minor_to_major = next_axes(spec->rank, order);
  if (wanted & 4) options.padding = next_numbers(2 * spec->rank, padding);
  pt_memory_stats stats = {.struct_size = sizeof stats};
  MUST(pt_memory_get_stats(NULL, &stats) == PT_OK);
  pt_memory_set_limit(stats.bytes_in_use + MAX_ROOT_BYTES);
  const pt_status status = pt_tensor_allocate(spec, &options, out);
  pt_memory_set_limit(-1);
  const pt_buffer *root = status == PT_OK ? pt_tensor_buffer(*out) : NULL;
  if (root && !options.zeroed) scribble(pt_buffer_data(root), pt_buffer_size_bytes(root));
  return status;
}

/* Of the same shape, so that the two can be copied. */
static pt_status allocate_partner(const pt_tensor *tensor, pt_tensor **out) {
  label_storage labels;
  pt_tensor_spec spec = {sizeof spec,
                         next_dtype(),
                         pt_tensor_rank(tensor),
                         pt_tensor_shape(tensor),
                         pt_tensor_layout(tensor),
                         NULL};
  spec.quantization = next_quantization(&labels);
  return allocate_like(&spec, out);
}

static pt_status create_in(const pt_tensor *tensor, pt_tensor **out) {
  spec_storage storage;
  int64_t strides[MAX_AXES];
  const pt_tensor_spec *spec = next_spec(&storage);
  const int64_t offset = next_number();
  return pt_tensor_create(spec, pt_tensor_buffer(tensor), offset,
                          next_flag() ? next_numbers(spec->rank, strides) : NULL, false, out);
}

static void give_back_foreign(pt_dlpack *managed) {
  foreign_holders--;
  free(managed);
}

/* A producer may claim memory that it does not have. Such an import is checked, but not kept. */
static pt_status import_foreign(pt_tensor **out) {
  int64_t shape[MAX_AXES];
  int64_t strides[MAX_AXES];
  pt_dlpack *managed = calloc(1, sizeof *managed);
  pt_dlpack_tensor *given = &managed->dl_tensor;
  managed->version_major = next_byte() < 250 ? PT_DLPACK_MAJOR : 2;
  managed->deleter = give_back_foreign;
  managed->flags = next_byte();
  given->data = next_byte() < 250 ? foreign + FOREIGN_BYTES / 2 : NULL;
  given->device_type = next_byte() < 200 ? PT_DEVICE_CPU : (int32_t)next_number();
  given->device_id = (int32_t)next_number();
  given->dtype_code = next_byte() % 16;
  given->dtype_bits = (uint8_t)(4 << next_byte() % 7);
  given->dtype_lanes = next_byte() < 250 ? 1 : 4;
  given->ndim = next_rank();
  given->shape = next_numbers(given->ndim, shape);
  given->strides = next_flag() ? next_numbers(given->ndim, strides) : NULL;
  given->byte_offset = (uint64_t)next_number();
  foreign_holders++;
  const pt_status status = pt_dlpack_import(managed, NULL, out);
  if (status != PT_OK) give_back_foreign(managed);
  const pt_buffer *root = status == PT_OK ? pt_tensor_buffer(*out) : NULL;
  if (!root) return status;
  const uintptr_t start = (uintptr_t)pt_buffer_data(root) - (uintptr_t)foreign;
  if (pt_buffer_device(root).kind != PT_DEVICE_CPU || start > FOREIGN_BYTES ||
      pt_buffer_size_bytes(root) > FOREIGN_BYTES - (int64_t)start) {
    check_is_sound(*out);
    pt_tensor_release(*out);
    *out = NULL;
  }
  return status;
}

static pt_status round_trip(const pt_tensor *tensor, pt_tensor **out) {
  pt_dlpack *managed = NULL;
  const pt_status status = pt_dlpack_export(tensor, &managed);
  if (status != PT_OK) return status;
  MUST(pt_dlpack_import(managed, NULL, out) == PT_OK);
  MUST(pt_tensor_buffer(*out) == pt_tensor_buffer(tensor));
  return PT_OK;
}

static pt_status index_into(const pt_tensor *tensor, pt_tensor **out) {
  pt_index indices[MAX_AXES];
  const int32_t count = next_rank();
  for (int32_t i = 0; i < count; i++) {
    int64_t numbers[3];
    next_numbers(3, numbers);
    indices[i] = (pt_index){(pt_index_kind)(next_byte() % 5), numbers[0], numbers[1], numbers[2]};
  }
  return pt_tensor_index(tensor, count, indices, out);
}

static bool is_small(const pt_tensor *tensor) {
  return pt_tensor_element_count(tensor) <= MAX_COPIED_ELEMENTS;
}

static void copy_into(const pt_tensor *dst) {
  const pt_tensor *src = slots[next_byte() % SLOT_COUNT];
  if (!src || !is_small(src) || !is_small(dst)) return;
  if (!next_flag()) {
    check_copy(dst, src, NULL);
    return;
  }
  char layout[MAX_AXES + 1];
  double values[3][MAX_CHANNELS];
  pt_copy_options options = {.struct_size = sizeof options, .src_layout = next_layout(layout)};
  options.scale = next_reals(values[0]);
  options.mean = next_reals(values[1]);
  options.std = next_reals(values[2]);
  options.scale_count = next_byte() % (MAX_CHANNELS + 1);
  options.mean_count = next_byte() % (MAX_CHANNELS + 1);
  options.std_count = next_byte() % (MAX_CHANNELS + 1);
  check_copy(dst, src, &options);
}

static void calculate_offsets(void) {
  int64_t numbers[3][MAX_AXES];
  int64_t results[MAX_AXES];
  int32_t order[MAX_AXES];
  const pt_dtype dtype = next_dtype();
  const int32_t rank = next_rank();
  for (int i = 0; i < 3; i++) next_numbers(rank, numbers[i]);
  (void)pt_shape_calc_size(dtype, rank, numbers[0], results);
  (void)pt_shape_calc_strides(dtype, rank, numbers[0], next_axes(rank, order), results);
  (void)pt_shape_calc_offset(rank, numbers[0], numbers[1], numbers[2], results);
  (void)pt_shape_calc_extent(dtype, rank, numbers[0], numbers[1], results, results + 1);
  (void)pt_shape_check_window(rank, numbers[0], numbers[1], numbers[2]);
}

static pt_status step_from(const pt_tensor *tensor, pt_tensor **out) {
  int64_t numbers[2][MAX_AXES];
  int32_t axes[MAX_AXES];
  spec_storage storage;
  label_storage *labels = &storage.labels;
  const int operation = next_byte() % (tensor ? 17 : 3);
  const int32_t rank = operation == 7 ? next_rank() : tensor ? pt_tensor_rank(tensor) : 0;
  switch (operation) {
  case 0:
    return allocate_like(next_spec(&storage), out);
  case 1:
    return import_foreign(out);
  case 2:
    calculate_offsets();
    return PT_OK;
  case 3:
    return allocate_partner(tensor, out);
  case 4:
    return create_in(tensor, out);
  case 5:
    return index_into(tensor, out);
  case 6:
    next_numbers(rank, numbers[0]);
    return pt_tensor_window(tensor, numbers[0], next_numbers(rank, numbers[1]), out);
  case 7:
    return pt_tensor_reshape(tensor, rank, next_numbers(rank, numbers[0]), out);
  case 8:
    return pt_tensor_transpose(tensor, next_flag() ? next_axes(rank, axes) : NULL, out);
  case 9:
    return pt_tensor_transpose_to(tensor, next_layout(labels->layout), out);
  case 10:
    return pt_tensor_reinterpret(tensor, next_dtype(), out);
  case 11:
    storage.spec.layout = next_layout(labels->layout);
    return pt_tensor_relabel(tensor, storage.spec.layout, next_quantization(labels), out);
  case 12:
    return next_flag() ? pt_tensor_padded(tensor, out) : pt_tensor_as_read_only(tensor, out);
  case 13:
    return round_trip(tensor, out);
  case 14:
    next_numbers(2, numbers[0]);
    return is_small(tensor) ? pt_tensor_fill(tensor, next_dtype(), numbers[0]) : PT_OK;
  default:
    copy_into(tensor);
    return PT_OK;
  }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  input = data;
  input_end = data + size;
  foreign = malloc(FOREIGN_BYTES);
  scribble(foreign, FOREIGN_BYTES);
  for (int step = 0; step < MAX_STEPS && input < input_end; step++) {
    const uint8_t choice = next_byte();
    pt_tensor *made = NULL;
    const pt_status status = step_from(slots[choice % SLOT_COUNT], &made);
    MUST(status == PT_OK || (!made && *pt_error_message()));
    if (!made) continue;
    check_is_sound(made);
    pt_tensor **slot = &slots[choice / SLOT_COUNT % SLOT_COUNT];
    pt_tensor_release(*slot);
    *slot = made;
  }
  for (int i = 0; i < SLOT_COUNT; i++) {
    pt_tensor_release(slots[i]);
    slots[i] = NULL;
  }
  free(foreign);
  pt_memory_stats stats = {.struct_size = sizeof stats};
  MUST(pt_memory_get_stats(NULL, &stats) == PT_OK);
  MUST(stats.bytes_in_use == 0 && stats.bytes_borrowed == 0 && foreign_holders == 0);
  return 0;
}
