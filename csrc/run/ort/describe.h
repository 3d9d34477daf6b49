/* From the runtime's type of a port to ours. */
#ifndef PYTENSOR_RUN_ORT_DESCRIBE_H
#define PYTENSOR_RUN_ORT_DESCRIBE_H

#include "run/contract.h"
#include "run/ort/library.h"

/* The runtime's calls for one kind of port, such as the inputs. */
typedef struct pt_ort_port_group {
  void *(*get_name)(void *session, size_t index, void *allocator, void *out);
  void *(*get_type)(void *session, size_t index, void *out);
  bool is_optional; /* whatever its type */
} pt_ort_port_group;

/* The caller releases the contract, whose `port` is the description. */
pt_status pt_ort_describe(const pt_ort *ort, void *session, const pt_ort_port_group *group,
                          size_t index, pt_contract **out_contract);

#endif
