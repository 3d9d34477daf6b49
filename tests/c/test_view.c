/* The expected shapes, strides and offsets are worked figures, or NumPy's. */
#include "tensors.h"

static const pt_tensor *new_nchw(void) {
  return MAKE(allocate, SPEC(PT_FLOAT32, DIMS(1, 3, 4, 6), .layout = "NCHW"), NULL);
}

static void slices_of_slices_describe_the_root(void) {
  const pt_tensor *root = MAKE(allocate, SPEC(PT_FLOAT32, DIMS(10, 4, 36)), NULL);
  const pt_tensor *middle = INDEX(root, SLICE(4, 8, 1));
  const pt_tensor *inner = INDEX(middle, SLICE(2, 3, 1));
  const pt_tensor *views[] = {middle, inner, INDEX(root, AT(5))};
  const int64_t offsets[] = {2304, 3456, 2880};
  for (int i = 0; i < 3; i++) {
    CHECK_EQUAL(pt_tensor_offset_bytes(views[i]), offsets[i]);
    CHECK_EQUAL(describe_root(views[i]).requested_bytes, 5760);
    CHECK_EQUAL(describe_root(views[i]).allocation_id, describe_root(root).allocation_id);
  }
}

static void slices_clamp_as_in_python(void) {
  const pt_tensor *ten = MAKE(allocate, SPEC(PT_INT16, DIMS(10)), NULL);
  /* A slice, then len(range(10)[slice]) and its first entry. */
  const int64_t cases[][5] = {
      {2, 8, 3, 2, 2},   {-3, 100, 1, 3, 7},       {-100, 3, 2, 2, 0},
      {8, 2, 1, 0, 0},   {100, -100, -3, 4, 9},    {-100, 5, -1, 0, 0},
      {7, -8, -2, 3, 7}, {3, 10, INT64_MAX, 1, 3}, {INT64_MAX, INT64_MIN, INT64_MIN, 1, 9},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    const int64_t *row = cases[i];
    const pt_tensor *view = INDEX(ten, SLICE(row[0], row[1], row[2]));
    CHECK(has_shape(view, DIMS(row[3])));
    CHECK_EQUAL(pt_tensor_offset_bytes(view), 2 * row[4]);
    if (row[3] > 1) CHECK(has_strides(view, DIMS(2 * row[2])));
  }
}

static void letters_follow_their_axes(void) {
  const pt_tensor *tensor = new_nchw();
  const pt_tensor *column = INDEX(tensor, AT(0), ELLIPSIS, AT(-1));
  CHECK(has_shape(column, DIMS(3, 4)) && has_layout(column, "CH"));
  CHECK_EQUAL(pt_tensor_offset_bytes(column), 20);
  const pt_tensor *element = INDEX(column, AT(2), AT(3));
  CHECK(pt_tensor_rank(element) == 0 && !pt_tensor_layout(element));
  const pt_tensor *taller = INDEX(column, ALL, NEW_AXIS);
  CHECK(has_shape(taller, DIMS(3, 1, 4)) && !pt_tensor_layout(taller));
  CHECK(has_layout(MAKE(index, tensor, 0, NULL), "NCHW"));
}

static void empty_views_stay_inside_their_root(void) {
  const pt_tensor *tensor = new_nchw();
  const pt_tensor *corner = MAKE(window, tensor, I64(0, 0, 0, 0), I64(1, 3, 4, 6));
  CHECK(pt_tensor_buffer(corner) == pt_tensor_buffer(tensor));
  CHECK(pt_tensor_offset_bytes(corner) == 0 && pt_tensor_is_contiguous(corner));
  const pt_tensor *wild = MAKE(create, SPEC(PT_INT8, DIMS(9, 0)), NULL, 0, I64(INT64_MAX, 1), true);
  CHECK_EQUAL(pt_tensor_offset_bytes(INDEX(wild, SLICE(8, 0, -3))), 0);
}

