/* Native code that is handed a pt_tensor, and must release it. */
#include "pytensor/pytensor.h"

static volatile char sink;

static char read_at(const void *data, int64_t offset) {
  return ((const volatile char *)data)[offset];
}

void behave(pt_tensor *tensor) {
  sink = read_at(pt_tensor_data(tensor), pt_tensor_size_bytes(tensor) - 1);
  pt_tensor_release(tensor);
}

void leak(pt_tensor *tensor) {
  sink = read_at(pt_tensor_data(tensor), 0);
}

void overrun(pt_tensor *tensor) {
  sink = read_at(pt_tensor_data(tensor), pt_tensor_size_bytes(tensor));
  pt_tensor_release(tensor);
}

void use_after_release(pt_tensor *tensor) {
  const void *data = pt_tensor_data(tensor);
  pt_tensor_release(tensor);
  sink = read_at(data, 0);
}
