/* A run, from top to bottom. Every run of every service, from Python or C, is these steps:
 *
 *   begin    takes what the binding's ports point at
 *   decide   for each port: lend its memory, stage it, or refuse it with a reason
 *   stage    copies the inputs that cannot be lent
 *   invoke   calls the runtime
 *   deliver  copies the results that cannot be handed out, or were not written where they belong
 *   commit   points the ports at the results
 *
 * Nothing is copied until every port has been decided, and no port changes before the commit. A run
 * that was short of memory only because of others lets go, waits, and decides again. */
#include <string.h>

#include "memory/heap.h"
#include "run/call.h"
#include "run/lock.h"
#include "run/text.h"
#include "run/words.h"

static const pt_contract *contract_of(const pt_call *call, size_t place) {
  return call->model->ports[place].contract;
}

static const char *label_of(const pt_call *call, size_t place) {
  return contract_of(call, place)->terms.label;
}

static bool holds_text(const pt_call *call, size_t place) {
  return contract_of(call, place)->port.kind == PT_PORT_TEXT;
}

static bool has_memory_given(const pt_call *call, size_t place) {
  return call->requests[place].memory || call->requests[place].is_raw_bytes;
}

static bool is_on_host(const pt_tensor *tensor) {
  return pt_tensor_device(tensor).kind == PT_DEVICE_CPU;
}

/* Begin. */

static void read_slots(pt_call *call) {
  const pt_binding *binding = call->binding;
  pt_run_lock();
  for (size_t place = 0; binding->table.slots && place < call->model->port_count; place++) {
    const pt_content content = binding->table.slots[place]->now;
    pt_request *request = &call->requests[place];
    request->carried_to = binding->carried_to[place];
    request->is_hosts = content.kind == PT_CONTENT_HOSTS;
    if (place < call->model->input_count || content.kind == PT_CONTENT_GIVEN) {
      request->memory = content.tensor;
      pt_tensor_retain(request->memory);
    }
  }
  pt_run_unlock();
}

pt_status pt_call_begin(pt_model *model, pt_binding *binding, pt_stop *stop, pt_call **out_call) {
  *out_call = NULL;
  PT_TRY(binding ? pt_binding_occupy(binding, stop) : pt_gate_check(&model->gate));
  const size_t count = model->port_count;
  const size_t cleared_bytes = count * (sizeof(pt_call_port) + sizeof(pt_request));
  const size_t copies_bytes = count * PT_MOST_COPIES_OF_A_PORT * sizeof(pt_port_copy);
  pt_call *call = binding ? binding->call_memory : NULL;
  if (!call) call = pt_heap_allocate(sizeof *call + cleared_bytes + copies_bytes);
  if (!call) {
    if (binding) pt_binding_vacate(binding);
    return PT_ERROR_OUT_OF_MEMORY;
  }
  if (binding) binding->call_memory = call;
  call->model = model;
  call->binding = binding;
  call->stop = stop;
  call->origin = NULL;
  call->copies_forbidden = binding && binding->forbids_copies ? "copy=False" : NULL;
  call->has_ops = false;
  call->can_be_repeated = true;
  call->ports = memset(call + 1, 0, cleared_bytes);
  call->copies = (pt_port_copy *)((char *)call->ports + cleared_bytes);
  call->requests = (pt_request *)(call->ports + count);
  call->copy_count = 0;
  for (size_t place = 0; place < count; place++) call->requests[place].carried_to = PT_NOWHERE;
  if (binding) read_slots(call);
  *out_call = call;
  return PT_OK;
}

void pt_call_set_memory(pt_call *call, size_t place, pt_tensor *memory) {
  pt_tensor_release(call->requests[place].memory);
  call->requests[place].memory = memory;
}

pt_status pt_call_want_usable(pt_call *call, bool reads_text) {
  const pt_model *model = call->model;
  bool has_work = call->has_ops || model->input_count == model->port_count;
  for (size_t place = model->input_count; place < model->port_count; place++) {
    const pt_port_kind kind = contract_of(call, place)->port.kind;
    call->requests[place].is_returned =
        kind == PT_PORT_NUMBERS || (kind == PT_PORT_TEXT && reads_text);
    has_work = has_work || call->requests[place].is_returned;
  }
  return has_work ? PT_OK : pt_contract_require_numbers(contract_of(call, model->input_count));
}

/* Copies: each is first allowed, then made, then counted. */

