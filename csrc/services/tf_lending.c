#include "services/tf_lending.h"

void tf_return_loan(void *data, size_t size_bytes, void *root) {
  (void)data;
  (void)size_bytes;
  pt_buffer_release(root);
}
