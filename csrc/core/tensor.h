/* The inside of a tensor, and the one way to make one: fill a draft, then publish it. */
#ifndef PYTENSOR_CORE_TENSOR_H
#define PYTENSOR_CORE_TENSOR_H

#include <stdatomic.h>

#include "core/quantization.h"
#include "pytensor/tensor.h"

/* One heap block, sized by the rank. Every element is inside the buffer, and the shape has passed
 * pt_shape_calc_size. A stride that is never followed (on an axis of size 1, or with no elements)
 * may have any value. */
struct pt_tensor {
  atomic_size_t references;
  pt_buffer *buffer;
  pt_quantization_block *quantization;
  int64_t offset_bytes;
  int32_t device_index;
  uint8_t device_kind;
  uint8_t dtype;
  uint8_t rank;
  bool read_only : 1;
  bool has_padding : 1;
  /* The shape, the strides, the padding if it has any, and then the layout's string. */
  int64_t tail[];
};

static inline const int64_t *pt_shape_of(const pt_tensor *tensor) {
  return tensor->tail;
}

static inline const int64_t *pt_strides_of(const pt_tensor *tensor) {
  return tensor->tail + tensor->rank;
}

/* Elements before and after, for each axis in turn; or NULL. */
static inline const int64_t *pt_padding_of(const pt_tensor *tensor) {
  return tensor->has_padding ? pt_strides_of(tensor) + tensor->rank : NULL;
}

/* "" if there is none. */
static inline const char *pt_layout_of(const pt_tensor *tensor) {
  return (const char *)(tensor->tail + (size_t)tensor->rank * (tensor->has_padding ? 4 : 2));
}

/* A tensor in the making. It borrows all that it points to. */
typedef struct pt_draft {
  pt_buffer *buffer;
  int64_t offset_bytes;
  pt_device device;
  pt_dtype dtype;
  int32_t rank;
  bool read_only;
  bool has_layout;
  const int64_t *padding;
  const pt_quantization *quantization;
  pt_quantization_block *quantization_block; /* that `quantization` is in, if it is in one */
  pt_quantization_slice quantization_slice;
  char layout[PT_MAX_RANK];
  int64_t shape[PT_MAX_RANK];
  int64_t strides_bytes[PT_MAX_RANK];
} pt_draft;

/* A writable draft on the CPU, with no buffer, after every check of `spec` and the strides. NULL
 * strides are row-major. */
pt_status pt_draft_from_spec(const pt_tensor_spec *spec, const int64_t *strides_bytes,
                             pt_draft *out_draft);

/* A view of `parent` that has no axes yet. Give it each of the parent's in some form, or drop it.
 */
void pt_draft_start_view(const pt_tensor *parent, pt_draft *out_draft);

/* Appends `count` entries of the parent's `axis`, `step` apart from `first`. */
void pt_draft_take_axis(pt_draft *draft, const pt_tensor *parent, int32_t axis, int64_t first,
                        int64_t step, int64_t count);

/* Keeps entry `at` of the parent's `axis`, and not the axis. */
void pt_draft_drop_axis(pt_draft *draft, const pt_tensor *parent, int32_t axis, int64_t at);

/* Appends an axis that repeats one entry. With no `letter` (0), the view has no layout. */
void pt_draft_add_axis(pt_draft *draft, char letter, int64_t count);

/* A view of all of `parent`, with its padding. */
void pt_draft_from_tensor(const pt_tensor *parent, pt_draft *out_draft);

/* Checks a layout and a quantization, each NULL for none, and puts them in place of the draft's. */
pt_status pt_draft_label(pt_draft *draft, const char *layout, const pt_quantization *quantization);

/* Checks nothing, and fails only for lack of memory. */
pt_status pt_draft_publish(const pt_draft *draft, pt_tensor **out_tensor);

/* The same for a view. One with no elements stays at its parent's offset, inside the buffer. */
pt_status pt_draft_publish_view(pt_draft *draft, const pt_tensor *parent, pt_tensor **out_view);

/* Publishes a draft over foreign memory whose first element is `offset_bytes` past `data`. The
 * options are complete, as pt_read_sized leaves them. */
pt_status pt_draft_wrap(pt_draft *draft, void *data, uint64_t offset_bytes,
                        const pt_wrap_options *options, pt_tensor **out_tensor);

/* How a function that gives out a handle starts, so that every failure leaves NULL there. */
#define PT_CLEAR_OUT(out)                                                                          \
  do {                                                                                             \
    PT_REQUIRE(out);                                                                               \
    *(out) = NULL;                                                                                 \
  } while (0)

#endif
