/* The type codes and device types are those of the DLPack specification. */
#include "tensors.h"

static float numbers[8];
static int deleted;

static void delete_foreign(pt_dlpack *managed) {
  (void)managed;
  deleted++;
}

static void delete_legacy(pt_dlpack_legacy *managed) {
  (void)managed;
  deleted++;
}

/* A float32[2,3] from another library. */
static pt_dlpack foreign(void) {
  static int64_t shape[] = {2, 3};
  deleted = 0;
  return (pt_dlpack){1, 0, NULL, delete_foreign, 0, {numbers, 1, 0, 2, 2, 32, 1, shape, NULL, 0}};
}

static const pt_tensor *import(pt_dlpack *managed) {
  CHECK_OK(pt_dlpack_import(managed, NULL, &made));
  return keep_made();
}

static const pt_tensor *import_legacy(pt_dlpack_legacy *managed) {
  CHECK_OK(pt_dlpack_import_legacy(managed, NULL, &made));
  return keep_made();
}

static void an_export_describes_the_view_and_outlives_it(void) {
  const pt_tensor *root = MAKE(allocate, SPEC(PT_BFLOAT16, DIMS(4, 6)), OPTIONS(.zeroed = true));
  const pt_tensor *view = INDEX(root, SLICE(1, 3, 1), SLICE(0, 6, 2));
  pt_dlpack *managed;
  CHECK_OK(pt_dlpack_export(MAKE(as_read_only, view), &managed));
  const pt_dlpack_tensor *described = &managed->dl_tensor;
  CHECK(described->data == pt_tensor_data(view) && described->byte_offset == 0);
  release_kept();
  CHECK(managed->version_major == 1 && managed->flags == 1 && described->device_type == 1);
  CHECK(described->dtype_code == 4 && described->dtype_bits == 16 && described->dtype_lanes == 1);
  CHECK(described->ndim == 2 && same_numbers(described->shape, DIMS(2, 3)));
  CHECK(same_numbers(described->strides, DIMS(6, 2)));
  CHECK_EQUAL(((uint16_t *)described->data)[10], 0);
  managed->deleter(managed);
}

static void an_export_never_copies(void) {
  pt_dlpack *managed;
  pt_dlpack_legacy *legacy;
  const pt_tensor *backwards =
      MAKE(wrap, SPEC(PT_FLOAT32, DIMS(2, 2)), numbers + 2, I64(-8, 4), false, NULL);
  CHECK_FAILS(pt_dlpack_export(backwards, &managed), PT_ERROR_COPY_REQUIRED, "axis 0 is negative");
  CHECK_FAILS(pt_dlpack_export_legacy(backwards, &legacy), PT_ERROR_COPY_REQUIRED, "negative");
  const pt_tensor *packed = MAKE(wrap, SPEC(PT_FLOAT32, DIMS(2)), numbers, I64(5), true, NULL);
  CHECK_FAILS(pt_dlpack_export(packed, &managed), PT_ERROR_COPY_REQUIRED, "whole number");
  CHECK_FAILS(pt_dlpack_export_legacy(packed, &legacy), PT_ERROR_COPY_REQUIRED, "read-only");
  CHECK(!managed && !legacy);

  CHECK_OK(pt_dlpack_export(INDEX(backwards, SLICE(0, 1, 1)), &managed));
  CHECK(managed->dl_tensor.strides[0] >= 0);
  managed->deleter(managed);
  CHECK_OK(pt_dlpack_export(INDEX(backwards, ALL, SLICE(0, 0, 1)), &managed));
  CHECK(managed->dl_tensor.strides[0] >= 0 && !managed->dl_tensor.data);
  managed->deleter(managed);
}

static void a_round_trip_finds_the_original(void) {
  const pt_tensor *tensor = MAKE(allocate, SPEC(PT_INT8, DIMS(3), .layout = "C"), NULL);
  pt_dlpack *managed;
  CHECK_OK(pt_dlpack_export(tensor, &managed));
  CHECK(pt_dlpack_source(managed) == tensor && import(managed) == tensor);
  CHECK_EQUAL(describe_root(tensor).reference_count, 2);

  pt_dlpack_legacy *legacy;
  CHECK_OK(pt_dlpack_export_legacy(tensor, &legacy));
  CHECK(pt_dlpack_source_legacy(legacy) == tensor);
  const pt_tensor *back = import_legacy(legacy);
  CHECK(pt_tensor_buffer(back) == pt_tensor_buffer(tensor) && has_layout(back, "C"));
  CHECK(pt_tensor_is_read_only(back));
  CHECK_OK(pt_dlpack_export(back, &managed));
  CHECK(import(managed) == back);
}