static pt_status allow_copy(const pt_call *call, size_t place, const pt_obstacle *obstacle) {
  if (!obstacle || !call->copies_forbidden) return PT_OK;
  return PT_FAIL(PT_ERROR_COPY_REQUIRED, "%s needs a copy (%s), which %s forbids. %s",
                 label_of(call, place), obstacle->reason, call->copies_forbidden,
                 obstacle->way_out);
}

static void count_copy(pt_call *call, size_t place, int64_t size_bytes,
                       const pt_obstacle *obstacle) {
  pt_memory_count_copy((pt_device){PT_DEVICE_CPU, 0}, size_bytes, obstacle->reason);
  call->copies[call->copy_count++] =
      (pt_port_copy){&contract_of(call, place)->port, size_bytes, obstacle->reason};
}

/* A new reference on the stored values alone. */
static pt_status strip_labels(pt_tensor *tensor, pt_tensor **out_view) {
  if (pt_tensor_layout(tensor) || pt_tensor_quantization(tensor))
    return pt_tensor_relabel(tensor, NULL, NULL, out_view);
  pt_tensor_retain(tensor);
  *out_view = tensor;
  return PT_OK;
}

static pt_status copy_bits(const pt_call *call, pt_tensor *dst, pt_tensor *src) {
  const pt_stop *stop = call->stop;
  pt_tensor *to = NULL;
  pt_tensor *from = NULL;
  pt_status status = strip_labels(dst, &to);
  if (status == PT_OK) status = strip_labels(src, &from);
  if (status == PT_OK)
    status = stop->host ? stop->host->copy(stop->host_context, to, from)
                        : pt_tensor_copy(to, from, NULL);
  pt_tensor_release(to);
  pt_tensor_release(from);
  return status;
}

/* Dense, in new host memory under the model's limit. `*out_copy` may be set after a failure too. */
static pt_status make_copy(pt_call *call, size_t place, pt_tensor *source, const char *name,
                           const pt_obstacle *obstacle, pt_tensor **out_copy) {
  const int64_t size_bytes = pt_tensor_size_bytes(source);
  pt_buffer *block = NULL;
  if (size_bytes && pt_room_allocate(&call->model->room, name, size_bytes, &block) != PT_OK) {
    (void)pt_claim_check(&call->claim);
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY, "%s needs a copy (%s), and %s %s", label_of(call, place),
                   obstacle->reason, pt_error_message(), obstacle->way_out);
  }
  const pt_tensor_spec spec = {.struct_size = sizeof spec,
                               .dtype = pt_tensor_dtype(source),
                               .rank = pt_tensor_rank(source),
                               .shape = pt_tensor_shape(source)};
  const pt_status status = pt_tensor_create(&spec, block, 0, NULL, false, out_copy);
  pt_buffer_release(block);
  PT_TRY(status);
  PT_TRY(copy_bits(call, *out_copy, source));
  count_copy(call, place, size_bytes, obstacle);
  return PT_OK;
}

/* Decide. */

/* Empty for OpenCL memory, which has no address and is never lent. */
static pt_span span_of(const pt_tensor *tensor) {
  const uintptr_t first = (uintptr_t)pt_tensor_data(tensor);
  const int32_t rank = pt_tensor_rank(tensor);
  const int64_t *shape = pt_tensor_shape(tensor);
  const int64_t *strides = pt_tensor_strides_bytes(tensor);
  pt_span span = {first, first + (uintptr_t)pt_dtype_size_bytes(pt_tensor_dtype(tensor))};
  for (int32_t axis = 0; axis < rank; axis++) {
    if (shape[axis] == 0) return (pt_span){0, 0};
    *(strides[axis] < 0 ? &span.begin : &span.end) +=
        (uintptr_t)strides[axis] * (uintptr_t)(shape[axis] - 1);
  }
  return first ? span : (pt_span){0, 0};
}

static bool overlap(pt_span a, pt_span b) {
  return a.begin < b.end && b.begin < a.end;
}

/* Checks the memory against the port, and sees it in the port's order. */
static pt_status take_memory(const pt_call *call, size_t place, pt_tensor *memory) {
  const pt_contract *contract = contract_of(call, place);
  pt_call_port *port = &call->ports[place];
  const pt_port given = pt_port_of_tensor(memory);
  PT_TRY(pt_contract_check(contract, &given));
  port->shown = port->ordered = memory;
  const char *layout = contract->port.layout;
  if (layout && given.layout && strcmp(layout, given.layout) != 0) {
    pt_tensor_release(port->transposed);
    PT_TRY(pt_tensor_transpose_to(memory, layout, &port->transposed));
    port->ordered = port->transposed;
  }
  port->span = span_of(port->ordered);
  return PT_OK;
}

