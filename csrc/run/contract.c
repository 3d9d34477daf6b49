#include "run/contract.h"

#include <string.h>

#include "memory/heap.h"
#include "memory/packed_text.h"
#include "run/words.h"

pt_status pt_contract_create(const pt_port *port, const pt_contract_terms *terms,
                             pt_contract **out_contract) {
  const pt_words type = pt_format_type(port);
  const size_t scale_count = port->quantization ? (size_t)port->quantization->count : 0;
  size_t text_bytes = pt_text_size(port->name) + pt_text_size(type.text) +
                      pt_text_size(port->layout) + pt_text_size(terms->label) +
                      pt_text_size(terms->hint);
  for (int32_t axis = 0; port->dimension_names && axis < port->rank; axis++)
    text_bytes += pt_text_size(port->dimension_names[axis]);
  pt_contract *made = *out_contract = pt_heap_allocate_zeroed(
      sizeof *made + (scale_count * (sizeof(double) + sizeof(int64_t))) + text_bytes);
  if (!made) return PT_ERROR_OUT_OF_MEMORY;
  atomic_init(&made->references, 1);
  made->port = *port;
  made->terms = *terms;

  double *scales = (double *)(made + 1);
  int64_t *zero_points = (int64_t *)(scales + scale_count);
  if (port->quantization) {
    memcpy(scales, port->quantization->scales, scale_count * sizeof *scales);
    memcpy(zero_points, port->quantization->zero_points, scale_count * sizeof *zero_points);
    made->quantization =
        (pt_quantization){port->quantization->axis, port->quantization->count, scales, zero_points};
    made->port.quantization = &made->quantization;
  }
  char *cursor = (char *)(zero_points + scale_count);
  made->port.name = pt_text_pack(port->name, &cursor);
  made->port.type_name = pt_text_pack(type.text, &cursor);
  made->port.layout = pt_text_pack(port->layout, &cursor);
  made->terms.label = pt_text_pack(terms->label, &cursor);
  made->terms.hint = pt_text_pack(terms->hint, &cursor);
  made->port.shape = made->declared;
  made->port.dimension_names = made->dimension_names;
  for (int32_t axis = 0; axis < PT_MAX_RANK; axis++) made->enforced[axis] = -1;
  for (int32_t axis = 0; axis < port->rank; axis++) {
    made->declared[axis] = port->shape[axis];
    if (!((terms->doubted_axes >> axis) & 1)) made->enforced[axis] = port->shape[axis];
    if (port->dimension_names)
      made->dimension_names[axis] = pt_text_pack(port->dimension_names[axis], &cursor);
  }
  return PT_OK;
}

void pt_contract_retain(pt_contract *contract) {
  atomic_fetch_add_explicit(&contract->references, 1, memory_order_relaxed);
}

void pt_contract_release(pt_contract *contract) {
  if (contract && atomic_fetch_sub_explicit(&contract->references, 1, memory_order_acq_rel) == 1)
    pt_heap_free(contract);
}

pt_port pt_port_of_tensor(const pt_tensor *tensor) {
  return (pt_port){.dtype = pt_tensor_dtype(tensor),
                   .rank = pt_tensor_rank(tensor),
                   .shape = pt_tensor_shape(tensor),
                   .layout = pt_tensor_layout(tensor),
                   .quantization = pt_tensor_quantization(tensor)};
}

bool pt_port_has_fixed_shape(const pt_port *port) {
  for (int32_t axis = 0; axis < port->rank; axis++) {
    if (port->shape[axis] < 0) return false;
  }
  return port->rank >= 0;
}

/* Where the axis that `from` has at `axis` is in `to`; -2 if it is not there. */
static int32_t moved_axis(int32_t axis, const char *from, const char *to) {
  if (axis < 0 || !from || !to) return axis;
  const char *found = strchr(to, from[axis]);
  return found ? (int32_t)(found - to) : -2;
}

