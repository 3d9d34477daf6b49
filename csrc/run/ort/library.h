/* ONNX Runtime, opened while the program runs. Building needs neither it nor its headers: a test
 * checks these declarations against the real ones. */
#ifndef PYTENSOR_RUN_ORT_LIBRARY_H
#define PYTENSOR_RUN_ORT_LIBRARY_H

#include "run/internal.h"

#define PT_ORT_API_VERSION 24
/* The level that logs only what is fatal. Every failure comes back as a status. */
#define PT_ORT_QUIET 4
/* The ONNXTensorElementDataType of strings. */
#define PT_ORT_STRING 8

/* Entries of the runtime's table, by its names for them. A `void *` result is an OrtStatus. */
typedef struct pt_ort_api {
  int (*GetErrorCode)(void *status);
  const char *(*GetErrorMessage)(void *status);
  void *(*CreateEnv)(int log_level, const char *name, void *out);
  void *(*DisableTelemetryEvents)(void *env);
  void *(*CreateSession)(void *env, const void *path, void *options, void *out);
  void *(*CreateSessionFromArray)(void *env, const void *data, size_t size_bytes, void *options,
                                  void *out);
  void *(*Run)(void *session, void *options, void *input_names, void *inputs, size_t input_count,
               void *output_names, size_t output_count, void *outputs);
  void *(*CreateSessionOptions)(void *out);
  void *(*DisableMemPattern)(void *options);
  void *(*SetSessionLogSeverityLevel)(void *options, int level);
  void *(*SetIntraOpNumThreads)(void *options, int count);
  void *(*SessionGetInputCount)(void *session, void *out);
  void *(*SessionGetOutputCount)(void *session, void *out);
  void *(*SessionGetOverridableInitializerCount)(void *session, void *out);
  void *(*SessionGetInputTypeInfo)(void *session, size_t index, void *out);
  void *(*SessionGetOutputTypeInfo)(void *session, size_t index, void *out);
  void *(*SessionGetOverridableInitializerTypeInfo)(void *session, size_t index, void *out);
  void *(*SessionGetInputName)(void *session, size_t index, void *allocator, void *out);
  void *(*SessionGetOutputName)(void *session, size_t index, void *allocator, void *out);
  void *(*SessionGetOverridableInitializerName)(void *session, size_t index, void *allocator,
                                                void *out);
  void *(*CreateRunOptions)(void *out);
  void *(*RunOptionsSetTerminate)(void *options);
  void *(*CreateTensorAsOrtValue)(void *allocator, const void *shape, size_t rank, int element_type,
                                  void *out);
  void *(*CreateTensorWithDataAsOrtValue)(void *memory_info, void *data, size_t size_bytes,
                                          const void *shape, size_t rank, int element_type,
                                          void *out);
  void *(*GetTensorMutableData)(void *value, void *out);
  void *(*GetStringTensorDataLength)(void *value, void *out);
  void *(*CastTypeInfoToTensorInfo)(void *type, void *out);
  void *(*GetOnnxTypeFromTypeInfo)(void *type, void *out);
  void *(*GetTensorElementType)(void *info, void *out);
  void *(*GetDimensionsCount)(void *info, void *out);
  void *(*GetDimensions)(void *info, void *out, size_t rank);
  void *(*GetSymbolicDimensions)(void *info, void *out, size_t rank);
  void *(*AllocatorFree)(void *allocator, void *data);
  void *(*AllocatorGetInfo)(void *allocator, void *out);
  void *(*GetAllocatorWithDefaultOptions)(void *out);
  void (*ReleaseEnv)(void *env);
  void (*ReleaseStatus)(void *status);
  void (*ReleaseSession)(void *session);
  void (*ReleaseValue)(void *value);
  void (*ReleaseRunOptions)(void *options);
  void (*ReleaseTypeInfo)(void *type);
  void (*ReleaseSessionOptions)(void *options);
  void *(*CastTypeInfoToMapTypeInfo)(void *type, void *out);
  void *(*CastTypeInfoToSequenceTypeInfo)(void *type, void *out);
  void *(*GetMapKeyType)(void *info, void *out);
  void *(*GetMapValueType)(void *info, void *out);
  void *(*GetSequenceElementType)(void *info, void *out);
  void *(*GetStringTensorElementLength)(void *value, size_t index, void *out);
  void *(*GetStringTensorElement)(void *value, size_t size_bytes, size_t index, void *out);
  void *(*AddSessionConfigEntry)(void *options, const char *key, const char *value);
  void *(*RegisterAllocator)(void *env, void *allocator);
  void *(*UnregisterAllocator)(void *env, void *memory_info);
  void *(*HasValue)(void *value, void *out);
  void *(*CastTypeInfoToOptionalTypeInfo)(void *type, void *out);
  void *(*GetOptionalContainedTypeInfo)(void *info, void *out);
  void *(*GetResizedStringTensorElementBuffer)(void *value, size_t index, size_t size_bytes,
                                               void *out);
  bool (*TensorTypeAndShape_HasShape)(void *info);
  void *(*GetTensorElementTypeAndShapeDataReference)(void *value, void *out_type, void *out_shape,
                                                     void *out_rank);
} pt_ort_api;

/* One copy of the runtime. It stays for good. */
typedef struct pt_ort {
  pt_ort_api api;
  void **table; /* all of its functions */
  const char *version;
  void *env;
  void *allocator;               /* its own */
  void *host_memory;             /* an OrtMemoryInfo */
  void (*throw_bad_alloc)(void); /* of its C++ library, or NULL */
  struct pt_ort *next;
} pt_ort;

/* NULL is the library that the system finds. Its telemetry is off unless the environment says
 * otherwise. */
PT_RUN_INTERNAL pt_status pt_ort_open(const char *path, const pt_ort **out_ort);
/* A copy that is running already, by its OrtApiBase. Its logging and telemetry stay as they are. */
PT_RUN_INTERNAL pt_status pt_ort_adopt(const void *base, const pt_ort **out_ort);

/* Takes an OrtStatus over, which may be NULL. A failure is PT_ERROR_SERVICE, in the runtime's
 * words.
 */
PT_RUN_INTERNAL pt_status pt_ort_check(const pt_ort *ort, void *failure);

/* The runtime has one place for an allocator, which a session reads as it is made. A call that
 * succeeds keeps others out of that place until it is undone. NULL only keeps them out. */
PT_RUN_INTERNAL pt_status pt_ort_register_allocator(const pt_ort *ort, void *allocator);
PT_RUN_INTERNAL void pt_ort_unregister_allocator(const pt_ort *ort, const void *allocator);

/* Between dtypes and ONNXTensorElementDataType. Both are 0 where there is none. */
PT_RUN_INTERNAL pt_dtype pt_ort_dtype_of(int element_type);
PT_RUN_INTERNAL int pt_ort_element_type_of(pt_dtype dtype);

#endif