static pt_status choose_outputs(pt_call *call) {
  const pt_model *model = call->model;
  for (size_t place = model->input_count; place < model->port_count; place++) {
    const pt_request *request = &call->requests[place];
    if (!request->is_returned && request->carried_to == PT_NOWHERE) continue;
    call->ports[place].is_wanted = true;
    if (!holds_text(call, place)) PT_TRY(pt_contract_require_numbers(contract_of(call, place)));
    const size_t lacked = model->ports[place].lacked_input;
    if (lacked != PT_NOWHERE)
      return PT_FAIL(PT_ERROR_DTYPE,
                     "%s needs %s, which is %s and not a tensor that pytensor can make: leave that "
                     "output out of outputs=",
                     label_of(call, place), label_of(call, lacked),
                     contract_of(call, lacked)->port.type_name);
  }
  return model->service->choose ? model->service->choose(model->program, call) : PT_OK;
}

static pt_status decide_input(const pt_call *call, size_t place) {
  const pt_model_port *known = &call->model->ports[place];
  pt_call_port *port = &call->ports[place];
  pt_tensor *memory = call->requests[place].memory;
  if (!memory) {
    port->obstacle = NULL;
    if (known->contract->port.is_optional || known->is_unread || port->is_unread) return PT_OK;
    return pt_contract_refuse_empty(known->contract, true);
  }
  if (holds_text(call, place)) { /* the host has checked it, and made the copy */
    port->obstacle = NULL;
    port->inner = pt_obstacle_for(PT_REASON_TEXT);
    port->lent = memory;
    return PT_OK;
  }
  PT_TRY(take_memory(call, place, memory));
  const pt_obstacle *found = pt_find_obstacle(&call->model->traits, memory, port->ordered, true);
  if (found || port->span.begin == port->span.end) port->obstacle = found;
  if (!port->obstacle) port->lent = port->ordered;
  return PT_OK;
}

/* Whether the memory at `place` overlaps that of another input, or of an output that is lent. An
 * input that is staged counts, since a second attempt would read it again. */
static bool overlaps_another(const pt_call *call, size_t place) {
  for (size_t other = 0; other < call->model->port_count; other++) {
    const pt_call_port *port = &call->ports[other];
    if (other != place && overlap(port->span, call->ports[place].span) &&
        (other < call->model->input_count || port->lent))
      return true;
  }
  return false;
}

/* Lends the output the memory of its input, which nothing else may be using. */
static pt_status decide_in_place(const pt_call *call, size_t place) {
  const size_t input = call->requests[place].carried_to;
  pt_call_port *state = &call->ports[input];
  const char *label = label_of(call, input);
  if (call->requests[input].is_passed)
    return PT_FAIL(PT_ERROR_ARGUMENT, "%s is updated in place: bind it, and do not pass it", label);
  if (state->obstacle)
    return PT_FAIL(PT_ERROR_COPY_REQUIRED, "%s cannot be updated in place: %s. %s", label,
                   state->obstacle->reason, state->obstacle->way_out);
  if (!state->lent) return pt_contract_refuse_empty(contract_of(call, input), true);
  if (pt_tensor_is_read_only(state->lent))
    return PT_FAIL(PT_ERROR_READ_ONLY, "%s is updated in place, but is read-only", label);
  if (overlaps_another(call, input))
    return PT_FAIL(PT_ERROR_ARGUMENT,
                   "%s is updated in place, but its memory overlaps another input's: allocate each "
                   "one",
                   label);
  call->ports[place].shown = call->ports[place].lent = state->lent;
  call->ports[place].is_in_place = state->is_in_place = true;
  return PT_OK;
}

static bool has_shape(const pt_tensor *tensor, int32_t rank, const int64_t *shape) {
  return pt_tensor_rank(tensor) == rank &&
         (rank == 0 || memcmp(pt_tensor_shape(tensor), shape, (size_t)rank * sizeof *shape) == 0);
}

