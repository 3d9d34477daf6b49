#include "base/fail.h"
#include "base/platform.h"
#include "core/format.h"
#include "tensors.h"

static void names_versions_statuses_and_dtypes(void) {
  char version[32];
  snprintf(version, sizeof version, "%d.%d.%d", PT_VERSION_MAJOR, PT_VERSION_MINOR,
           PT_VERSION_PATCH);
  CHECK(strcmp(pt_version(), version) == 0);
  CHECK(strcmp(pt_status_name(PT_OK), "PT_OK") == 0);
  CHECK(strcmp(pt_status_name(PT_ERROR_STATE), "PT_ERROR_STATE") == 0);
  CHECK(strcmp(pt_status_name((pt_status)99), "unknown status") == 0);
  CHECK(strcmp(pt_dtype_name(PT_BFLOAT16), "bfloat16") == 0);
  CHECK(strcmp(pt_dtype_short_name(PT_UINT8), "u8") == 0);
  CHECK_EQUAL(pt_dtype_size_bytes(PT_COMPLEX128), 16);
  CHECK(!pt_dtype_name(PT_DTYPE_INVALID) && !pt_dtype_short_name((pt_dtype)99));
  CHECK_EQUAL(pt_dtype_size_bytes((pt_dtype)-1), 0);
}

static void *fail_elsewhere(void *unused) {
  int64_t size;
  CHECK(*pt_error_message() == 0);
  CHECK_FAILS(pt_shape_calc_size(PT_BOOL, 17, NULL, &size), PT_ERROR_SHAPE, "not 17");
  return unused;
}

static void each_thread_has_its_own_message(void) {
  int64_t size;
  pt_thread thread;
  CHECK_FAILS(pt_shape_calc_size(PT_BOOL, -1, NULL, &size), PT_ERROR_SHAPE, "not -1");
  CHECK(pt_thread_start(fail_elsewhere, NULL, &thread));
  pt_thread_join(thread);
  CHECK(strstr(pt_error_message(), "not -1") != NULL);
}

typedef struct older {
  size_t struct_size;
  size_t first;
} older;

typedef struct newer {
  size_t struct_size;
  size_t first;
  size_t second;
} newer;

static void structs_of_other_versions_are_read(void) {
  newer grown = {0, 9, 9};
  CHECK_OK(pt_read_sized(&(older){sizeof(older), 5}, "newer", sizeof grown, &grown));
  CHECK(grown.first == 5 && grown.second == 0);
  older known;
  CHECK_OK(pt_read_sized(&(newer){sizeof(newer), 6, 0}, "older", sizeof known, &known));
  CHECK_EQUAL(known.first, 6);
  CHECK_FAILS(pt_read_sized(&(newer){sizeof(newer), 6, 1}, "older", sizeof known, &known),
              PT_ERROR_ARGUMENT, "uses a field");
  CHECK_FAILS(pt_read_sized(&(older){0, 0}, "older", sizeof known, &known), PT_ERROR_ARGUMENT,
              "set it to sizeof(older)");
  CHECK_FAILS(pt_read_sized(&(older){SIZE_MAX, 0}, "older", sizeof known, &known),
              PT_ERROR_ARGUMENT, "struct_size");
}

static void structs_of_other_versions_are_written(void) {
  newer out = {sizeof(older), 0, 7};
  CHECK_OK(pt_write_sized(&(newer){sizeof(newer), 1, 2}, sizeof(newer), "newer", &out));
  CHECK(out.struct_size == sizeof(older) && out.first == 1 && out.second == 7);
  out.struct_size = sizeof out;
  CHECK_OK(pt_write_sized(&(older){sizeof(older), 3}, sizeof(older), "older", &out));
  CHECK(out.struct_size == sizeof out && out.first == 3 && out.second == 0);
  out.struct_size = 0;
  CHECK_FAILS(pt_write_sized(&(older){sizeof(older), 3}, sizeof(older), "older", &out),
              PT_ERROR_ARGUMENT, "struct_size");
}

static void messages_spell_shapes_and_escape_text(void) {
  CHECK(strcmp(pt_format_shape(PT_FLOAT32, DIMS(-1, 3, 224)).text, "f32[?,3,224]") == 0);
  CHECK(strcmp(pt_format_tuple(DIMS(5)).text, "(5,)") == 0);
  CHECK(strcmp(pt_format_tuple(0, NULL).text, "()") == 0);
  CHECK(strcmp(pt_format_quoted("a\x1b[2J\xff").text, "'a\\x1b[2J\\xff'") == 0);
  char wordy[1000] = {0};
  memset(wordy, 'x', sizeof wordy - 1);
  CHECK(strcmp(pt_format_quoted(wordy).text + 40, "x...'") == 0);
  int64_t longest[PT_MAX_RANK];
  for (int i = 0; i < PT_MAX_RANK; i++) longest[i] = INT64_MIN;
  CHECK(strstr(pt_format_tuple(PT_MAX_RANK, longest).text, "808)") != NULL);
}

int main(void) {
  RUN(names_versions_statuses_and_dtypes);
  RUN(each_thread_has_its_own_message);
  RUN(structs_of_other_versions_are_read);
  RUN(structs_of_other_versions_are_written);
  RUN(messages_spell_shapes_and_escape_text);
  return 0;
}
