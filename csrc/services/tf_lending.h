/* Lending a pytensor buffer to TensorFlow. It belongs to the Python package and is not public API.
 */
#ifndef PYTENSOR_SERVICES_TF_LENDING_H
#define PYTENSOR_SERVICES_TF_LENDING_H

#include "pytensor/buffer.h"

/* TF_NewTensor's deallocator: gives up one reference on the pt_buffer `root`. It is C because a
 * graph that keeps a tensor drops it later, on a thread of TensorFlow's. */
void tf_return_loan(void *data, size_t size_bytes, void *root);

#endif