static void bad_indices_are_refused(void) {
  const pt_tensor *pair = MAKE(allocate, SPEC(PT_INT8, DIMS(2)), NULL);
  CHECK_REFUSED(PT_ERROR_BOUNDS, "index 2 is out of bounds for axis 0 of i8[2]", index, pair,
                INDICES(AT(2)));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "index -3", index, pair, INDICES(AT(-3)));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "out of bounds", index, pair, INDICES(AT(INT64_MIN)));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "too many", index, pair, INDICES(ALL, AT(0)));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "one ellipsis", index, pair, INDICES(ELLIPSIS, ELLIPSIS));
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "step", index, pair, INDICES(SLICE(0, 1, 0)));
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "pt_index_kind", index, pair, 1,
                &(pt_index){.kind = (pt_index_kind)4});
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "-1", index, pair, -1, NULL);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "'indices'", index, pair, 1, NULL);
  pt_index new_axes[PT_MAX_RANK];
  for (int i = 0; i < PT_MAX_RANK; i++) new_axes[i] = NEW_AXIS;
  CHECK_EQUAL(pt_tensor_rank(MAKE(index, pair, PT_MAX_RANK - 1, new_axes)), PT_MAX_RANK);
  CHECK_REFUSED(PT_ERROR_SHAPE, "17 axes", index, pair, PT_MAX_RANK, new_axes);
}

static void windows_are_never_clamped(void) {
  const pt_tensor *parent = MAKE(allocate, SPEC(PT_FLOAT32, DIMS(3, 17, 23)), NULL);
  const pt_tensor *window = MAKE(window, parent, I64(2, 3, 4), I64(1, 2, 5));
  CHECK_EQUAL(pt_tensor_offset_bytes(window), 1768);
  CHECK(has_shape(window, DIMS(2, 3, 4)) && has_strides(window, DIMS(1564, 92, 4)));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "axis 2", window, parent, I64(3, 17, 13), I64(0, 0, 24));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "at 28, past 23", window, parent, I64(3, 17, 13), I64(0, 0, 15));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "axis 1", window, parent, I64(3, 8, 23), I64(0, 18, 0));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "axis 1", window, parent, I64(3, 8, 23), I64(0, 13, 0));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "negative", window, parent, I64(1, 1, 1), I64(0, -1, 0));
  CHECK_REFUSED(PT_ERROR_BOUNDS, "negative", window, parent, I64(1, -1, 1), I64(0, 1, 0));
}

static void reshape_finds_strides_where_numpy_does(void) {
  const pt_tensor *tensor = new_nchw();
  const pt_tensor *flat = MAKE(reshape, tensor, DIMS(-1, 8));
  CHECK(has_shape(flat, DIMS(9, 8)) && has_strides(flat, DIMS(32, 4)) && !pt_tensor_layout(flat));
  const pt_tensor *crop = INDEX(tensor, ELLIPSIS, SLICE(0, 4, 1), NEW_AXIS);
  CHECK(has_strides(MAKE(reshape, crop, DIMS(2, 1, 6, 2, 2, 1)), DIMS(144, 144, 24, 8, 4, 4)));
  const pt_tensor *backwards = INDEX(tensor, ALL, REVERSED, REVERSED, REVERSED);
  CHECK(has_strides(MAKE(reshape, backwards, DIMS(72)), DIMS(-4)));
  const pt_tensor *gapped = INDEX(tensor, AT(0), ALL, NEW_AXIS, ALL, SLICE(0, 6, 2));
  CHECK(has_strides(MAKE(reshape, gapped, DIMS(4, 9)), DIMS(72, 8)));
  CHECK_REFUSED(PT_ERROR_COPY_REQUIRED, "without a copy", reshape, crop, DIMS(6, 8));
  const pt_tensor *one = INDEX(flat, SLICE(1, 2, 1), AT(0));
  CHECK_EQUAL(pt_tensor_offset_bytes(MAKE(reshape, one, 0, NULL)), 32);
}