static int32_t scaled_axis(const pt_contract *contract, int32_t rank) {
  const int from_end = contract->terms.scaled_axis_from_end;
  if (!from_end) return contract->quantization.axis;
  return from_end <= rank ? rank - from_end : PT_MAX_RANK;
}

static bool has_same_quantization(const pt_contract *contract, const pt_port *given) {
  const pt_port *wanted = &contract->port;
  const pt_quantization *ours = wanted->quantization;
  const pt_quantization *theirs = given->quantization;
  if (ours->count != theirs->count) return false;
  if (scaled_axis(contract, given->rank) != moved_axis(theirs->axis, given->layout, wanted->layout))
    return false;
  for (int64_t i = 0; i < ours->count; i++) {
    if ((float)ours->scales[i] != (float)theirs->scales[i]) return false;
    if (ours->zero_points[i] != theirs->zero_points[i]) return false;
  }
  return true;
}

static pt_words format_quantization(const pt_quantization *quantization) {
  pt_words words = {""};
  if (quantization->axis >= 0)
    pt_words_add(&words, "%lld scales along axis %d, starting with ",
                 (long long)quantization->count, (int)quantization->axis);
  if (quantization->count > 0)
    pt_words_add(&words, "a scale of %.9g and a zero point of %lld", quantization->scales[0],
                 (long long)quantization->zero_points[0]);
  return words;
}

pt_status pt_contract_require_numbers(const pt_contract *contract) {
  const char *label = contract->terms.label;
  if (contract->port.kind == PT_PORT_NUMBERS) return PT_OK;
  if (contract->port.kind == PT_PORT_TEXT)
    return PT_FAIL(PT_ERROR_DTYPE, "%s holds text, which has no memory to share", label);
  return PT_FAIL(PT_ERROR_DTYPE, "%s is %s, and pytensor can pass only tensors of numbers or text",
                 label, contract->port.type_name);
}

pt_status pt_contract_check_values(const pt_contract *contract, const pt_port *given) {
  const pt_port *wanted = &contract->port;
  PT_TRY(pt_contract_require_numbers(contract));
  if (given->dtype != wanted->dtype)
    return PT_FAIL(PT_ERROR_DTYPE,
                   "%s expects %s, got %s: the dtype is %s, not %s. Binding never converts: "
                   "allocate it and use copy_from.",
                   contract->terms.label, wanted->type_name, pt_format_type(given).text,
                   given->kind == PT_PORT_NUMBERS ? pt_dtype_name(given->dtype) : "object",
                   pt_dtype_name(wanted->dtype));
  if (!wanted->quantization || !given->quantization || has_same_quantization(contract, given))
    return PT_OK;
  return PT_FAIL(PT_ERROR_DTYPE,
                 "%s expects a quantization with %s, got %s. Allocate it, and requantize with "
                 "copy_from.",
                 contract->terms.label, format_quantization(wanted->quantization).text,
                 format_quantization(given->quantization).text);
}

/* A layout fixes the rank of a port that declares none. */
static int32_t enforced_rank(const pt_contract *contract) {
  const pt_port *port = &contract->port;
  return port->rank < 0 && port->layout ? (int32_t)strlen(port->layout) : port->rank;
}

/* The first axis at which a shape, of the port's rank and in its order, does not fit; or -1. */
static int32_t find_misfit(const pt_contract *contract, int32_t rank, const int64_t *shape) {
  for (int32_t axis = 0; axis < rank; axis++) {
    const int64_t fixed = contract->enforced[axis];
    if (fixed >= 0 && shape[axis] >= 0 && shape[axis] != fixed) return axis;
  }
  return -1;
}