/* Readies an output's given memory for a result of this shape, or refuses it. */
static pt_status fit_memory(const pt_call *call, size_t place, int32_t rank, const int64_t *shape) {
  pt_call_port *port = &call->ports[place];
  if (port->ordered && has_shape(port->ordered, rank, shape)) return PT_OK;
  if (call->requests[place].is_raw_bytes) {
    const pt_stop *stop = call->stop;
    pt_tensor *memory = NULL;
    PT_TRY(stop->host->shape_bytes(stop->host_context, place, rank, shape, &memory));
    pt_tensor_release(port->shaped_bytes);
    port->shaped_bytes = memory;
    PT_TRY(pt_contract_require_writable(contract_of(call, place), memory));
    return take_memory(call, place, memory);
  }
  const pt_port given = pt_port_of_tensor(port->ordered);
  return PT_FAIL(PT_ERROR_SHAPE,
                 "%s has memory for %s, but the run gives %s. For a shape that varies, use "
                 "set_user_tensor or give it no memory.",
                 label_of(call, place), pt_format_type(&given).text,
                 pt_format_dense_type(given.dtype, rank, shape).text);
}

pt_status pt_call_expect(pt_call *call, size_t place, int32_t rank, const int64_t *shape) {
  pt_call_port *port = &call->ports[place];
  if (!port->is_wanted || !has_memory_given(call, place)) return PT_OK;
  port->is_foreseen = true;
  /* The port allowed a tensor of another size, since the model may declare the wrong one. */
  const pt_port *declared = &contract_of(call, place)->port;
  if (call->requests[place].memory && !has_shape(port->ordered, rank, shape) &&
      declared->rank == rank && memcmp(declared->shape, shape, (size_t)rank * sizeof *shape) == 0) {
    port->obstacle = pt_obstacle_for(PT_REASON_SHAPE_UNKNOWN);
    return PT_OK;
  }
  return fit_memory(call, place, rank, shape);
}

/* Lends the memory that an output was given, wherever the runtime can write it. */
static pt_status decide_output(pt_call *call, size_t place) {
  pt_model_port *known = &call->model->ports[place];
  const pt_port *declared = &known->contract->port;
  pt_call_port *port = &call->ports[place];
  if (holds_text(call, place)) port->inner = pt_obstacle_for(PT_REASON_TEXT);
  if (!has_memory_given(call, place)) {
    port->obstacle = NULL;
    return PT_OK;
  }
  if (!port->is_foreseen && pt_port_has_fixed_shape(declared) &&
      !atomic_load(&known->is_misdeclared))
    PT_TRY(pt_call_expect(call, place, declared->rank, declared->shape));

  const pt_obstacle *found = pt_obstacle_for(PT_REASON_SHAPE_UNKNOWN);
  if (port->ordered)
    found = pt_find_obstacle(&call->model->traits, port->shown, port->ordered, known->is_read_back);
  if (found) port->obstacle = found;
  if (!port->obstacle && overlaps_another(call, place))
    port->obstacle = pt_obstacle_for(PT_REASON_OVERLAPS);
  if (!port->obstacle) port->lent = port->ordered;
  return PT_OK;
}

/* A runtime that has a device moves what is not where it uses it. */
static void note_transfer(const pt_call *call, size_t place) {
  const pt_model_port *known = &call->model->ports[place];
  pt_call_port *port = &call->ports[place];
  const bool is_used = port->is_wanted ? known->same_input == PT_NOWHERE : port->ordered != NULL;
  if (is_used && !port->inner && known->is_on_device == (!port->lent || is_on_host(port->lent)))
    port->inner = pt_obstacle_for(PT_REASON_TRANSFERRED);
}

static pt_status decide(pt_call *call) {
  const pt_model *model = call->model;
  PT_TRY(choose_outputs(call));
  for (size_t place = 0; place < model->input_count; place++) PT_TRY(decide_input(call, place));
  for (size_t place = model->input_count; place < model->port_count; place++) {
    const pt_request *request = &call->requests[place];
    if (request->carried_to != PT_NOWHERE && call->binding->is_in_place) {
      PT_TRY(decide_in_place(call, place));
    } else if (call->ports[place].is_wanted && request->memory) {
      PT_TRY(pt_contract_require_writable(contract_of(call, place), request->memory));
      PT_TRY(take_memory(call, place, request->memory));
    }
  }
  PT_TRY(model->service->foresee(model->program, call));

  for (size_t place = 0; place < model->port_count; place++) {
    const pt_call_port *port = &call->ports[place];
    if (port->is_wanted) PT_TRY(decide_output(call, place));
    if (model->traits.device.kind != PT_DEVICE_CPU) note_transfer(call, place);
    PT_TRY(allow_copy(call, place, port->obstacle));
    PT_TRY(allow_copy(call, place, port->kept));
    PT_TRY(allow_copy(call, place, port->inner));
  }
  return PT_OK;
}

