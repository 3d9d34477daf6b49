#include "tensors.h"

static const pt_device opencl = {PT_DEVICE_OPENCL, 1};

static void a_new_tensor_is_dense_aligned_and_named(void) {
  const pt_tensor *tensor = MAKE(allocate, SPEC(PT_FLOAT32, DIMS(2, 3, 5), .layout = "CHW"),
                                 OPTIONS(.name = "frame", .zeroed = true));
  CHECK(has_shape(tensor, DIMS(2, 3, 5)) && has_strides(tensor, DIMS(60, 20, 4)));
  CHECK(has_layout(tensor, "CHW") && pt_tensor_is_contiguous(tensor));
  CHECK(!pt_tensor_is_read_only(tensor) && !pt_tensor_quantization(tensor));
  CHECK(pt_tensor_element_count(tensor) == 30 && pt_tensor_size_bytes(tensor) == 120);
  CHECK_EQUAL(pt_tensor_device(tensor).kind, PT_DEVICE_CPU);
  CHECK_EQUAL((uintptr_t)pt_tensor_data(tensor) % PT_ALIGNMENT_BYTES, 0);
  CHECK(((float *)pt_tensor_data(tensor))[29] == 0);
  CHECK(strcmp(describe_root(tensor).name, "frame") == 0);

  const pt_tensor *scalar = MAKE(allocate, SPEC(PT_INT16, 0, .layout = ""), NULL);
  CHECK(pt_tensor_size_bytes(scalar) == 2 && !pt_tensor_layout(scalar));
}

static void minor_to_major_orders_the_memory(void) {
  const pt_tensor *tensor =
      MAKE(allocate, SPEC(PT_UINT8, DIMS(10, 20, 30)), OPTIONS(.minor_to_major = I32(1, 2, 0)));
  int64_t offset;
  CHECK_OK(pt_tensor_calc_offset(tensor, I64(3, 5, 7), &offset));
  CHECK_EQUAL(offset, 1945);
  CHECK(!pt_tensor_is_contiguous(tensor));
}

static void every_holder_counts_as_a_reference(void) {
  pt_tensor *tensor;
  CHECK_OK(pt_tensor_allocate(SPEC(PT_UINT8, DIMS(4)), NULL, &tensor));
  memset(pt_tensor_data(tensor), 7, 4);
  CHECK(describe_root(tensor).has_single_reference);
  pt_tensor_retain(tensor);
  CHECK_EQUAL(describe_root(tensor).reference_count, 2);
  pt_tensor_release(tensor);

  pt_buffer *reference = pt_tensor_buffer(tensor);
  pt_buffer_retain(reference);
  CHECK(!describe_root(tensor).has_single_reference);
  pt_tensor_release(tensor);
  pt_allocation_description description = {.struct_size = sizeof description};
  CHECK_OK(pt_buffer_describe(reference, &description));
  CHECK(description.has_single_reference && ((char *)description.ptr)[3] == 7);
  pt_buffer_release(reference);
  pt_tensor_retain(NULL);
  pt_tensor_release(NULL);
}

static bool refuse(void *context, int64_t size_bytes, pt_block *out_block) {
  (void)context, (void)size_bytes, (void)out_block;
  return false;
}

static void ignore(void *context, const pt_block *block) {
  (void)context, (void)block;
}

static void an_empty_tensor_has_a_device_and_no_buffer(void) {
  const pt_allocator_spec spec = {sizeof spec, "full", opencl, NULL, refuse, ignore, NULL};
  pt_allocator *full;
  CHECK_OK(pt_allocator_create(&spec, &full));
  const pt_tensor *empty = MAKE(allocate, SPEC(PT_INT8, DIMS(3, 0)), OPTIONS(.allocator = full));
  CHECK(!pt_tensor_buffer(empty) && !pt_tensor_data(empty));
  const pt_device device = pt_tensor_device(INDEX(empty, AT(1)));
  CHECK(device.kind == PT_DEVICE_OPENCL && device.index == 1);
  CHECK_REFUSED(PT_ERROR_OUT_OF_MEMORY, "full", allocate, SPEC(PT_INT8, DIMS(3)),
                OPTIONS(.allocator = full));
  pt_allocator_release(full);
}

