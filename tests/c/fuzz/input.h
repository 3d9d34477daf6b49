/* Turns the fuzzer's bytes into arguments: mostly small and valid, sometimes extreme. Past the end,
 * every byte is 0. */
#ifndef PYTENSOR_TESTS_FUZZ_INPUT_H
#define PYTENSOR_TESTS_FUZZ_INPUT_H

#include <math.h>

#include "pytensor/pytensor.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
/* One more than is allowed. */
#define MAX_AXES (PT_MAX_RANK + 1)
#define MAX_CHANNELS 8

static const uint8_t *input;
static const uint8_t *input_end;

static inline uint8_t next_byte(void) {
  return input < input_end ? *input++ : 0;
}

static inline bool next_flag(void) {
  return next_byte() % 2;
}

static inline int64_t next_number(void) {
  static const int64_t extremes[] = {INT64_MAX, INT64_MIN, INT64_MAX - 1, INT64_MIN + 1,
                                     INT32_MAX, INT32_MIN, 1LL << 32,     1LL << 62};
  const uint8_t byte = next_byte();
  if (byte < 128) return byte % 8;
  if (byte < 192) return next_byte();
  if (byte < 224) return -1 - byte % 8;
  if (byte < 240) return (int8_t)next_byte() * (1LL << byte % 16);
  if (byte < 248) return extremes[byte % 8];
  uint64_t bits = 0;
  for (int i = 0; i < 8; i++) bits = bits << 8 | next_byte();
  return (int64_t)bits;
}

static inline int32_t next_rank(void) {
  const uint8_t byte = next_byte();
  return byte < 200 ? byte % 6 : byte % (MAX_AXES + 2) - 1;
}

static inline int64_t *next_numbers(int32_t count, int64_t *out) {
  for (int32_t i = 0; i < count; i++) out[i] = next_number();
  return out;
}

static inline int32_t *next_axes(int32_t count, int32_t *out) {
  for (int32_t i = 0; i < count; i++) out[i] = (int32_t)next_number();
  return out;
}

static inline pt_dtype next_dtype(void) {
  return (pt_dtype)(next_byte() % (PT_FLOAT8_E5M2 + 2));
}

static inline double *next_reals(double out[MAX_CHANNELS]) {
  static const double reals[] = {1, 0.5, 1 / 255.0, 3, 127.5, 1e-30, 1e30, 0, -2, INFINITY, NAN};
  const uint8_t first = next_byte();
  for (size_t i = 0; i < MAX_CHANNELS; i++) out[i] = reals[(first + i % 3) % COUNT_OF(reals)];
  return out;
}

static inline const char *next_layout(char out[MAX_AXES + 1]) {
  static const char *const usual[] = {NULL, "C", "HW", "HWC", "CHW", "NHWC", "NCHW", "NCDHW"};
  const uint8_t byte = next_byte();
  if (byte < 200) return usual[byte % COUNT_OF(usual)];
  const int length = byte % (MAX_AXES + 1);
  for (int i = 0; i < length; i++) out[i] = (char)('A' + next_byte() % 28);
  out[length] = '\0';
  return out;
}

typedef struct label_storage {
  char layout[MAX_AXES + 1];
  pt_quantization quantization;
  double scales[MAX_CHANNELS];
  int64_t zero_points[MAX_CHANNELS];
} label_storage;

static inline const pt_quantization *next_quantization(label_storage *out) {
  if (next_byte() < 192) return NULL;
  out->quantization.axis = next_byte() % 6 - 1;
  out->quantization.count = next_byte() % (MAX_CHANNELS + 1);
  out->quantization.scales = next_reals(out->scales);
  out->quantization.zero_points = next_numbers((int32_t)out->quantization.count, out->zero_points);
  return &out->quantization;
}

#endif