static void reshape_survives_the_widest_strides(void) {
  const int64_t wide = (int64_t)1 << 62;
  char handle;
  const pt_tensor *tensor = MAKE(wrap, SPEC(PT_INT8, DIMS(2, 2)), &handle, I64(0, wide), true,
                                 WRAP(.device = {PT_DEVICE_OPENCL, 0}));
  CHECK(has_shape(MAKE(reshape, tensor, DIMS(2, 1, 2)), DIMS(2, 1, 2)));
  CHECK_REFUSED(PT_ERROR_COPY_REQUIRED, "copy", reshape, tensor, DIMS(4));
}

static void reshape_keeps_the_count(void) {
  const pt_tensor *tensor = new_nchw();
  CHECK_REFUSED(PT_ERROR_SHAPE, "f32[1,3,4,6] to (7, 10): it has 72 elements, not 70", reshape,
                tensor, DIMS(7, 10));
  CHECK_REFUSED(PT_ERROR_SHAPE, "do not divide by 7", reshape, tensor, DIMS(7, -1));
  CHECK_REFUSED(PT_ERROR_SHAPE, "do not divide by 0", reshape, tensor, DIMS(0, -1));
  CHECK_REFUSED(PT_ERROR_SHAPE, "one dimension may be -1", reshape, tensor, DIMS(-1, -1));
  CHECK_REFUSED(PT_ERROR_SHAPE, "negative", reshape, tensor, DIMS(-2, -36));
  CHECK_REFUSED(PT_ERROR_SHAPE, "too large", reshape, tensor, DIMS(INT64_MAX, 0));
  CHECK_REFUSED(PT_ERROR_SHAPE, "not 17", reshape, tensor, 17, NULL);
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "'shape'", reshape, tensor, 1, NULL);
  const pt_tensor *empty = INDEX(tensor, SLICE(0, 0, 1));
  CHECK(has_shape(MAKE(reshape, empty, DIMS(5, -1)), DIMS(5, 0)));
}

static void transpose_takes_axes(void) {
  const pt_tensor *tensor = new_nchw();
  const pt_tensor *view = MAKE(transpose, tensor, I32(0, -2, 3, 1));
  CHECK(has_strides(view, DIMS(288, 24, 4, 96)) && has_layout(view, "NHWC"));
  CHECK(has_layout(MAKE(transpose, tensor, NULL), "WHCN"));
  CHECK_REFUSED(PT_ERROR_SHAPE, "by (0, 1, 3, -1)", transpose, tensor, I32(0, 1, 3, -1));
  CHECK_REFUSED(PT_ERROR_SHAPE, "once", transpose, tensor, I32(0, 1, 2, INT32_MIN));
}

static void transpose_takes_letters(void) {
  const pt_tensor *tensor = new_nchw();
  const pt_tensor *view = MAKE(transpose_to, tensor, "HWDC");
  CHECK(has_shape(view, DIMS(4, 6, 1, 3)) && has_layout(view, "HWDC"));
  CHECK(pt_tensor_strides_bytes(view)[0] == 24 && pt_tensor_strides_bytes(view)[3] == 96);
  CHECK_REFUSED(PT_ERROR_SHAPE, "axis 'C' is 3", transpose_to, tensor, "NHW");
  CHECK_REFUSED(PT_ERROR_SHAPE, "twice", transpose_to, tensor, "NCHH");
  CHECK_REFUSED(PT_ERROR_SHAPE, "not 17", transpose_to, tensor, "NCHWABDEFGIJKLMOP");
  CHECK_REFUSED(PT_ERROR_ARGUMENT, "'layout'", transpose_to, tensor, NULL);
  const pt_tensor *bare = MAKE(relabel, tensor, NULL, NULL);
  CHECK_REFUSED(PT_ERROR_SHAPE, "no layout", transpose_to, bare, "NHWC");
  CHECK_REFUSED(PT_ERROR_SHAPE, "rank 4", relabel, bare, "HW", NULL);
  const pt_tensor *scalar = INDEX(bare, AT(0), AT(0), AT(0), AT(0));
  CHECK(has_shape(MAKE(transpose_to, scalar, "NC"), DIMS(1, 1)));
}