static void padding_matches_the_worked_figures(void) {
  const pt_tensor *tensor =
      MAKE(allocate, SPEC(PT_FLOAT32, DIMS(3, 17, 23)), OPTIONS(.padding = I64(0, 0, 2, 2, 1, 1)));
  CHECK(has_strides(tensor, DIMS(2100, 100, 4)));
  CHECK_EQUAL(pt_tensor_offset_bytes(tensor), 204);
  const pt_tensor *window = MAKE(window, tensor, I64(1, 17, 23), I64(1, 0, 0));
  CHECK_EQUAL(pt_tensor_offset_bytes(window), 2304);

  const pt_tensor *labelled = MAKE(relabel, tensor, "CHW", NULL);
  const pt_tensor *frozen = MAKE(as_read_only, labelled);
  const pt_tensor *border = MAKE(padded, frozen);
  CHECK(has_shape(border, DIMS(3, 21, 25)) && has_layout(border, "CHW"));
  CHECK(pt_tensor_offset_bytes(border) == 0 && pt_tensor_is_read_only(border));
  const pt_tensor *same = MAKE(padded, window);
  CHECK(has_shape(same, DIMS(1, 17, 23)) && pt_tensor_offset_bytes(same) == 2304);
}

static void a_border_may_surround_nothing(void) {
  const pt_tensor *tensor =
      MAKE(allocate, SPEC(PT_INT8, DIMS(0, 2)), OPTIONS(.padding = I64(3, 0, 1, 0)));
  CHECK_EQUAL(describe_root(tensor).requested_bytes, 9);
  CHECK(has_shape(MAKE(padded, tensor), DIMS(3, 3)));
}

static void bad_specs_and_options_are_refused(void) {
  const pt_tensor_spec *pair = SPEC(PT_INT16, DIMS(2));
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "'spec' is NULL", allocate, NULL, NULL);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "sizeof(pt_tensor_spec)", allocate, &(pt_tensor_spec){0}, NULL);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "pt_tensor_options", allocate, pair, &(pt_tensor_options){0});
  CHECK_REFUSED(PT_ERROR_SHAPE, "0 to 16 axes", allocate, SPEC(PT_INT8, 17), NULL);
  CHECK_REFUSED(PT_ERROR_SHAPE, "layout 'HWC' is for rank 3, but i8[2,2] has rank 2", allocate,
                SPEC(PT_INT8, DIMS(2, 2), .layout = "HWC"), NULL);
  CHECK_REFUSED(PT_ERROR_SHAPE, "capital", allocate, SPEC(PT_INT8, DIMS(2), .layout = "h"), NULL);
  CHECK_REFUSED(PT_ERROR_SHAPE, "capital", allocate, SPEC(PT_INT8, DIMS(2), .layout = "1"), NULL);
  CHECK_REFUSED(PT_ERROR_SHAPE, "'H' twice", allocate, SPEC(PT_INT8, DIMS(2, 2), .layout = "HH"),
                NULL);
  CHECK_REFUSED(PT_ERROR_SHAPE, "negative", allocate, pair, OPTIONS(.padding = I64(-1, 0)));
  CHECK_REFUSED(PT_ERROR_SHAPE, "negative", allocate, pair, OPTIONS(.padding = I64(0, -1)));
  CHECK_REFUSED(PT_ERROR_SHAPE, "overflows", allocate, pair, OPTIONS(.padding = I64(INT64_MAX, 0)));
  CHECK_REFUSED(PT_ERROR_SHAPE, "overflows", allocate, pair, OPTIONS(.padding = I64(0, INT64_MAX)));
  CHECK_REFUSED(PT_ERROR_SHAPE, "too large", allocate, pair,
                OPTIONS(.padding = I64(0, INT64_MAX / 2)));
  CHECK_REFUSED(PT_ERROR_SHAPE, "minor_to_major", allocate, pair,
                OPTIONS(.minor_to_major = I32(1)));
}

static void sizes_past_the_address_space_are_refused(void) {
  /* Cut to 32 bits, this size would be 16 bytes. */
  const int64_t size = SIZE_MAX == UINT32_MAX ? ((int64_t)1 << 32) + 16 : INT64_MAX;
  CHECK_REFUSED(PT_ERROR_OUT_OF_MEMORY, "", allocate, SPEC(PT_UINT8, DIMS(size)), NULL);
  void *high = (void *)(UINTPTR_MAX - 4095);
  CHECK_REFUSED(PT_ERROR_CAPACITY, "address space", wrap, SPEC(PT_UINT8, DIMS(size)), high, NULL,
                false, NULL);
  CHECK_REFUSED(PT_ERROR_CAPACITY, "address space", wrap, SPEC(PT_UINT8, DIMS(2)), (void *)4096,
                I64(-4096), false, NULL);
}

