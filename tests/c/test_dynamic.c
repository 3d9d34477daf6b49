#include "base/dynamic.h"
#include "base/fail.h"
#include "check.h"
#include "pytensor/run.h"

#ifdef _WIN32
#define SYSTEM_LIBRARY "msvcrt.dll"
#else
#define SYSTEM_LIBRARY NULL /* the program, with all that it links */
#endif

static void a_function_is_found_or_the_system_says_why_not(void) {
  const pt_any_function found = pt_library_function(SYSTEM_LIBRARY, "abs");
  CHECK(found && ((int (*)(int))found)(-3) == 3);
  pt_error_set_message(NULL);
  CHECK(!pt_library_function(SYSTEM_LIBRARY, "no_such_function") && *pt_error_message());
}

static void a_runtime_that_is_missing_is_named(void) {
  const pt_load_options options = {.struct_size = sizeof options, .runtime_library = "no/such/ort"};
  pt_model *model;
  CHECK_FAILS(pt_model_load("model.onnx", &options, &model), PT_ERROR_SERVICE, "no/such/ort");
}

static void a_default_never_replaces_what_is_set(void) {
  CHECK(strcmp(pt_environment_default("PYTENSOR_TEST_DEFAULT", "first"), "first") == 0);
  CHECK(strcmp(pt_environment_default("PYTENSOR_TEST_DEFAULT", "second"), "first") == 0);
}

static void a_path_takes_the_room_that_was_asked_for(void) {
  char path[16];
  memset(path, '?', sizeof path);
  const size_t size_bytes = pt_system_path("a.b", NULL);
  CHECK_EQUAL(pt_system_path("a.b", path), size_bytes);
  CHECK(path[0] == 'a' && path[size_bytes - 1] == 0 && path[size_bytes] == '?');
}

static void a_message_that_is_too_long_is_cut(void) {
  static char endless[2 * PT_MESSAGE_BYTES];
  memset(endless, 'x', sizeof endless - 1);
  pt_error_set_message(endless);
  CHECK_EQUAL(strlen(pt_error_message()), PT_MESSAGE_BYTES - 1);
}

int main(void) {
  RUN(a_function_is_found_or_the_system_says_why_not);
  RUN(a_runtime_that_is_missing_is_named);
  RUN(a_default_never_replaces_what_is_set);
  RUN(a_path_takes_the_room_that_was_asked_for);
  RUN(a_message_that_is_too_long_is_cut);
  return 0;
}
