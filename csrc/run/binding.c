#include "run/binding.h"

#include <string.h>

#include "memory/heap.h"
#include "run/lock.h"
#include "run/words.h"

static size_t *new_places(size_t count) {
  size_t *places = pt_heap_allocate((count + 1) * sizeof *places);
  for (size_t i = 0; places && i < count; i++) places[i] = PT_NOWHERE;
  return places;
}

pt_status pt_binding_create(pt_model *model, const pt_binding_options *options,
                            pt_binding **out_binding) {
  PT_REQUIRE(out_binding);
  *out_binding = NULL;
  PT_REQUIRE(model);
  pt_binding_options given;
  PT_TRY(pt_read_sized(options, "pt_binding_options", sizeof given, &given));
  const size_t most_copies = PT_MOST_COPIES_OF_A_PORT * model->port_count;
  pt_binding *binding =
      pt_heap_allocate_zeroed(sizeof *binding + (most_copies * sizeof(pt_port_copy)));
  if (!binding) return PT_ERROR_OUT_OF_MEMORY;
  pt_model_retain(model);
  binding->model = model;
  binding->forbids_copies = given.forbids_copies;
  binding->copies = (pt_port_copy *)(binding + 1);
  binding->carried_to = new_places(model->port_count);
  const pt_status status =
      binding->carried_to ? pt_model_add_table(model, &binding->table) : PT_ERROR_OUT_OF_MEMORY;
  if (status == PT_OK) {
    *out_binding = binding;
  } else {
    pt_binding_destroy(binding);
  }
  return status;
}

void pt_binding_destroy(pt_binding *binding) {
  if (!binding) return;
  pt_model_remove_table(binding->model, &binding->table);
  pt_model_release(binding->model);
  pt_heap_free(binding->carried_to);
  pt_heap_free(binding->call_memory);
  pt_heap_free(binding);
}

pt_status pt_binding_occupy(pt_binding *binding, pt_stop *stop) {
  PT_TRY(pt_gate_check(&binding->model->gate));
  pt_run_lock();
  const bool was_busy = binding->is_busy;
  binding->is_busy = true;
  if (!was_busy) binding->stop = stop;
  pt_run_unlock();
  if (!was_busy) return PT_OK;
  return PT_FAIL(PT_ERROR_STATE,
                 "this binding is running already: give each thread or task its own");
}

void pt_binding_vacate(pt_binding *binding) {
  pt_run_lock();
  binding->is_busy = false;
  binding->stop = NULL;
  pt_run_unlock();
}

void pt_binding_cancel(pt_binding *binding) {
  pt_run_lock();
  if (binding->stop) pt_stop_cancel_locked(binding->stop);
  pt_run_unlock();
}

pt_status pt_binding_get_slot(const pt_binding *binding, size_t place, pt_slot **out_slot) {
  pt_run_lock();
  const pt_status status = pt_gate_check(&binding->model->gate);
  *out_slot = status == PT_OK ? binding->table.slots[place] : NULL;
  if (*out_slot) pt_slot_retain(*out_slot);
  pt_run_unlock();
  return status;
}

static pt_status find_slot(const pt_binding *binding, pt_side side, const char *name,
                           pt_slot **out_slot) {
  size_t place;
  PT_TRY(pt_model_find_place(binding->model, side, name, &place));
  return pt_binding_get_slot(binding, place, out_slot);
}

static pt_status give(pt_slot *slot, pt_tensor *tensor) {
  if (!tensor) {
    pt_slot_assign(slot, (pt_content){PT_CONTENT_NONE, NULL});
    return PT_OK;
  }
  const pt_port described = pt_port_of_tensor(tensor);
  PT_TRY(pt_contract_check(slot->contract, &described));
  PT_TRY(pt_slot_check_giving(slot, tensor));
  pt_tensor_retain(tensor);
  const pt_status status = pt_contract_label(slot->contract, false, &tensor);
  if (status == PT_OK) pt_slot_assign(slot, (pt_content){PT_CONTENT_GIVEN, tensor});
  pt_tensor_release(tensor);
  return status;
}

pt_status pt_binding_set_tensor(pt_binding *binding, pt_side side, const char *name,
                                pt_tensor *tensor) {
  PT_REQUIRE(binding);
  pt_slot *slot;
  PT_TRY(find_slot(binding, side, name, &slot));
  const pt_status status = give(slot, tensor);
  pt_slot_release(slot);
  return status;
}

pt_status pt_binding_allocate(pt_binding *binding, pt_side side, const char *name, int32_t rank,
                              const int64_t *shape, pt_tensor **out_tensor) {
  PT_REQUIRE(out_tensor);
  *out_tensor = NULL;
  PT_REQUIRE(binding);
  pt_slot *slot;
  PT_TRY(find_slot(binding, side, name, &slot));
  pt_tensor *tensor = NULL;
  pt_status status = pt_contract_allocate(slot->contract, rank, shape, NULL, NULL, NULL, &tensor);
  if (status == PT_OK) status = give(slot, tensor);
  pt_slot_release(slot);
  if (status == PT_OK) {
    *out_tensor = tensor;
  } else {
    pt_tensor_release(tensor);
  }
  return status;
}

