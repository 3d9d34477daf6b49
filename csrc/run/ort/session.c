#include "run/ort/session.h"

#include "base/dynamic.h"
#include "copy/cpu_count.h"
#include "memory/heap.h"
#include "run/ort/describe.h"
#include "run/room.h"
#include "run/words.h"

/* A limit is hard only on one thread: see allocator.c. */
static int32_t choose_threads(const pt_ort_settings *settings, bool is_limited) {
  if (settings->threads) return settings->threads;
  return is_limited ? 1 : (int32_t)pt_restricted_cpu_count();
}

static pt_status set_options(const pt_ort *ort, void *options, int32_t threads, bool is_limited) {
  const pt_ort_api *api = &ort->api;
  PT_TRY(pt_ort_check(ort, api->SetSessionLogSeverityLevel(options, PT_ORT_QUIET)));
  PT_TRY(pt_ort_check(ort, api->SetIntraOpNumThreads(options, threads)));
  /* With a pattern the runtime takes one larger block for shapes that it has seen before. That is
   * quicker, but under a limit a request could pass once and fail the next time. */
  if (is_limited) PT_TRY(pt_ort_check(ort, api->DisableMemPattern(options)));
  return pt_ort_check(ort, api->AddSessionConfigEntry(options, "session.use_env_allocators", "1"));
}

static pt_status blame(const pt_ort *ort, const char *name, void *failure) {
  enum { ENGINE_ERROR = 5, NOT_IMPLEMENTED = 9, PROVIDER_FAILED = 11 };
  if (!failure) return PT_OK;
  const int code = ort->api.GetErrorCode(failure);
  const bool is_the_runtimes =
      code == ENGINE_ERROR || code == NOT_IMPLEMENTED || code == PROVIDER_FAILED;
  (void)pt_ort_check(ort, failure);
  return PT_FAIL(is_the_runtimes ? PT_ERROR_SERVICE : PT_ERROR_FORMAT,
                 "ONNX Runtime cannot load %s: %s", pt_quoted(name).text, pt_error_message());
}

static pt_status read_model(pt_ort_session *session, const pt_ort_settings *settings,
                            void *options) {
  const pt_ort *ort = session->ort;
  void *out = (void *)&session->handle;
  if (!settings->path)
    return blame(ort, settings->name,
                 ort->api.CreateSessionFromArray(ort->env, settings->data, settings->size_bytes,
                                                 options, out));
  void *path = pt_heap_allocate(pt_system_path(settings->path, NULL));
  if (!path) return PT_ERROR_OUT_OF_MEMORY;
  (void)pt_system_path(settings->path, path);
  void *failure = ort->api.CreateSession(ort->env, path, options, out);
  pt_heap_free(path);
  return blame(ort, settings->name, failure);
}

/* Loading has a claim so that it hears of a refusal. It never waits for room. */
static pt_status load_into_ledger(pt_ort_session *session, const pt_ort_settings *settings,
                                  void *options) {
  const pt_ort *ort = session->ort;
  pt_room room = {.model = settings->name, .account = settings->weights};
  pt_stop never;
  pt_stop_init(&never, settings->name, PT_NO_TIMEOUT, NULL);
  pt_claim claim;
  pt_claim_begin(&claim, &room, &never, settings->origin);
  pt_status status = pt_ort_register_allocator(ort, session->allocator);
  if (status == PT_OK) {
    status = read_model(session, settings, options);
    pt_ort_unregister_allocator(ort, session->allocator);
  }
  if (pt_claim_check(&claim) != PT_OK) status = PT_ERROR_OUT_OF_MEMORY;
  pt_claim_end(&claim);
  return status;
}

static pt_status load(pt_ort_session *session, const pt_ort_settings *settings, void *options) {
  const pt_ort *ort = session->ort;
  const bool is_limited = pt_room_is_limited(&(pt_room){.account = settings->runs});
  const int32_t threads = choose_threads(settings, is_limited);
  PT_TRY(set_options(ort, options, threads, is_limited));
  session->allocator = pt_ort_allocator_create(settings->name, settings->weights, ort->allocator,
                                               ort->throw_bad_alloc);
  if (!session->allocator) return PT_ERROR_OUT_OF_MEMORY;
  PT_TRY(load_into_ledger(session, settings, options));
  pt_ort_allocator_finish_loading(session->allocator, settings->runs,
                                  threads == 1 && !settings->has_other_threads);
  return PT_OK;
}

static size_t count_ports(const pt_ort_session *session) {
  return session->input_count + session->initializer_count + session->output_count;
}

static pt_status describe_ports(pt_ort_session *session) {
  const pt_ort *ort = session->ort;
  const pt_ort_api *api = &ort->api;
  const struct {
    size_t *count;
    void *(*get_count)(void *, void *);
    pt_ort_port_group group;
  } groups[] = {
      {&session->input_count,
       api->SessionGetInputCount,
       {api->SessionGetInputName, api->SessionGetInputTypeInfo, false}},
      {&session->initializer_count,
       api->SessionGetOverridableInitializerCount,
       {api->SessionGetOverridableInitializerName, api->SessionGetOverridableInitializerTypeInfo,
        true}},
      {&session->output_count,
       api->SessionGetOutputCount,
       {api->SessionGetOutputName, api->SessionGetOutputTypeInfo, false}},
  };
  enum { GROUP_COUNT = sizeof groups / sizeof *groups };
  for (int i = 0; i < GROUP_COUNT; i++)
    PT_TRY(pt_ort_check(ort, groups[i].get_count(session->handle, groups[i].count)));
  const size_t count = count_ports(session);
  session->ports = pt_heap_allocate_zeroed((count + 1) * (sizeof(pt_port) + sizeof(pt_contract *)));
  if (!session->ports) return PT_ERROR_OUT_OF_MEMORY;
  session->owners = (pt_contract **)(session->ports + count);
  size_t place = 0;
  for (int i = 0; i < GROUP_COUNT; i++) {
    for (size_t index = 0; index < *groups[i].count; index++, place++) {
      PT_TRY(
          pt_ort_describe(ort, session->handle, &groups[i].group, index, &session->owners[place]));
      session->ports[place] = session->owners[place]->port;
    }
  }
  return PT_OK;
}

pt_status pt_ort_session_create(const pt_ort *ort, const pt_ort_settings *settings,
                                pt_ort_session **out_session) {
  pt_ort_session *session = *out_session = pt_heap_allocate_zeroed(sizeof *session);
  if (!session) return PT_ERROR_OUT_OF_MEMORY;
  session->ort = ort;
  void *options = settings->options;
  pt_status status =
      options ? PT_OK : pt_ort_check(ort, ort->api.CreateSessionOptions((void *)&options));
  if (status == PT_OK) status = load(session, settings, options);
  if (options != settings->options) ort->api.ReleaseSessionOptions(options);
  if (status == PT_OK) status = describe_ports(session);
  if (status != PT_OK) pt_ort_session_destroy(out_session);
  return status;
}

void pt_ort_session_destroy(pt_ort_session **holder) {
  pt_ort_session *session = *holder;
  *holder = NULL;
  if (!session) return;
  if (session->handle) session->ort->api.ReleaseSession(session->handle);
  pt_ort_allocator_release(session->allocator);
  for (size_t place = 0; session->owners && place < count_ports(session); place++)
    pt_contract_release(session->owners[place]);
  pt_heap_free(session->ports);
  pt_heap_free(session);
}