/* For the two usual slips: no batch axis, and channels at the wrong end. */
static const char *advice_for(const pt_contract *contract, const pt_port *given) {
  const int64_t *shape = given->shape;
  const int32_t rank = contract->port.rank;
  if (given->rank == rank - 1) {
    int64_t batched[PT_MAX_RANK] = {1};
    for (int32_t axis = 1; axis < rank; axis++) batched[axis] = shape[axis - 1];
    if (find_misfit(contract, rank, batched) < 0)
      return " If it is one item, give it a batch axis with x[None].";
  }
  if (given->rank != 4 || rank != 4) return "";
  const char *layout = contract->port.layout ? contract->port.layout : "";
  if (strcmp(layout, "NHWC") != 0 &&
      find_misfit(contract, 4, (int64_t[]){shape[0], shape[3], shape[1], shape[2]}) < 0)
    return " If it is NHWC, use copy_from(..., src_layout=\"NHWC\").";
  if (strcmp(layout, "NCHW") != 0 &&
      find_misfit(contract, 4, (int64_t[]){shape[0], shape[2], shape[3], shape[1]}) < 0)
    return " If it is NCHW, use copy_from(..., src_layout=\"NCHW\").";
  return "";
}

static pt_status refuse_shape(const pt_contract *contract, const pt_port *given,
                              const char *problem, const char *hint) {
  pt_port enforced = contract->port;
  enforced.shape = contract->enforced;
  pt_words expected = pt_format_type(&enforced);
  pt_words got = pt_format_type(given);
  const bool by_letter = enforced.layout && given->layout;
  if (by_letter) {
    pt_words_add(&expected, " %s", enforced.layout);
    pt_words_add(&got, " %s", given->layout);
  }
  return PT_FAIL(PT_ERROR_SHAPE, "%s expects %s, got %s: %s.%s%s%s", contract->terms.label,
                 expected.text, got.text, problem, by_letter ? "" : advice_for(contract, given),
                 hint ? " " : "", hint ? hint : "");
}

static pt_status refuse_rank(const pt_contract *contract, const pt_port *given) {
  pt_words problem = {""};
  pt_words_add(&problem, "the rank is %d, not %d", (int)given->rank, (int)enforced_rank(contract));
  return refuse_shape(contract, given, problem.text, NULL);
}

static pt_status refuse_size(const pt_contract *contract, const pt_port *given, int32_t axis,
                             int64_t size) {
  pt_words problem = {""};
  if (contract->port.layout && given->layout) {
    pt_words_add(&problem, "axis %c", contract->port.layout[axis]);
  } else {
    pt_words_add(&problem, "axis %d", (int)axis);
  }
  pt_words_add(&problem, " is %lld, not %lld", (long long)size,
               (long long)contract->enforced[axis]);
  return refuse_shape(contract, given, problem.text, contract->terms.hint);
}

pt_status pt_contract_check_shape(const pt_contract *contract, const pt_port *given) {
  const int32_t rank = enforced_rank(contract);
  if (rank < 0 || given->rank < 0) return PT_OK;
  if (given->rank != rank) return refuse_rank(contract, given);
  int64_t ordered[PT_MAX_RANK];
  for (int32_t axis = 0; axis < rank; axis++) {
    const int32_t theirs = moved_axis(axis, contract->port.layout, given->layout);
    if (theirs < 0) return refuse_shape(contract, given, "the axes have other letters", NULL);
    ordered[axis] = given->shape[theirs];
  }
  const int32_t misfit = find_misfit(contract, rank, ordered);
  return misfit < 0 ? PT_OK : refuse_size(contract, given, misfit, ordered[misfit]);
}

pt_status pt_contract_check(const pt_contract *contract, const pt_port *given) {
  PT_TRY(pt_contract_check_values(contract, given));
  return pt_contract_check_shape(contract, given);
}

pt_status pt_contract_require_writable(const pt_contract *contract, const pt_tensor *memory) {
  if (!pt_tensor_is_read_only(memory)) return PT_OK;
  return PT_FAIL(PT_ERROR_READ_ONLY, "%s is written by every run, but its memory is read-only",
                 contract->terms.label);
}

pt_status pt_contract_refuse_empty(const pt_contract *contract, bool is_input) {
  const char *label = contract->terms.label;
  if (contract->port.kind == PT_PORT_OPAQUE) return pt_contract_require_numbers(contract);
  if (!is_input)
    return PT_FAIL(PT_ERROR_STATE, "%s has no result yet: run the binding first", label);
  return PT_FAIL(PT_ERROR_STATE, "%s has no memory: bind %s to it", label,
                 contract->port.type_name);
}

