/* What a port asks of memory, and the checks of it. Each refusal names both sides and the way out.
 * A contract never changes, and holds copies of all that describes it. */
#ifndef PYTENSOR_RUN_CONTRACT_H
#define PYTENSOR_RUN_CONTRACT_H

#include <stdatomic.h>

#include "run/internal.h"

typedef struct pt_contract_terms {
  const char *label;     /* how messages name it, such as "input 'x'" */
  const char *hint;      /* a sentence for the error about a fixed dimension; or NULL */
  uint32_t doubted_axes; /* a bit for each that may have any size, whatever is declared */
  /* If not 0, the quantization's axis is this far from the end, since the rank is not known. */
  int scaled_axis_from_end;
  bool is_constant; /* its memory is shown read-only */
} pt_contract_terms;

typedef struct pt_contract {
  pt_port port;
  pt_contract_terms terms;
  int64_t declared[PT_MAX_RANK];
  int64_t enforced[PT_MAX_RANK]; /* -1 where any size fits */
  const char *dimension_names[PT_MAX_RANK];
  pt_quantization quantization;
  atomic_size_t references;
} pt_contract;

/* The port needs a `type_name` only if it is opaque. The caller releases the contract. */
PT_RUN_INTERNAL pt_status pt_contract_create(const pt_port *port, const pt_contract_terms *terms,
                                             pt_contract **out_contract);
PT_RUN_INTERNAL void pt_contract_retain(pt_contract *contract);
PT_RUN_INTERNAL void pt_contract_release(pt_contract *contract);

/* A tensor's description, which borrows from it. */
PT_RUN_INTERNAL pt_port pt_port_of_tensor(const pt_tensor *tensor);

/* Whether the rank is known and no dimension is open. */
bool pt_port_has_fixed_shape(const pt_port *port);

/* The dtype and the quantization; then the rank and each fixed dimension, by letter if both sides
 * have a layout; and both. What `given` leaves open fits. */
PT_RUN_INTERNAL pt_status pt_contract_check_values(const pt_contract *contract,
                                                   const pt_port *given);
PT_RUN_INTERNAL pt_status pt_contract_check_shape(const pt_contract *contract,
                                                  const pt_port *given);
PT_RUN_INTERNAL pt_status pt_contract_check(const pt_contract *contract, const pt_port *given);

/* PT_ERROR_DTYPE for a port of text, or an opaque one. */
PT_RUN_INTERNAL pt_status pt_contract_require_numbers(const pt_contract *contract);
/* For an output's memory. */
PT_RUN_INTERNAL pt_status pt_contract_require_writable(const pt_contract *contract,
                                                       const pt_tensor *memory);
/* The error for a port that has nothing to show. */
PT_RUN_INTERNAL pt_status pt_contract_refuse_empty(const pt_contract *contract, bool is_input);

/* Replaces `*tensor`, which the caller owns, by a view with the port's layout and quantization
 * where it has none. The view is read-only if that is asked for, or the port is constant. */
PT_RUN_INTERNAL pt_status pt_contract_label(const pt_contract *contract, bool read_only,
                                            pt_tensor **tensor);

/* New, zeroed and labelled memory that fits. A rank of -1 takes the declared shape, and a NULL
 * `layout` the port's. The caller releases the tensor. */
PT_RUN_INTERNAL pt_status pt_contract_allocate(const pt_contract *contract, int32_t rank,
                                               const int64_t *shape, const char *layout,
                                               pt_allocator *allocator, const char *origin,
                                               pt_tensor **out_tensor);

#endif