/* Stage, and invoke. */

static pt_status stage(pt_call *call) {
  const pt_model *model = call->model;
  for (size_t place = 0; place < model->input_count; place++) {
    pt_call_port *port = &call->ports[place];
    if (!port->obstacle) continue;
    PT_TRY(make_copy(call, place, port->ordered, model->ports[place].staged_name, port->obstacle,
                     &port->staged));
    port->lent = port->staged;
  }
  const pt_stop *stop = call->stop;
  if (model->traits.device.kind == PT_DEVICE_CPU || !stop->host) return PT_OK;
  for (size_t place = 0; place < model->port_count; place++) {
    pt_tensor *lent = call->ports[place].lent;
    if (lent && !is_on_host(lent)) PT_TRY(stop->host->wait_for_device(stop->host_context, lent));
  }
  return PT_OK;
}

/* Names are only labels, so they refuse nothing. But if the runtime fails, they often say why. */
static void blame_named_dimension(const pt_call *call) {
  for (size_t place = 0; place < call->model->input_count * PT_MAX_RANK; place++) {
    const size_t input = place / PT_MAX_RANK;
    const char *name = contract_of(call, input)->dimension_names[place % PT_MAX_RANK];
    if (!name || !call->ports[input].ordered) continue;
    const int64_t size = pt_tensor_shape(call->ports[input].ordered)[place % PT_MAX_RANK];
    for (size_t earlier = 0; earlier < place; earlier++) {
      const size_t other = earlier / PT_MAX_RANK;
      const char *theirs = contract_of(call, other)->dimension_names[earlier % PT_MAX_RANK];
      if (!theirs || !call->ports[other].ordered || strcmp(name, theirs) != 0) continue;
      const int64_t first = pt_tensor_shape(call->ports[other].ordered)[earlier % PT_MAX_RANK];
      if (first == size) break;
      pt_set_error("the dimension %s is %lld in %s, but %lld in %s. %s", pt_quoted(name).text,
                   (long long)first, label_of(call, other), (long long)size, label_of(call, input),
                   pt_error_message());
      return;
    }
  }
}

/* The ledger counts the pages that state in place has written, even in a run that fails. */
static void note_writes_in_place(const pt_call *call) {
  if (!call->binding || !call->binding->is_in_place) return;
  for (size_t place = 0; place < call->model->input_count; place++) {
    const pt_tensor *state = call->ports[place].lent;
    if (call->ports[place].is_in_place)
      pt_paged_note_writes(pt_tensor_buffer(state), pt_tensor_offset_bytes(state),
                           pt_tensor_size_bytes(state));
  }
}

/* A run that was stopped has failed, whatever its runtime says. */
static pt_status invoke(pt_call *call) {
  const pt_status status = call->model->service->invoke(call->model->program, call);
  note_writes_in_place(call);
  if (status == PT_OK && call->model->traits.may_be_stateful) call->can_be_repeated = false;
  PT_TRY(pt_stop_check(call->stop));
  PT_TRY(pt_claim_check(&call->claim));
  if (status == PT_ERROR_SERVICE) blame_named_dimension(call);
  return status;
}

/* Deliver. */

static void count_inner_copy(pt_call *call, size_t place) {
  const pt_call_port *port = &call->ports[place];
  const pt_tensor *moved = port->result ? port->result : port->lent;
  int64_t size_bytes = port->inner_bytes;
  if (moved)
    size_bytes =
        holds_text(call, place) ? pt_strings_of(moved).total_bytes : pt_tensor_size_bytes(moved);
  count_copy(call, place, size_bytes, port->inner);
}

static bool is_in_a_lent_input(const pt_call *call, const pt_tensor *result) {
  const pt_span span = span_of(result);
  for (size_t place = 0; place < call->model->input_count; place++) {
    if (overlap(span, call->ports[place].span) && !call->ports[place].staged) return true;
  }
  return false;
}

