#include "run/model.h"

#include <stdio.h>
#include <string.h>

#include "memory/heap.h"
#include "run/lock.h"
#include "run/words.h"

enum { MOST_NAMES_SHOWN = 24 };

static char *join(const char *first, const char *second, const char *third) {
  const size_t size_bytes = strlen(first) + strlen(second) + strlen(third) + 1;
  char *text = pt_heap_allocate(size_bytes);
  if (text) (void)snprintf(text, size_bytes, "%s%s%s", first, second, third);
  return text;
}

static uint32_t open_axes_of_inputs(const pt_model_spec *spec) {
  uint32_t axes = 0;
  for (size_t i = 0; i < spec->input_count; i++) {
    for (int32_t axis = 0; axis < spec->ports[i].rank; axis++)
      axes |= (uint32_t)(spec->ports[i].shape[axis] < 0) << axis;
  }
  return axes;
}

/* Exporters often open axes of the inputs, and leave the outputs as the example had them. */
static uint32_t doubted_axes(const pt_model_spec *spec, const pt_port *output, uint32_t open_axes) {
  if (spec->traits.may_declare_traced_shapes && output->rank > 1 && pt_port_has_fixed_shape(output))
    return open_axes;
  return output->rank > 0 && output->shape[0] == 1 ? open_axes & 1 : 0;
}

static size_t find_between(const pt_model *model, size_t first, size_t end, const char *name) {
  for (size_t place = first; place < end; place++) {
    if (strcmp(model->ports[place].contract->port.name, name) == 0) return place;
  }
  return PT_NOWHERE;
}

static pt_status add_ports(pt_model *model, const pt_model_spec *spec) {
  const uint32_t open_axes = open_axes_of_inputs(spec);
  for (size_t place = 0; place < model->port_count; place++) {
    const pt_port *described = &spec->ports[place];
    pt_model_port *port = &model->ports[place];
    const bool is_input = place < model->input_count;
    pt_words label = {""};
    pt_words_add(&label, "%s %s", is_input ? "input" : "output", pt_quoted(described->name).text);
    pt_contract_terms terms = {.label = label.text};
    port->same_input = port->lacked_input = PT_NOWHERE;
    atomic_init(&port->is_misdeclared, false);
    if (is_input) {
      terms.hint = spec->traits.shape_hint;
      port->staged_name = join(model->name, ": staged ", described->name);
      if (!port->staged_name) return PT_ERROR_OUT_OF_MEMORY;
    } else {
      terms.doubted_axes = doubted_axes(spec, described, open_axes);
      port->same_input = find_between(model, 0, model->input_count, described->name);
    }
    PT_TRY(pt_contract_create(described, &terms, &port->contract));
  }
  return PT_OK;
}

static void destroy(pt_model *model) {
  for (size_t place = 0; place < model->port_count; place++) {
    pt_contract_release(model->ports[place].contract);
    pt_heap_free(model->ports[place].staged_name);
  }
  pt_account_release(model->room.account);
  pt_heap_free(model->name);
  pt_heap_free(model);
}

/* With the lock. Returns the slots, for the caller to destroy without it. */
static pt_slot **unlink_table(pt_slot_table *table) {
  pt_slot **slots = table->slots;
  if (!slots) return NULL;
  *table->link = table->next;
  if (table->next) table->next->link = table->link;
  table->slots = NULL;
  return slots;
}

/* The gate calls it. */
static void free_program(void *context) {
  pt_model *model = context;
  for (;;) {
    pt_run_lock();
    pt_slot **slots = model->tables ? unlink_table(model->tables) : NULL;
    pt_run_unlock();
    if (!slots) break;
    pt_slots_destroy(slots, model->port_count);
  }
  model->free(model->free_context);
}

static pt_status check_traits(const pt_traits *traits) {
  const int64_t alignment_bytes = traits->alignment_bytes;
  if (alignment_bytes >= 1 && PT_ALIGNMENT_BYTES % alignment_bytes == 0 &&
      traits->overread_bytes >= 0 && traits->overread_bytes <= PT_SPARE_BYTES)
    return PT_OK;
  return PT_FAIL(PT_ERROR_SERVICE,
                 "the service wants an alignment of %lld bytes and reads %lld past an end, but new "
                 "memory is aligned to %d and has %d to spare",
                 (long long)alignment_bytes, (long long)traits->overread_bytes, PT_ALIGNMENT_BYTES,
                 PT_SPARE_BYTES);
}

