/* A slot for each port of a model, what is carried between them, and the last run's copies. */
#ifndef PYTENSOR_RUN_BINDING_H
#define PYTENSOR_RUN_BINDING_H

#include "run/model.h"

/* Text or a transfer, staging, and a result that is moved out of the way of another. */
enum { PT_MOST_COPIES_OF_A_PORT = 3 };

struct pt_binding {
  pt_model *model;
  pt_slot_table table;
  bool forbids_copies;
  /* Under the lock. */
  bool is_busy;
  pt_stop *stop; /* of the run that it is busy with; or NULL */
  /* For whoever it is busy with. */
  size_t *carried_to; /* for each place, the input that the output goes to; or PT_NOWHERE */
  bool is_in_place;
  void *call_memory; /* where each run makes its pt_call afresh; NULL before the first */
  size_t copy_count;
  pt_port_copy *copies;
};

/* Makes it busy, or else is PT_ERROR_STATE. pt_binding_cancel then goes to `stop`, if there is one.
 */
PT_RUN_INTERNAL pt_status pt_binding_occupy(pt_binding *binding, pt_stop *stop);
PT_RUN_INTERNAL void pt_binding_vacate(pt_binding *binding);

/* The caller releases the slot. PT_ERROR_STATE once the model has been reset. */
PT_RUN_INTERNAL pt_status pt_binding_get_slot(const pt_binding *binding, size_t place,
                                              pt_slot **out_slot);

/* The checks of pt_binding_carry alone, and that call with one more choice. In place, each carried
 * output is given its input's own memory: the caller has to know that the graph is made for it. */
PT_RUN_INTERNAL pt_status pt_binding_check_carry(const pt_binding *binding, size_t count,
                                                 const pt_carry_pair *pairs);
PT_RUN_INTERNAL pt_status pt_binding_set_carry(pt_binding *binding, size_t count,
                                               const pt_carry_pair *pairs, bool is_in_place);

#endif