static void a_tensor_must_fit_its_buffer(void) {
  pt_buffer *buffer;
  CHECK_OK(pt_buffer_allocate(36, NULL, &buffer));
  const pt_tensor_spec *nine = SPEC(PT_FLOAT32, DIMS(9));
  const pt_tensor *backwards = MAKE(create, nine, buffer, 32, I64(-4), true);
  CHECK(pt_tensor_data(backwards) == (char *)pt_buffer_data(buffer) + 32);
  CHECK(pt_tensor_is_read_only(backwards));
  CHECK(has_strides(MAKE(create, SPEC(PT_FLOAT32, DIMS(5)), buffer, 1, I64(7), false), DIMS(7)));
  CHECK_REFUSED(PT_ERROR_CAPACITY, "needs 40 bytes, but its buffer has 36", create,
                SPEC(PT_FLOAT32, DIMS(1, 10)), buffer, 0, NULL, false);
  CHECK_REFUSED(PT_ERROR_CAPACITY, "at least 32", create, nine, buffer, 31, I64(-4), false);
  CHECK_REFUSED(PT_ERROR_CAPACITY, "before", create, nine, buffer, INT64_MIN, NULL, false);
  CHECK_REFUSED(PT_ERROR_CAPACITY, "needs", create, nine, buffer, INT64_MAX, NULL, false);
  CHECK_REFUSED(PT_ERROR_SHAPE, "overflow", create, nine, buffer, 0, I64(INT64_MAX), false);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "'buffer' is NULL", create, nine, NULL, 0, NULL, false);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "'spec' is NULL", create, NULL, buffer, 0, NULL, false);
  CHECK(!pt_tensor_buffer(MAKE(create, SPEC(PT_FLOAT32, DIMS(0)), NULL, 0, NULL, false)));
  pt_buffer_release(buffer);
}

static void wrapped_memory_is_released_once_by_its_last_holder(void) {
  int32_t numbers[6] = {0};
  int calls = 0;
  const pt_wrap_options *options = WRAP(.release = count_call, .release_context = &calls);
  pt_tensor *tensor;
  CHECK_OK(pt_tensor_wrap(SPEC(PT_INT32, DIMS(3)), &numbers[5], I64(-8), false, options, &tensor));
  CHECK(describe_root(tensor).ptr == &numbers[1] && describe_root(tensor).requested_bytes == 20);
  CHECK(pt_tensor_data(INDEX(tensor, AT(1))) == &numbers[3]);
  pt_tensor_release(tensor);
  CHECK_EQUAL(calls, 0);
  release_kept();
  CHECK_EQUAL(calls, 1);

  CHECK(!pt_tensor_buffer(MAKE(wrap, SPEC(PT_INT32, DIMS(0)), NULL, NULL, false, options)));
  CHECK_EQUAL(calls, 2);
  CHECK(!pt_tensor_buffer(MAKE(wrap, SPEC(PT_INT32, DIMS(0)), numbers, NULL, false, NULL)));
}

static void a_refused_wrap_leaves_the_memory_with_the_caller(void) {
  int32_t numbers[3];
  int calls = 0;
  const pt_tensor_spec *three = SPEC(PT_INT32, DIMS(3));
  pt_wrap_options *options = WRAP(.release = count_call, .release_context = &calls, .owned = true);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "address of i32[3] is NULL", wrap, three, NULL, NULL, false,
                options);
  CHECK_REFUSED(PT_ERROR_SHAPE, "overflow", wrap, three, numbers, I64(INT64_MIN), false, options);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "'spec'", wrap, NULL, numbers, NULL, false, options);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "struct_size", wrap, three, numbers, NULL, false,
                &(pt_wrap_options){0});
  pt_memory_set_limit(4);
  CHECK_REFUSED(PT_ERROR_OUT_OF_MEMORY, "limit", wrap, three, numbers, NULL, false, options);
  pt_memory_set_limit(-1);
  options->device.kind = (pt_device_kind)7;
  CHECK_REFUSED(PT_ERROR_TARGET, "7", wrap, three, numbers, NULL, false, options);
  CHECK_EQUAL(calls, 0);
}