pt_status pt_binding_get_tensor(const pt_binding *binding, pt_side side, const char *name,
                                pt_tensor **out_tensor) {
  PT_REQUIRE(out_tensor);
  *out_tensor = NULL;
  PT_REQUIRE(binding);
  pt_slot *slot;
  PT_TRY(find_slot(binding, side, name, &slot));
  pt_status status = pt_contract_require_numbers(slot->contract);
  if (status == PT_OK) *out_tensor = pt_slot_read(slot).tensor;
  if (status == PT_OK && !*out_tensor)
    status = pt_contract_refuse_empty(slot->contract, slot->is_input);
  pt_slot_release(slot);
  return status;
}

static pt_status check_output_to_carry(const pt_binding *binding, size_t place) {
  const pt_contract *contract = binding->model->ports[place].contract;
  if (contract->port.kind == PT_PORT_TEXT)
    return PT_FAIL(PT_ERROR_DTYPE, "%s holds text, and only numbers can be carried",
                   contract->terms.label);
  PT_TRY(pt_contract_require_numbers(contract));
  pt_slot *slot;
  PT_TRY(pt_binding_get_slot(binding, place, &slot));
  const pt_content content = pt_slot_read(slot);
  pt_tensor_release(content.tensor);
  pt_slot_release(slot);
  if (content.kind == PT_CONTENT_NONE || content.kind == PT_CONTENT_RESULT) return PT_OK;
  return PT_FAIL(PT_ERROR_STATE, "%s has memory given, so it cannot be carried",
                 contract->terms.label);
}

/* Fills in each output's input, and each input's output. */
static pt_status pair_places(const pt_binding *binding, size_t count, const pt_carry_pair *pairs,
                             size_t *partners) {
  const pt_model *model = binding->model;
  if (count) PT_REQUIRE(pairs);
  for (size_t i = 0; i < count; i++) {
    size_t output;
    size_t input;
    PT_TRY(pt_model_find_place(model, PT_SIDE_OUTPUT, pairs[i].output, &output));
    PT_TRY(pt_model_find_place(model, PT_SIDE_INPUT, pairs[i].input, &input));
    if (partners[input] != PT_NOWHERE)
      return PT_FAIL(PT_ERROR_ARGUMENT, "two outputs are carried to one input, %s: %s and %s",
                     pt_quoted(pairs[i].input).text,
                     pt_quoted(model->ports[partners[input]].contract->port.name).text,
                     pt_quoted(pairs[i].output).text);
    if (partners[output] != PT_NOWHERE)
      return PT_FAIL(PT_ERROR_ARGUMENT, "output %s is carried twice",
                     pt_quoted(pairs[i].output).text);
    PT_TRY(check_output_to_carry(binding, output));
    PT_TRY(pt_contract_check(model->ports[input].contract, &model->ports[output].contract->port));
    partners[output] = input;
    partners[input] = output;
  }
  return PT_OK;
}

pt_status pt_binding_check_carry(const pt_binding *binding, size_t count,
                                 const pt_carry_pair *pairs) {
  size_t *partners = new_places(binding->model->port_count);
  if (!partners) return PT_ERROR_OUT_OF_MEMORY;
  const pt_status status = pair_places(binding, count, pairs, partners);
  pt_heap_free(partners);
  return status;
}

/* Applies `change` to each slot in turn. Nothing can fail, and the binding is busy meanwhile. */
static void change_slots(const pt_binding *binding,
                         pt_tensor *(*change)(const pt_binding *, size_t place, pt_slot *)) {
  for (size_t place = 0; place < binding->model->port_count; place++) {
    pt_run_lock();
    pt_slot **slots = binding->table.slots;
    pt_tensor *dropped = slots ? change(binding, place, slots[place]) : NULL;
    pt_run_unlock();
    pt_tensor_release(dropped);
  }
}

static pt_tensor *start_carrying(const pt_binding *binding, size_t place, pt_slot *slot) {
  slot->is_carried = binding->carried_to[place] != PT_NOWHERE;
  return pt_slot_settle_locked(slot);
}

static pt_tensor *restart_slot(const pt_binding *binding, size_t place, pt_slot *slot) {
  (void)binding;
  (void)place;
  return pt_slot_restart_locked(slot);
}

pt_status pt_binding_set_carry(pt_binding *binding, size_t count, const pt_carry_pair *pairs,
                               bool is_in_place) {
  PT_TRY(pt_binding_occupy(binding, NULL));
  const pt_model *model = binding->model;
  size_t *partners = new_places(model->port_count);
  const pt_status status =
      partners ? pair_places(binding, count, pairs, partners) : PT_ERROR_OUT_OF_MEMORY;
  if (status == PT_OK) {
    for (size_t place = model->input_count; place < model->port_count; place++)
      binding->carried_to[place] = partners[place];
    binding->is_in_place = is_in_place && count > 0;
    change_slots(binding, start_carrying);
  }
  pt_heap_free(partners);
  pt_binding_vacate(binding);
  return status;
}

pt_status pt_binding_carry(pt_binding *binding, size_t count, const pt_carry_pair *pairs) {
  PT_REQUIRE(binding);
  return pt_binding_set_carry(binding, count, pairs, false);
}

pt_status pt_binding_restart(pt_binding *binding) {
  PT_REQUIRE(binding);
  PT_TRY(pt_binding_occupy(binding, NULL));
  change_slots(binding, restart_slot);
  pt_binding_vacate(binding);
  return PT_OK;
}

size_t pt_binding_copy_count(const pt_binding *binding) {
  return binding->copy_count;
}

const pt_port_copy *pt_binding_copy_at(const pt_binding *binding, size_t index) {
  return index < binding->copy_count ? &binding->copies[index] : NULL;
}