static void every_dtype_survives_a_foreign_trip(void) {
  for (int dtype = PT_BOOL; dtype <= PT_FLOAT8_E5M2; dtype++) {
    pt_dlpack *managed;
    CHECK_OK(pt_dlpack_export(MAKE(allocate, SPEC((pt_dtype)dtype, 0), NULL), &managed));
    pt_dlpack disguised = *managed;
    disguised.deleter = NULL;
    CHECK_EQUAL(pt_tensor_dtype(import(&disguised)), dtype);
    release_kept();
    managed->deleter(managed);
  }
}

static void an_import_reads_offsets_strides_and_flags(void) {
  pt_dlpack managed = foreign();
  managed.dl_tensor.byte_offset = 8;
  const pt_tensor *dense = import(&managed);
  CHECK(pt_tensor_data(dense) == numbers + 2 && has_strides(dense, DIMS(12, 4)));
  CHECK(!pt_tensor_is_read_only(dense) && !pt_dlpack_source(&managed) && deleted == 0);
  release_kept();
  CHECK_EQUAL(deleted, 1);

  managed.flags = PT_DLPACK_READ_ONLY;
  managed.dl_tensor.strides = (int64_t[]){3, -1};
  const pt_tensor *mirrored = import(&managed);
  CHECK(has_strides(mirrored, DIMS(12, -4)) && pt_tensor_is_read_only(mirrored));
  CHECK(describe_root(mirrored).ptr == numbers);
  release_kept();

  managed = foreign();
  managed.dl_tensor.data = NULL;
  managed.dl_tensor.shape = (int64_t[]){0, 3};
  CHECK(!pt_tensor_buffer(import(&managed)) && deleted == 1);
}

static void a_legacy_import_is_read_only(void) {
  pt_dlpack_legacy managed = {foreign().dl_tensor, NULL, delete_legacy};
  CHECK(pt_tensor_is_read_only(import_legacy(&managed)) && !pt_dlpack_source_legacy(&managed));
  release_kept();
  managed.deleter = NULL;
  import_legacy(&managed);
  release_kept();
  CHECK_EQUAL(deleted, 1);
}

static void a_release_callback_replaces_the_deleter(void) {
  pt_dlpack managed = foreign();
  int calls = 0;
  pt_tensor *tensor;
  CHECK_OK(
      pt_dlpack_import(&managed, WRAP(.release = count_call, .release_context = &calls), &tensor));
  pt_tensor_release(tensor);
  CHECK(calls == 1 && deleted == 0);
}

static void devices_are_carried(void) {
  /* CUDA, its pinned host memory, its managed memory. */
  const int32_t cases[][3] = {
      {2, PT_DEVICE_CUDA, 1}, {3, PT_DEVICE_CPU, 0}, {13, PT_DEVICE_CUDA, 1}};
  pt_dlpack managed = foreign();
  managed.dl_tensor.device_id = 1;
  for (int i = 0; i < 3; i++) {
    managed.dl_tensor.device_type = cases[i][0];
    const pt_device device = pt_tensor_device(import(&managed));
    CHECK((int32_t)device.kind == cases[i][1] && device.index == cases[i][2]);
  }
  managed.dl_tensor.device_type = 4;
  managed.dl_tensor.byte_offset = 8;
  const pt_tensor *on_opencl = import(&managed);
  pt_dlpack *exported;
  CHECK_OK(pt_dlpack_export(INDEX(on_opencl, AT(1)), &exported));
  CHECK(exported->dl_tensor.data == numbers && exported->dl_tensor.byte_offset == 20);
  exported->deleter(exported);
  release_kept();
}

#define CHECK_SPOILED(change, status, words)                                                       \
  (managed = foreign(), managed.change,                                                            \
   CHECK_FAILS(pt_dlpack_import(&managed, NULL, &made), status, words), CHECK(!made && !deleted))