pt_status pt_model_create(const pt_model_spec *spec, pt_model **out_model) {
  *out_model = NULL;
  PT_TRY(check_traits(&spec->traits));
  const size_t port_count = spec->input_count + spec->output_count;
  pt_model *model = pt_heap_allocate_zeroed(sizeof *model + (port_count * sizeof(pt_model_port)));
  if (!model) return PT_ERROR_OUT_OF_MEMORY;
  model->input_count = spec->input_count;
  model->port_count = port_count;
  model->name = join(spec->name, "", "");
  const pt_status status = model->name ? add_ports(model, spec) : PT_ERROR_OUT_OF_MEMORY;
  if (status != PT_OK) {
    destroy(model);
    return status;
  }
  model->service = spec->service;
  model->program = spec->program;
  model->traits = spec->traits;
  model->traits.shape_hint = NULL; /* the contracts have it */
  model->free = spec->free;
  model->free_context = spec->free_context;
  pt_account_retain(spec->account);
  model->room = (pt_room){.model = model->name, .account = spec->account};
  pt_gate_init(&model->gate, model->name, free_program, model);
  atomic_init(&model->references, 1);
  *out_model = model;
  return PT_OK;
}

void pt_model_retain(pt_model *model) {
  if (model) atomic_fetch_add_explicit(&model->references, 1, memory_order_relaxed);
}

void pt_model_release(pt_model *model) {
  if (!model || atomic_fetch_sub_explicit(&model->references, 1, memory_order_acq_rel) != 1) return;
  pt_model_reset(model);
  destroy(model);
}

void pt_model_reset(pt_model *model) {
  if (!model) return;
  pt_stop never;
  pt_stop_init(&never, model->name, PT_NO_TIMEOUT, NULL);
  (void)pt_gate_close(&model->gate, &never);
}

pt_status pt_model_add_table(pt_model *model, pt_slot_table *table) {
  PT_TRY(pt_gate_check(&model->gate));
  pt_slot **slots = (pt_slot **)pt_heap_allocate_zeroed((model->port_count + 1) * sizeof *slots);
  if (!slots) return PT_ERROR_OUT_OF_MEMORY;
  for (size_t place = 0; place < model->port_count; place++) {
    slots[place] = pt_slot_create(model->ports[place].contract, place < model->input_count);
    if (slots[place]) continue;
    pt_slots_destroy(slots, model->port_count);
    return PT_ERROR_OUT_OF_MEMORY;
  }
  pt_run_lock();
  const pt_status status = pt_gate_check(&model->gate);
  if (status == PT_OK) {
    *table = (pt_slot_table){slots, model->tables, &model->tables};
    if (table->next) table->next->link = &table->next;
    model->tables = table;
  }
  pt_run_unlock();
  if (status != PT_OK) pt_slots_destroy(slots, model->port_count);
  return status;
}

void pt_model_remove_table(pt_model *model, pt_slot_table *table) {
  pt_run_lock();
  pt_slot **slots = unlink_table(table);
  pt_run_unlock();
  pt_slots_destroy(slots, model->port_count);
}

static size_t first_place(const pt_model *model, pt_side side) {
  return side == PT_SIDE_OUTPUT ? model->input_count : 0;
}

static size_t end_place(const pt_model *model, pt_side side) {
  return side == PT_SIDE_INPUT ? model->input_count : model->port_count;
}

pt_status pt_model_refuse_name(const pt_model *model, pt_side side, const char *quoted_name) {
  pt_words names = {""};
  size_t count = 0;
  for (size_t place = first_place(model, side); place < end_place(model, side); place++) {
    const pt_model_port *port = &model->ports[place];
    if (side == PT_SIDE_EITHER && port->same_input != PT_NOWHERE) continue;
    if (count++ < MOST_NAMES_SHOWN)
      pt_words_add(&names, "%s%s", count > 1 ? ", " : "",
                   pt_quoted(port->contract->port.name).text);
  }
  if (count > MOST_NAMES_SHOWN) pt_words_add(&names, " and %zu more", count - MOST_NAMES_SHOWN);
  const char *kind = side == PT_SIDE_INPUT ? "input" : "port";
  return PT_FAIL(PT_ERROR_UNKNOWN_NAME, "the model has no %s %s; it has %s",
                 side == PT_SIDE_OUTPUT ? "output" : kind, quoted_name,
                 count ? names.text : "none");
}

pt_status pt_model_find_place(const pt_model *model, pt_side side, const char *name,
                              size_t *out_place) {
  PT_REQUIRE(name);
  *out_place = find_between(model, first_place(model, side), end_place(model, side), name);
  return *out_place == PT_NOWHERE ? pt_model_refuse_name(model, side, pt_quoted(name).text) : PT_OK;
}

pt_status pt_model_find_port(const pt_model *model, pt_side side, const char *name,
                             const pt_port **out_port) {
  PT_REQUIRE(out_port);
  *out_port = NULL;
  PT_REQUIRE(model);
  size_t place;
  PT_TRY(pt_model_find_place(model, side, name, &place));
  *out_port = &model->ports[place].contract->port;
  return PT_OK;
}

const char *pt_model_name(const pt_model *model) {
  return model->name;
}

size_t pt_model_port_count(const pt_model *model, pt_side side) {
  return end_place(model, side) - first_place(model, side);
}

const pt_port *pt_model_port_at(const pt_model *model, pt_side side, size_t index) {
  if (index >= pt_model_port_count(model, side)) return NULL;
  return &model->ports[first_place(model, side) + index].contract->port;
}

pt_account *pt_model_account(const pt_model *model) {
  return model->room.account;
}