/* Works out what a result needs, and refuses it if that is not allowed. */
static pt_status examine_result(pt_call *call, size_t place) {
  pt_call_port *port = &call->ports[place];
  if (!port->kept && is_in_a_lent_input(call, port->result))
    port->kept = pt_obstacle_for(PT_REASON_IS_AN_INPUT);
  if (!has_memory_given(call, place)) return allow_copy(call, place, port->kept);
  if (!port->obstacle) { /* memory of the declared shape was lent, and was not what it needed */
    atomic_store(&call->model->ports[place].is_misdeclared, true);
    port->obstacle = pt_obstacle_for(PT_REASON_SHAPE_UNKNOWN);
  }
  PT_TRY(fit_memory(call, place, pt_tensor_rank(port->result), pt_tensor_shape(port->result)));
  return allow_copy(call, place, port->obstacle);
}

/* Whether another output is about to be copied over the memory that this result is in. */
static bool is_in_the_way(const pt_call *call, size_t place) {
  const pt_span span = span_of(call->ports[place].result);
  for (size_t other = call->model->input_count; other < call->model->port_count; other++) {
    const pt_call_port *port = &call->ports[other];
    if (other != place && port->result && overlap(span, port->span)) return true;
  }
  return false;
}

/* Gives a result that could change later memory of its own. */
static pt_status detach_result(pt_call *call, size_t place) {
  pt_call_port *port = &call->ports[place];
  const pt_obstacle *obstacle = port->kept;
  if (obstacle && has_memory_given(call, place))
    obstacle = is_in_the_way(call, place) ? pt_obstacle_for(PT_REASON_OVERLAPS) : NULL;
  if (!obstacle) return PT_OK;
  port->staged = port->result;
  port->result = NULL;
  return make_copy(call, place, port->staged, call->model->name, obstacle, &port->result);
}

/* Makes `result` what the caller gets. A carried one is read-only, since checkpoints share it. */
static pt_status hand_over(pt_call *call, size_t place) {
  pt_call_port *port = &call->ports[place];
  const size_t carried_to = call->requests[place].carried_to;
  if (port->result && has_memory_given(call, place)) {
    call->can_be_repeated = false; /* that memory may be an input's */
    PT_TRY(copy_bits(call, port->ordered, port->result));
    count_copy(call, place, pt_tensor_size_bytes(port->result), port->obstacle);
  } else if (port->result) {
    pt_account_charge(call->model->room.account, pt_tensor_buffer(port->result));
  } else if (!port->lent) {
    return PT_OK; /* an optional with no value */
  }
  if (port->shown) {
    pt_tensor_release(port->result);
    port->result = port->shown;
    pt_tensor_retain(port->result);
  }
  if (holds_text(call, place)) return PT_OK;
  PT_TRY(pt_contract_label(contract_of(call, place), carried_to != PT_NOWHERE, &port->result));
  if (carried_to == PT_NOWHERE || port->is_in_place) return PT_OK;

  const pt_port made = pt_port_of_tensor(port->result);
  PT_TRY(pt_contract_check(contract_of(call, carried_to), &made));
  port->next_state = port->result;
  pt_tensor_retain(port->next_state);
  return pt_contract_label(contract_of(call, carried_to), true, &port->next_state);
}

static pt_status deliver(pt_call *call) {
  const size_t first = call->model->input_count;
  const size_t end = call->model->port_count;
  for (size_t place = 0; place < end; place++) {
    if (call->ports[place].inner) count_inner_copy(call, place);
  }
  for (size_t place = first; place < end; place++) {
    if (call->ports[place].result) PT_TRY(examine_result(call, place));
  }
  for (size_t place = first; place < end; place++) {
    if (call->ports[place].result) PT_TRY(detach_result(call, place));
  }
  for (size_t place = first; place < end; place++) {
    if (call->ports[place].is_wanted) PT_TRY(hand_over(call, place));
  }
  return PT_OK;
}

/* Attempts. */

static void release_held(pt_tensor **tensor) {
  if (*tensor) pt_tensor_release(*tensor);
  *tensor = NULL;
}

static void release_attempt(pt_call *call) {
  for (size_t place = 0; place < call->model->port_count; place++) {
    pt_call_port *port = &call->ports[place];
    release_held(&port->result);
    release_held(&port->next_state);
    release_held(&port->staged);
    release_held(&port->transposed);
    release_held(&port->shaped_bytes);
  }
}