static void overlap_goes_by_addresses(void) {
  char bytes[8];
  const pt_tensor_spec *four = SPEC(PT_UINT8, DIMS(4));
  const pt_tensor *low = MAKE(wrap, four, bytes, NULL, false, NULL);
  const pt_tensor *high = MAKE(wrap, four, bytes + 4, NULL, false, NULL);
  const pt_tensor *middle = MAKE(wrap, four, bytes + 6, I64(-1), false, NULL);
  CHECK(!pt_tensor_may_overlap(low, high) && !pt_tensor_may_overlap(high, low));
  CHECK(pt_tensor_may_overlap(low, middle) && pt_tensor_may_overlap(middle, high));
  const pt_tensor *none = INDEX(low, SLICE(1, 1, 1));
  CHECK(!pt_tensor_may_overlap(low, none) && !pt_tensor_may_overlap(none, low));
}

static void opencl_memory_has_a_handle_and_no_address(void) {
  char handles[2];
  const pt_tensor_spec *four = SPEC(PT_UINT8, DIMS(4));
  const pt_tensor *first = MAKE(wrap, four, handles, NULL, false, WRAP(.device = opencl));
  const pt_tensor *second = MAKE(wrap, four, handles + 1, NULL, false, WRAP(.device = opencl));
  CHECK(!pt_tensor_data(first) && pt_buffer_data(pt_tensor_buffer(first)) == handles);
  CHECK(!pt_tensor_may_overlap(first, second));
  const pt_tensor *head = INDEX(first, SLICE(0, 2, 1));
  CHECK(pt_tensor_may_overlap(first, head));
  CHECK(!pt_tensor_may_overlap(head, INDEX(first, AT(2))));
  CHECK(!pt_tensor_may_overlap(first, MAKE(wrap, four, handles, NULL, false, NULL)));
  const pt_wrap_options *other = WRAP(.device = {PT_DEVICE_OPENCL, 0});
  CHECK(!pt_tensor_may_overlap(first, MAKE(wrap, four, handles, NULL, false, other)));
  CHECK_REFUSED(PT_ERROR_CAPACITY, "outside", wrap, four, handles, I64(-1), false, other);
}

static void null_arguments_are_refused(void) {
  const pt_tensor_spec *empty = SPEC(PT_UINT8, DIMS(0));
  int64_t offset;
  CHECK_FAILS(pt_tensor_allocate(empty, NULL, NULL), PT_ERROR_ARGUMENT, "'out_tensor' is NULL");
  CHECK_FAILS(pt_tensor_create(empty, NULL, 0, NULL, false, NULL), PT_ERROR_ARGUMENT, "out_");
  CHECK_FAILS(pt_tensor_wrap(empty, NULL, NULL, false, NULL, NULL), PT_ERROR_ARGUMENT, "out_");
  CHECK_FAILS(pt_tensor_calc_offset(NULL, NULL, &offset), PT_ERROR_ARGUMENT, "'tensor'");
}

int main(void) {
  RUN_WITH_TENSORS(a_new_tensor_is_dense_aligned_and_named);
  RUN_WITH_TENSORS(minor_to_major_orders_the_memory);
  RUN_WITH_TENSORS(every_holder_counts_as_a_reference);
  RUN_WITH_TENSORS(an_empty_tensor_has_a_device_and_no_buffer);
  RUN_WITH_TENSORS(padding_matches_the_worked_figures);
  RUN_WITH_TENSORS(a_border_may_surround_nothing);
  RUN_WITH_TENSORS(bad_specs_and_options_are_refused);
  RUN_WITH_TENSORS(sizes_past_the_address_space_are_refused);
  RUN_WITH_TENSORS(a_tensor_must_fit_its_buffer);
  RUN_WITH_TENSORS(wrapped_memory_is_released_once_by_its_last_holder);
  RUN_WITH_TENSORS(a_refused_wrap_leaves_the_memory_with_the_caller);
  RUN_WITH_TENSORS(overlap_goes_by_addresses);
  RUN_WITH_TENSORS(opencl_memory_has_a_handle_and_no_address);
  RUN_WITH_TENSORS(null_arguments_are_refused);
  return 0;
}
