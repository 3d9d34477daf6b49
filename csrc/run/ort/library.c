#include "run/ort/library.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/dynamic.h"
#include "base/fail.h"
#include "base/platform.h"
#include "memory/heap.h"

/* Each function's place in the runtime's table, which later versions only append to. */
#define ENTRY(name, place) {offsetof(pt_ort_api, name), place}
static const struct {
  size_t offset_bytes;
  size_t place;
} entries[] = {
    ENTRY(GetErrorCode, 1),
    ENTRY(GetErrorMessage, 2),
    ENTRY(CreateEnv, 3),
    ENTRY(DisableTelemetryEvents, 6),
    ENTRY(CreateSession, 7),
    ENTRY(CreateSessionFromArray, 8),
    ENTRY(Run, 9),
    ENTRY(CreateSessionOptions, 10),
    ENTRY(DisableMemPattern, 17),
    ENTRY(SetSessionLogSeverityLevel, 22),
    ENTRY(SetIntraOpNumThreads, 24),
    ENTRY(SessionGetInputCount, 30),
    ENTRY(SessionGetOutputCount, 31),
    ENTRY(SessionGetOverridableInitializerCount, 32),
    ENTRY(SessionGetInputTypeInfo, 33),
    ENTRY(SessionGetOutputTypeInfo, 34),
    ENTRY(SessionGetOverridableInitializerTypeInfo, 35),
    ENTRY(SessionGetInputName, 36),
    ENTRY(SessionGetOutputName, 37),
    ENTRY(SessionGetOverridableInitializerName, 38),
    ENTRY(CreateRunOptions, 39),
    ENTRY(RunOptionsSetTerminate, 46),
    ENTRY(CreateTensorAsOrtValue, 48),
    ENTRY(CreateTensorWithDataAsOrtValue, 49),
    ENTRY(GetTensorMutableData, 51),
    ENTRY(GetStringTensorDataLength, 53),
    ENTRY(CastTypeInfoToTensorInfo, 55),
    ENTRY(GetOnnxTypeFromTypeInfo, 56),
    ENTRY(GetTensorElementType, 60),
    ENTRY(GetDimensionsCount, 61),
    ENTRY(GetDimensions, 62),
    ENTRY(GetSymbolicDimensions, 63),
    ENTRY(AllocatorFree, 76),
    ENTRY(AllocatorGetInfo, 77),
    ENTRY(GetAllocatorWithDefaultOptions, 78),
    ENTRY(ReleaseEnv, 92),
    ENTRY(ReleaseStatus, 93),
    ENTRY(ReleaseSession, 95),
    ENTRY(ReleaseValue, 96),
    ENTRY(ReleaseRunOptions, 97),
    ENTRY(ReleaseTypeInfo, 98),
    ENTRY(ReleaseSessionOptions, 100),
    ENTRY(CastTypeInfoToMapTypeInfo, 103),
    ENTRY(CastTypeInfoToSequenceTypeInfo, 104),
    ENTRY(GetMapKeyType, 105),
    ENTRY(GetMapValueType, 106),
    ENTRY(GetSequenceElementType, 107),
    ENTRY(GetStringTensorElementLength, 127),
    ENTRY(GetStringTensorElement, 128),
    ENTRY(AddSessionConfigEntry, 130),
    ENTRY(RegisterAllocator, 176),
    ENTRY(UnregisterAllocator, 177),
    ENTRY(HasValue, 192),
    ENTRY(CastTypeInfoToOptionalTypeInfo, 250),
    ENTRY(GetOptionalContainedTypeInfo, 251),
    ENTRY(GetResizedStringTensorElementBuffer, 252),
    ENTRY(TensorTypeAndShape_HasShape, 390),
    ENTRY(GetTensorElementTypeAndShapeDataReference, 414),
};
_Static_assert(sizeof entries / sizeof *entries == sizeof(pt_ort_api) / sizeof(pt_any_function),
               "each function has a place");

static const int element_types[] = {
    [PT_FLOAT32] = 1,      [PT_UINT8] = 2,       [PT_INT8] = 3,      [PT_UINT16] = 4,
    [PT_INT16] = 5,        [PT_INT32] = 6,       [PT_INT64] = 7,     [PT_BOOL] = 9,
    [PT_FLOAT16] = 10,     [PT_FLOAT64] = 11,    [PT_UINT32] = 12,   [PT_UINT64] = 13,
    [PT_COMPLEX64] = 14,   [PT_COMPLEX128] = 15, [PT_BFLOAT16] = 16, [PT_FLOAT8_E4M3FN] = 17,
    [PT_FLOAT8_E5M2] = 19,
};

int pt_ort_element_type_of(pt_dtype dtype) {
  return element_types[dtype];
}

pt_dtype pt_ort_dtype_of(int element_type) {
  for (size_t dtype = 0; dtype < sizeof element_types / sizeof *element_types; dtype++) {
    if (element_types[dtype] == element_type) return (pt_dtype)dtype;
  }
  return PT_DTYPE_INVALID;
}