static void reinterpret_changes_the_last_axis(void) {
  const pt_tensor *tensor = new_nchw();
  const pt_tensor *bytes = MAKE(reinterpret, tensor, PT_UINT8);
  CHECK(has_shape(bytes, DIMS(1, 3, 4, 24)) && has_strides(bytes, DIMS(288, 96, 24, 1)));
  CHECK(has_shape(MAKE(reinterpret, bytes, PT_FLOAT64), DIMS(1, 3, 4, 3)));
  CHECK_REFUSED(PT_ERROR_SHAPE, "24 bytes of its last axis do not divide by 16", reinterpret,
                tensor, PT_COMPLEX128);
  CHECK_REFUSED(PT_ERROR_DTYPE, "not a dtype", reinterpret, tensor, PT_DTYPE_INVALID);

  const pt_tensor *gapped = INDEX(tensor, AT(0), AT(0), ALL, SLICE(0, 6, 2));
  CHECK(has_strides(MAKE(reinterpret, gapped, PT_INT32), DIMS(24, 8)));
  CHECK_REFUSED(PT_ERROR_COPY_REQUIRED, "stride 8, not 4", reinterpret, gapped, PT_UINT8);
  const pt_tensor *column = INDEX(gapped, ALL, SLICE(0, 1, 1));
  CHECK(has_strides(MAKE(reinterpret, column, PT_INT16), DIMS(24, 2)));
  const pt_tensor *empty = INDEX(gapped, SLICE(0, 0, 1));
  CHECK(has_shape(MAKE(reinterpret, empty, PT_INT16), DIMS(0, 6)));
  const pt_tensor *scalar = INDEX(gapped, AT(0), AT(0));
  CHECK_REFUSED(PT_ERROR_SHAPE, "no axis", reinterpret, scalar, PT_INT16);
  const pt_tensor *vast = MAKE(allocate, SPEC(PT_INT8, DIMS(INT64_MAX, 0)), NULL);
  CHECK_REFUSED(PT_ERROR_SHAPE, "too large", reinterpret, vast, PT_INT16);
}

#define CHECK_NULLS(verb, ...)                                                                     \
  (CHECK_REFUSED(PT_ERROR_ARGUMENT, "'tensor' is NULL", verb, __VA_ARGS__),                        \
   CHECK_FAILS(pt_tensor_##verb(__VA_ARGS__, NULL), PT_ERROR_ARGUMENT, "'out_view' is NULL"))

static void null_arguments_are_refused(void) {
  CHECK_NULLS(index, NULL, 0, NULL);
  CHECK_NULLS(window, NULL, NULL, NULL);
  CHECK_NULLS(reshape, NULL, 0, NULL);
  CHECK_NULLS(transpose, NULL, NULL);
  CHECK_NULLS(transpose_to, NULL, "C");
  CHECK_NULLS(reinterpret, NULL, PT_INT8);
  CHECK_NULLS(relabel, NULL, NULL, NULL);
  CHECK_NULLS(as_read_only, NULL);
  CHECK_NULLS(padded, NULL);
}

int main(void) {
  RUN_WITH_TENSORS(slices_of_slices_describe_the_root);
  RUN_WITH_TENSORS(slices_clamp_as_in_python);
  RUN_WITH_TENSORS(letters_follow_their_axes);
  RUN_WITH_TENSORS(empty_views_stay_inside_their_root);
  RUN_WITH_TENSORS(bad_indices_are_refused);
  RUN_WITH_TENSORS(windows_are_never_clamped);
  RUN_WITH_TENSORS(reshape_finds_strides_where_numpy_does);
  RUN_WITH_TENSORS(reshape_survives_the_widest_strides);
  RUN_WITH_TENSORS(reshape_keeps_the_count);
  RUN_WITH_TENSORS(transpose_takes_axes);
  RUN_WITH_TENSORS(transpose_takes_letters);
  RUN_WITH_TENSORS(reinterpret_changes_the_last_axis);
  RUN_WITH_TENSORS(null_arguments_are_refused);
  return 0;
}