static pt_status attempt(pt_call *call) {
  PT_TRY(decide(call));
  PT_TRY(pt_claim_wait(&call->claim));
  PT_TRY(stage(call));
  PT_TRY(invoke(call));
  return deliver(call);
}

pt_status pt_call_run(pt_call *call) {
  pt_claim_begin(&call->claim, &call->model->room, call->stop, call->origin);
  pt_status status = attempt(call);
  while (status != PT_OK) {
    const bool may_retry = status == PT_ERROR_OUT_OF_MEMORY && call->can_be_repeated;
    release_attempt(call);
    if (!may_retry || !pt_claim_retry(&call->claim)) break;
    memset(call->ports, 0, call->model->port_count * sizeof *call->ports);
    call->copy_count = 0;
    status = attempt(call);
  }
  /* The runs that wait for this one must find its working memory free. */
  for (size_t place = 0; place < call->model->port_count; place++)
    release_held(&call->ports[place].staged);
  pt_claim_end(&call->claim);
  return status;
}

/* Commit. */

/* Leaves in `*tensor` what the slot has let go of. */
static void advance(pt_slot *slot, pt_tensor **tensor) {
  const pt_content content = {*tensor ? PT_CONTENT_RESULT : PT_CONTENT_NONE, *tensor};
  *tensor = pt_slot_advance_locked(slot, content);
}

void pt_call_commit(pt_call *call) {
  pt_binding *binding = call->binding;
  if (!binding) return;
  pt_run_lock();
  pt_slot **slots = binding->table.slots;
  for (size_t place = call->model->input_count; slots && place < call->model->port_count; place++) {
    pt_call_port *port = &call->ports[place];
    const pt_request *request = &call->requests[place];
    const pt_content_kind kind = slots[place]->now.kind; /* it may have been assigned meanwhile */
    if (port->is_wanted && !has_memory_given(call, place) && !request->is_hosts &&
        (kind == PT_CONTENT_NONE || kind == PT_CONTENT_RESULT))
      advance(slots[place], &port->result);
    if (request->carried_to != PT_NOWHERE && !port->is_in_place)
      advance(slots[request->carried_to], &port->next_state);
  }
  binding->copy_count = call->copy_count;
  memcpy(binding->copies, call->copies, call->copy_count * sizeof *call->copies);
  pt_run_unlock();
}

void pt_call_end(pt_call *call) {
  if (!call) return;
  release_attempt(call);
  for (size_t place = 0; place < call->model->port_count; place++)
    release_held(&call->requests[place].memory);
  if (call->binding) {
    pt_binding_vacate(call->binding);
  } else {
    pt_heap_free(call);
  }
}

/* All of it, for a caller in C. */

static pt_status want_outputs(pt_call *call, const pt_run_options *options) {
  if (!options->outputs) return pt_call_want_usable(call, false);
  for (size_t i = 0; i < options->output_count; i++) {
    size_t place;
    PT_TRY(pt_model_find_place(call->model, PT_SIDE_OUTPUT, options->outputs[i], &place));
    PT_TRY(pt_contract_require_numbers(contract_of(call, place)));
    call->requests[place].is_returned = true;
  }
  return PT_OK;
}

static pt_status run_and_commit(pt_call *call, const pt_run_options *options) {
  PT_TRY(want_outputs(call, options));
  pt_turn turn;
  PT_TRY(pt_gate_enter(&call->model->gate, call->model->traits.takes_turns, call->stop, &turn));
  const pt_status status = pt_call_run(call);
  if (status == PT_OK) pt_call_commit(call);
  pt_gate_leave(&turn);
  return status;
}

pt_status pt_binding_run(pt_binding *binding, const pt_run_options *options) {
  PT_REQUIRE(binding);
  pt_run_options given;
  PT_TRY(pt_read_sized(options, "pt_run_options", sizeof given, &given));
  if (given.timeout_ns < 0)
    return PT_FAIL(PT_ERROR_ARGUMENT, "'timeout_ns' must be 0 or more, got %lld",
                   (long long)given.timeout_ns);
  pt_stop stop;
  pt_stop_init(&stop, binding->model->name, given.timeout_ns ? given.timeout_ns : PT_NO_TIMEOUT,
               given.cancel);
  pt_call *call;
  PT_TRY(pt_call_begin(binding->model, binding, &stop, &call));
  const pt_status status = run_and_commit(call, &given);
  pt_call_end(call);
  return status;
}
