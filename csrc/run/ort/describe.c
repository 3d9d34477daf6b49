#include "run/ort/describe.h"

#include "memory/heap.h"
#include "run/words.h"

/* ONNXType */
enum { TENSOR = 1, SEQUENCE = 2, MAP = 3, SPARSE_TENSOR = 5, OPTIONAL_VALUE = 6 };

static pt_status describe_type(const pt_ort *ort, void *type, pt_port port, pt_contract **out);

static pt_status keep(const pt_port *port, pt_contract **out) {
  return pt_contract_create(port, &(pt_contract_terms){.label = ""}, out);
}

static pt_status keep_as_opaque(const pt_port *named, const char *type_name, pt_contract **out) {
  const pt_port port = {.name = named->name,
                        .type_name = type_name,
                        .kind = PT_PORT_OPAQUE,
                        .rank = -1,
                        .is_optional = named->is_optional};
  return keep(&port, out);
}

static void add_element_name(pt_words *words, int element_type) {
  static const char *const others[] = {
      [PT_ORT_STRING] = "str", [18] = "float8_e4m3fnuz", [20] = "float8_e5m2fnuz", [21] = "uint4",
      [22] = "int4",           [23] = "float4_e2m1fn",   [24] = "float8_e8m0fnu",
  };
  const char *name = pt_dtype_short_name(pt_ort_dtype_of(element_type));
  if (!name && (size_t)element_type < sizeof others / sizeof *others) name = others[element_type];
  if (name) {
    pt_words_add(words, "%s", name);
  } else {
    pt_words_add(words, "element type %d", element_type);
  }
}

/* `port` has its shape, of any rank. */
static pt_status keep_tensor(pt_port port, int element_type, pt_contract **out) {
  const pt_dtype dtype = pt_ort_dtype_of(element_type);
  if (port.rank <= PT_MAX_RANK && (dtype || element_type == PT_ORT_STRING)) {
    port.kind = dtype ? PT_PORT_NUMBERS : PT_PORT_TEXT;
    port.dtype = dtype;
    return keep(&port, out);
  }
  pt_words type_name = {""};
  add_element_name(&type_name, element_type);
  pt_words_add(&type_name, "%s", pt_format_type(&port).text);
  return keep_as_opaque(&port, type_name.text, out);
}

static pt_status describe_tensor(const pt_ort *ort, void *type, pt_port port, pt_contract **out) {
  const pt_ort_api *api = &ort->api;
  void *info = NULL;
  int element_type = 0;
  size_t rank = 0;
  PT_TRY(pt_ort_check(ort, api->CastTypeInfoToTensorInfo(type, (void *)&info)));
  PT_TRY(pt_ort_check(ort, api->GetTensorElementType(info, &element_type)));
  PT_TRY(pt_ort_check(ort, api->GetDimensionsCount(info, &rank)));
  int64_t *shape = pt_heap_allocate_zeroed((rank + 1) * (sizeof(int64_t) + sizeof(char *)));
  if (!shape) return PT_ERROR_OUT_OF_MEMORY;
  const char **names = (const char **)(shape + rank);
  pt_status status = pt_ort_check(ort, api->GetDimensions(info, shape, rank));
  if (status == PT_OK)
    status = pt_ort_check(ort, api->GetSymbolicDimensions(info, (void *)names, rank));
  for (size_t axis = 0; axis < rank; axis++) {
    if (shape[axis] < 0) shape[axis] = -1;
    if (shape[axis] >= 0 || (names[axis] && !*names[axis])) names[axis] = NULL;
  }
  port.rank = api->TensorTypeAndShape_HasShape(info) ? (int32_t)rank : -1;
  port.shape = shape;
  port.dimension_names = names;
  if (status == PT_OK) status = keep_tensor(port, element_type, out);
  pt_heap_free(shape);
  return status;
}

/* The type that `get_part` gives of a sequence, a map or an optional. The runtime's parser has
 * bounded how deep these nest. */
/* NOLINTBEGIN(misc-no-recursion) */
static pt_status describe_part(const pt_ort *ort, void *(*get_part)(void *, void *), void *whole,
                               const pt_port *port, pt_contract **out) {
  void *part = NULL;
  PT_TRY(pt_ort_check(ort, get_part(whole, (void *)&part)));
  const pt_status status = describe_type(ort, part, *port, out);
  ort->api.ReleaseTypeInfo(part);
  return status;
}

/* `words` has how the container's name starts. */
static pt_status describe_container(const pt_ort *ort, void *(*get_part)(void *, void *),
                                    void *whole, const pt_port *port, pt_words *words,
                                    pt_contract **out) {
  pt_contract *part = NULL;
  PT_TRY(describe_part(ort, get_part, whole, port, &part));
  pt_words_add(words, "%s)", part->port.type_name);
  pt_contract_release(part);
  return keep_as_opaque(port, words->text, out);
}

static pt_status describe_type(const pt_ort *ort, void *type, pt_port port, pt_contract **out) {
  const pt_ort_api *api = &ort->api;
  int kind = 0;
  int key_type = 0;
  void *info = NULL;
  pt_words words = {""};
  PT_TRY(pt_ort_check(ort, api->GetOnnxTypeFromTypeInfo(type, &kind)));
  switch (kind) {
  case TENSOR:
    return describe_tensor(ort, type, port, out);
  case OPTIONAL_VALUE:
    port.is_optional = true;
    PT_TRY(pt_ort_check(ort, api->CastTypeInfoToOptionalTypeInfo(type, (void *)&info)));
    return describe_part(ort, api->GetOptionalContainedTypeInfo, info, &port, out);
  case SEQUENCE:
    PT_TRY(pt_ort_check(ort, api->CastTypeInfoToSequenceTypeInfo(type, (void *)&info)));
    pt_words_add(&words, "seq(");
    return describe_container(ort, api->GetSequenceElementType, info, &port, &words, out);
  case MAP:
    PT_TRY(pt_ort_check(ort, api->CastTypeInfoToMapTypeInfo(type, (void *)&info)));
    PT_TRY(pt_ort_check(ort, api->GetMapKeyType(info, &key_type)));
    pt_words_add(&words, "map(");
    add_element_name(&words, key_type);
    pt_words_add(&words, ", ");
    return describe_container(ort, api->GetMapValueType, info, &port, &words, out);
  default:
    return keep_as_opaque(&port, kind == SPARSE_TENSOR ? "a sparse tensor" : "opaque", out);
  }
}
/* NOLINTEND(misc-no-recursion) */

pt_status pt_ort_describe(const pt_ort *ort, void *session, const pt_ort_port_group *group,
                          size_t index, pt_contract **out_contract) {
  char *name = NULL;
  void *type = NULL;
  PT_TRY(pt_ort_check(ort, group->get_name(session, index, ort->allocator, (void *)&name)));
  pt_status status = pt_ort_check(ort, group->get_type(session, index, (void *)&type));
  if (status == PT_OK) {
    const pt_port named = {.name = name, .is_optional = group->is_optional};
    status = describe_type(ort, type, named, out_contract);
    ort->api.ReleaseTypeInfo(type);
  }
  ort->api.ReleaseStatus(ort->api.AllocatorFree(ort->allocator, name));
  return status;
}