pt_status pt_ort_check(const pt_ort *ort, void *failure) {
  if (!failure) return PT_OK;
  const char *message = ort->api.GetErrorMessage(failure);
  size_t length = strlen(message);
  while (length && isspace((unsigned char)message[length - 1])) length--;
  pt_set_error("%.*s", (int)(length < PT_MESSAGE_BYTES ? length : PT_MESSAGE_BYTES), message);
  ort->api.ReleaseStatus(failure);
  return PT_ERROR_SERVICE;
}

/* It is held for as long as a model takes to load, so it is not the lock of runs. */
static pt_mutex environment_mutex = PT_MUTEX_INIT;
static pt_ort *opened;

static void reopen_environment(void) {
  pt_mutex_init(&environment_mutex);
}

static void handle_fork(void) {
  pt_on_fork(NULL, NULL, reopen_environment);
}

static void lock_environment(void) {
  static pt_once once = PT_ONCE_INIT;
  pt_call_once(&once, handle_fork);
  pt_mutex_lock(&environment_mutex);
}

pt_status pt_ort_register_allocator(const pt_ort *ort, void *allocator) {
  lock_environment();
  void *failure = allocator ? ort->api.RegisterAllocator(ort->env, allocator) : NULL;
  if (failure) pt_mutex_unlock(&environment_mutex);
  return pt_ort_check(ort, failure);
}

void pt_ort_unregister_allocator(const pt_ort *ort, const void *allocator) {
  if (allocator) ort->api.ReleaseStatus(ort->api.UnregisterAllocator(ort->env, ort->host_memory));
  pt_mutex_unlock(&environment_mutex);
}

/* OrtApiBase */
typedef struct api_base {
  void **(*GetApi)(uint32_t version);
  const char *(*GetVersionString)(void);
} api_base;

/* Asked for a table that it does not have, the runtime would print. */
static pt_status check_version(const char *version) {
  char *dot;
  const long major = strtol(version, &dot, 10);
  if (major > 1 || (*dot == '.' && strtol(dot + 1, NULL, 10) >= PT_ORT_API_VERSION)) return PT_OK;
  return PT_FAIL(PT_ERROR_SERVICE, "ONNX Runtime %s is too old: pytensor needs 1.%d or later",
                 version, PT_ORT_API_VERSION);
}

static pt_status start(pt_ort *ort, bool is_quiet) {
  const pt_ort_api *api = &ort->api;
  for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
    memcpy((char *)&ort->api + entries[i].offset_bytes, (void *)&ort->table[entries[i].place],
           sizeof(pt_any_function));
  PT_TRY(pt_ort_check(ort, api->GetAllocatorWithDefaultOptions((void *)&ort->allocator)));
  PT_TRY(pt_ort_check(ort, api->AllocatorGetInfo(ort->allocator, (void *)&ort->host_memory)));
  PT_TRY(pt_ort_check(ort, api->CreateEnv(PT_ORT_QUIET, "pytensor", (void *)&ort->env)));
  const pt_status status =
      is_quiet ? pt_ort_check(ort, api->DisableTelemetryEvents(ort->env)) : PT_OK;
  if (status != PT_OK) api->ReleaseEnv(ort->env);
  return status;
}

/* `library` is NULL for a copy that another has loaded. */
static pt_status find_or_start(const api_base *base, const char *library, bool is_quiet,
                               const pt_ort **out_ort) {
  PT_TRY(check_version(base->GetVersionString()));
  void **table = base->GetApi(PT_ORT_API_VERSION);
  for (*out_ort = opened; *out_ort; *out_ort = (*out_ort)->next) {
    if ((*out_ort)->table == table) return PT_OK;
  }
  pt_ort *ort = pt_heap_allocate(sizeof *ort);
  if (!ort) return PT_ERROR_OUT_OF_MEMORY;
  *ort = (pt_ort){.table = table, .version = base->GetVersionString(), .next = opened};
  if (library) ort->throw_bad_alloc = pt_library_function(library, "_ZSt17__throw_bad_allocv");
  const pt_status status = start(ort, is_quiet);
  if (status == PT_OK) {
    *out_ort = opened = ort;
  } else {
    pt_heap_free(ort);
  }
  return status;
}

static pt_status open_locked(const char *path, const pt_ort **out_ort) {
  /* The library reads this as it loads. Its telemetry is on otherwise, even on Linux. */
  const bool is_quiet = strcmp(pt_environment_default("ORT_DISABLE_TELEMETRY", "1"), "1") == 0;
  const char *library = path ? path : PT_LIBRARY_NAME("onnxruntime", "1");
  const pt_any_function entry = pt_library_function(library, "OrtGetApiBase");
  if (!entry)
    return PT_FAIL(PT_ERROR_SERVICE, "ONNX Runtime's library does not load: %s%s",
                   pt_error_message(),
                   path ? "" : ". Give its path as the option runtime_library.");
  return find_or_start(((const api_base *(*)(void))entry)(), library, is_quiet, out_ort);
}

pt_status pt_ort_open(const char *path, const pt_ort **out_ort) {
  lock_environment();
  const pt_status status = open_locked(path, out_ort);
  pt_mutex_unlock(&environment_mutex);
  return status;
}

pt_status pt_ort_adopt(const void *base, const pt_ort **out_ort) {
  lock_environment();
  const pt_status status = find_or_start(base, NULL, false, out_ort);
  pt_mutex_unlock(&environment_mutex);
  return status;
}
