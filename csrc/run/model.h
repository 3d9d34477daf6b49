/* A model that is loaded in some runtime. A port's *place* counts the inputs and then the outputs.
 */
#ifndef PYTENSOR_RUN_MODEL_H
#define PYTENSOR_RUN_MODEL_H

#include "run/gate.h"
#include "run/room.h"
#include "run/service.h"
#include "run/slot.h"

#define PT_NOWHERE SIZE_MAX

typedef struct pt_model_port {
  pt_contract *contract;
  char *staged_name;          /* what the ledger calls an input's copy */
  size_t same_input;          /* the input that an output is, by its name; or PT_NOWHERE */
  atomic_bool is_misdeclared; /* a run gave the output another shape than it declares */

  /* Whoever creates the model may set these before it is used. */
  bool is_unread;      /* no run needs the input */
  bool is_read_back;   /* the runtime reads the output, and past its end */
  bool is_on_device;   /* the runtime uses it in its device's memory */
  size_t lacked_input; /* an opaque input that the output cannot do without; or PT_NOWHERE */
} pt_model_port;

typedef struct pt_model_spec {
  const char *name;
  const pt_service *service;
  void *program; /* what the service's functions take */
  pt_traits traits;
  pt_account *account; /* for its runs and their results */
  size_t input_count;
  size_t output_count;
  const pt_port *ports;
  pt_release_fn free; /* frees the program, once no run is in flight */
  void *free_context;
} pt_model_spec;

struct pt_model {
  char *name;
  const pt_service *service;
  void *program;
  pt_traits traits;
  pt_release_fn free;
  void *free_context;
  pt_gate gate;
  pt_room room;
  pt_slot_table *tables; /* of its bindings, under the lock */
  atomic_size_t references;
  size_t input_count;
  size_t port_count;
  pt_model_port ports[];
};

/* It copies what it needs. After a failure the program is still the caller's. */
PT_RUN_INTERNAL pt_status pt_model_create(const pt_model_spec *spec, pt_model **out_model);

PT_RUN_INTERNAL pt_status pt_model_find_place(const pt_model *model, pt_side side, const char *name,
                                              size_t *out_place);
/* PT_ERROR_UNKNOWN_NAME, with the names that there are. */
PT_RUN_INTERNAL pt_status pt_model_refuse_name(const pt_model *model, pt_side side,
                                               const char *quoted_name);

/* Gives a binding a slot for each port, until the model is reset or the table is removed. */
pt_status pt_model_add_table(pt_model *model, pt_slot_table *table);
void pt_model_remove_table(pt_model *model, pt_slot_table *table);

#endif