/* The port's quantization for memory in this layout; NULL if it has none. */
static pt_status quantization_in(const pt_contract *contract, int32_t rank, const char *layout,
                                 pt_quantization *storage, const pt_quantization **out) {
  *out = NULL;
  if (!contract->port.quantization) return PT_OK;
  *storage = contract->quantization;
  storage->axis = moved_axis(scaled_axis(contract, rank), contract->port.layout, layout);
  if (storage->axis < -1)
    return PT_FAIL(PT_ERROR_SHAPE, "%s has a scale for each entry of an axis that '%s' lacks",
                   contract->terms.label, layout);
  *out = storage;
  return PT_OK;
}

static pt_status replace_by(pt_status status, pt_tensor *const *view, pt_tensor **tensor) {
  if (status != PT_OK) return status;
  pt_tensor_release(*tensor);
  *tensor = *view;
  return PT_OK;
}

pt_status pt_contract_label(const pt_contract *contract, bool read_only, pt_tensor **tensor) {
  const pt_port *port = &contract->port;
  pt_tensor *view = NULL;
  if (port->layout || port->quantization) {
    const pt_port own = pt_port_of_tensor(*tensor);
    const bool takes_layout = port->layout && !own.layout && enforced_rank(contract) == own.rank;
    const pt_quantization *quantization = own.quantization;
    pt_quantization moved;
    if (!quantization)
      PT_TRY(quantization_in(contract, own.rank, own.layout, &moved, &quantization));
    const char *layout = takes_layout ? port->layout : own.layout;
    if (takes_layout || quantization != own.quantization)
      PT_TRY(replace_by(pt_tensor_relabel(*tensor, layout, quantization, &view), &view, tensor));
  }
  if (!(read_only || contract->terms.is_constant) || pt_tensor_is_read_only(*tensor)) return PT_OK;
  return replace_by(pt_tensor_as_read_only(*tensor, &view), &view, tensor);
}

pt_status pt_contract_allocate(const pt_contract *contract, int32_t rank, const int64_t *shape,
                               const char *layout, pt_allocator *allocator, const char *origin,
                               pt_tensor **out_tensor) {
  const pt_port *port = &contract->port;
  PT_TRY(pt_contract_require_numbers(contract));
  int64_t declared[PT_MAX_RANK];
  if (rank == -1) {
    if (!pt_port_has_fixed_shape(port))
      return PT_FAIL(PT_ERROR_SHAPE, "%s is %s, which has open dimensions: give a shape",
                     contract->terms.label, port->type_name);
    rank = port->rank;
    const bool has_letters = layout && strlen(layout) == (size_t)rank;
    for (int32_t axis = 0; axis < rank; axis++) {
      const int32_t ours = moved_axis(axis, has_letters ? layout : NULL, port->layout);
      declared[axis] = port->shape[ours < 0 ? axis : ours];
    }
    shape = declared;
  }
  int64_t size_bytes;
  PT_TRY(pt_shape_calc_size(port->dtype, rank, shape, &size_bytes));
  const pt_port asked = {.dtype = port->dtype,
                         .rank = rank,
                         .shape = shape,
                         .layout = layout && strlen(layout) == (size_t)rank ? layout : NULL};
  PT_TRY(pt_contract_check_shape(contract, &asked));

  pt_tensor_spec spec = {sizeof spec, port->dtype, rank, shape, layout ? layout : port->layout,
                         NULL};
  pt_quantization moved;
  PT_TRY(quantization_in(contract, rank, layout, &moved, &spec.quantization));
  const pt_tensor_options options = {.struct_size = sizeof options,
                                     .allocator = allocator,
                                     .name = port->name,
                                     .origin = origin,
                                     .zeroed = true};
  return pt_tensor_allocate(&spec, &options, out_tensor);
}