static void a_malformed_import_is_refused_and_left_alone(void) {
  pt_dlpack managed;
  int64_t negative[] = {2, -3};
  int64_t vast[] = {INT64_MAX, 2};
  CHECK_SPOILED(version_major = 2, PT_ERROR_ARGUMENT, "DLPack 2.0");
  CHECK_SPOILED(dl_tensor.ndim = -1, PT_ERROR_SHAPE, "not -1");
  CHECK_SPOILED(dl_tensor.ndim = INT32_MAX, PT_ERROR_SHAPE, "0 to 16");
  CHECK_SPOILED(dl_tensor.shape = NULL, PT_ERROR_ARGUMENT, "'shape'");
  CHECK_SPOILED(dl_tensor.shape = negative, PT_ERROR_SHAPE, "negative");
  CHECK_SPOILED(dl_tensor.shape = vast, PT_ERROR_SHAPE, "too large");
  CHECK_SPOILED(dl_tensor.strides = vast, PT_ERROR_SHAPE, "overflow");
  CHECK_SPOILED(dl_tensor.dtype_bits = 4, PT_ERROR_DTYPE, "4 bits");
  CHECK_SPOILED(dl_tensor.dtype_lanes = 4, PT_ERROR_DTYPE, "4 lanes");
  CHECK_SPOILED(dl_tensor.device_type = 0, PT_ERROR_TARGET, "no device");
  CHECK_SPOILED(dl_tensor.device_type = 8, PT_ERROR_TARGET, "8");
  CHECK_SPOILED(dl_tensor.data = NULL, PT_ERROR_ARGUMENT, "NULL");
  CHECK_SPOILED(dl_tensor.byte_offset = UINT64_MAX - 3, PT_ERROR_CAPACITY, "address space");
  managed = foreign();
  CHECK_FAILS(pt_dlpack_import(&managed, &(pt_wrap_options){0}, &made), PT_ERROR_ARGUMENT, "size");
}

static void null_arguments_are_refused(void) {
  pt_dlpack *managed;
  pt_dlpack_legacy *legacy;
  CHECK_FAILS(pt_dlpack_export(NULL, &managed), PT_ERROR_ARGUMENT, "'tensor'");
  CHECK_FAILS(pt_dlpack_export(NULL, NULL), PT_ERROR_ARGUMENT, "'out_managed'");
  CHECK_FAILS(pt_dlpack_export_legacy(NULL, &legacy), PT_ERROR_ARGUMENT, "'tensor'");
  CHECK_FAILS(pt_dlpack_export_legacy(NULL, NULL), PT_ERROR_ARGUMENT, "'out_managed'");
  CHECK_FAILS(pt_dlpack_import(NULL, NULL, &made), PT_ERROR_ARGUMENT, "'managed'");
  CHECK_FAILS(pt_dlpack_import(NULL, NULL, NULL), PT_ERROR_ARGUMENT, "'out_tensor'");
  CHECK_FAILS(pt_dlpack_import_legacy(NULL, NULL, &made), PT_ERROR_ARGUMENT, "'managed'");
  CHECK_FAILS(pt_dlpack_import_legacy(NULL, NULL, NULL), PT_ERROR_ARGUMENT, "'out_tensor'");
  CHECK(!pt_dlpack_source(NULL) && !pt_dlpack_source_legacy(NULL));
}

int main(void) {
  RUN_WITH_TENSORS(an_export_describes_the_view_and_outlives_it);
  RUN_WITH_TENSORS(an_export_never_copies);
  RUN_WITH_TENSORS(a_round_trip_finds_the_original);
  RUN_WITH_TENSORS(every_dtype_survives_a_foreign_trip);
  RUN_WITH_TENSORS(an_import_reads_offsets_strides_and_flags);
  RUN_WITH_TENSORS(a_legacy_import_is_read_only);
  RUN_WITH_TENSORS(a_release_callback_replaces_the_deleter);
  RUN_WITH_TENSORS(devices_are_carried);
  RUN_WITH_TENSORS(a_malformed_import_is_refused_and_left_alone);
  RUN_WITH_TENSORS(null_arguments_are_refused);
  return 0;
}
