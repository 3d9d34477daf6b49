/* Loading a model from C. Python takes the same steps, with its cache and its edits between them.
 */
#include <string.h>

#include "memory/heap.h"
#include "run/model.h"
#include "run/ort/invoke.h"
#include "run/ort/session.h"
#include "run/words.h"

enum { MOST_THREADS = 4096 };

static void free_session(void *context) {
  pt_ort_session *session = context;
  pt_ort_session_destroy(&session);
}

/* Only the library's own checks of a layout are needed, so this has no elements. */
static pt_status check_layout(const pt_port *port, const char *layout) {
  if (port->kind != PT_PORT_NUMBERS) return PT_FAIL(PT_ERROR_DTYPE, "it holds no numbers");
  PT_REQUIRE(layout);
  const size_t letter_count = strlen(layout);
  const int32_t open_rank = letter_count < PT_MAX_RANK ? (int32_t)letter_count : PT_MAX_RANK;
  const int64_t shape[PT_MAX_RANK] = {0};
  if (port->rank >= 0 && letter_count != (size_t)port->rank)
    return PT_FAIL(PT_ERROR_SHAPE, "layout %s has %zu letters, and the rank is %d",
                   pt_quoted(layout).text, letter_count, (int)port->rank);
  if (!letter_count) return PT_OK;
  const pt_tensor_spec spec = {sizeof spec, port->dtype, open_rank, shape, layout, NULL};
  pt_tensor *empty = NULL;
  PT_TRY(pt_tensor_create(&spec, NULL, 0, NULL, true, &empty));
  pt_tensor_release(empty);
  return PT_OK;
}

static pt_status label_ports(pt_port *ports, size_t count, const pt_port_layout *label) {
  PT_REQUIRE(label->name);
  for (pt_port *port = ports; port < ports + count; port++) {
    if (strcmp(port->name, label->name) != 0) continue;
    const pt_status status = check_layout(port, label->layout);
    if (status != PT_OK)
      return PT_FAIL(status, "cannot label port %s, %s: %s", pt_quoted(port->name).text,
                     port->type_name, pt_error_message());
    port->layout = *label->layout ? label->layout : NULL;
  }
  return PT_OK;
}

/* Takes the session over. */
static pt_status make_model(pt_ort_session *session, const pt_ort_settings *settings,
                            const pt_load_options *options, pt_model **out_model) {
  const pt_model_spec spec = {.name = settings->name,
                              .service = pt_ort_service(),
                              .program = session,
                              .traits = pt_ort_traits(),
                              .account = settings->runs,
                              .input_count = session->input_count + session->initializer_count,
                              .output_count = session->output_count,
                              .ports = session->ports,
                              .free = free_session,
                              .free_context = session};
  pt_status status = PT_OK;
  for (size_t i = 0; status == PT_OK && i < options->layout_count; i++)
    status =
        label_ports(session->ports, spec.input_count + spec.output_count, &options->layouts[i]);
  pt_model *model = NULL;
  if (status == PT_OK) status = pt_model_create(&spec, &model);
  if (status != PT_OK) free_session(session);
  for (size_t i = 0, place; status == PT_OK && i < options->layout_count; i++)
    status = pt_model_find_place(model, PT_SIDE_EITHER, options->layouts[i].name, &place);
  if (status == PT_OK) {
    *out_model = model;
  } else {
    pt_model_release(model);
  }
  return status;
}

static pt_status check_options(const pt_load_options *options) {
  if (options->layout_count) PT_REQUIRE(options->layouts);
  if (options->threads < 0 || options->threads > MOST_THREADS)
    return PT_FAIL(PT_ERROR_ARGUMENT, "'threads' must be from 0 to %d, got %d", MOST_THREADS,
                   (int)options->threads);
  if (options->memory_limit_bytes >= 0) return PT_OK;
  return PT_FAIL(PT_ERROR_ARGUMENT, "'memory_limit_bytes' must be 0 or more, got %lld",
                 (long long)options->memory_limit_bytes);
}

/* `settings` has the model, and the name that it gets by default. */
static pt_status load(pt_ort_settings settings, const pt_load_options *options,
                      pt_model **out_model) {
  pt_load_options given;
  PT_TRY(pt_read_sized(options, "pt_load_options", sizeof given, &given));
  PT_TRY(check_options(&given));
  const pt_ort *ort;
  PT_TRY(pt_ort_open(given.runtime_library, &ort));
  if (given.name) settings.name = given.name;
  settings.threads = given.threads;
  pt_ort_session *session = NULL;
  pt_status status = pt_account_create(-1, &settings.weights);
  if (status == PT_OK)
    status =
        pt_account_create(given.memory_limit_bytes ? given.memory_limit_bytes : -1, &settings.runs);
  if (status == PT_OK) status = pt_ort_session_create(ort, &settings, &session);
  if (status == PT_OK) status = make_model(session, &settings, &given, out_model);
  pt_account_release(settings.weights);
  pt_account_release(settings.runs);
  return status;
}

pt_status pt_model_load(const char *path, const pt_load_options *options, pt_model **out_model) {
  PT_REQUIRE(out_model);
  *out_model = NULL;
  PT_REQUIRE(path);
  const char *name = path;
  for (const char *at = path; *at; at++) {
    if ((*at == '/' || *at == '\\') && at[1]) name = at + 1;
  }
  return load((pt_ort_settings){.name = name, .path = path}, options, out_model);
}

pt_status pt_model_load_bytes(const void *data, size_t size_bytes, const pt_load_options *options,
                              pt_model **out_model) {
  PT_REQUIRE(out_model);
  *out_model = NULL;
  PT_REQUIRE(data);
  return load((pt_ort_settings){.name = "model", .data = data, .size_bytes = size_bytes}, options,
              out_model);
}
