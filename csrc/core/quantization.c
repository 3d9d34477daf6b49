#include "core/quantization.h"

#include <float.h>
#include <string.h>

#include "base/fail.h"
#include "core/dtype.h"
#include "core/format.h"
#include "memory/heap.h"

static pt_status check_axis(const pt_quantization *quantization, pt_dtype dtype, int32_t rank,
                            const int64_t *shape) {
  const int32_t axis = quantization->axis;
  const long long count = quantization->count;
  if (axis < -1 || axis >= rank)
    return PT_FAIL(PT_ERROR_SHAPE, "the quantization is along axis %d, which %s does not have",
                   (int)axis, pt_format_shape(dtype, rank, shape).text);
  if (axis == -1 && count != 1)
    return PT_FAIL(PT_ERROR_SHAPE,
                   "the quantization has %lld scales and no axis: give one scale, or their axis",
                   count);
  if (axis >= 0 && count != shape[axis])
    return PT_FAIL(PT_ERROR_SHAPE, "the quantization has %lld scales, but axis %d of %s is %lld",
                   count, (int)axis, pt_format_shape(dtype, rank, shape).text,
                   (long long)shape[axis]);
  return PT_OK;
}

pt_status pt_quantization_check(const pt_quantization *quantization, pt_dtype dtype, int32_t rank,
                                const int64_t *shape) {
  const pt_dtype_traits *traits = pt_dtype_find(dtype);
  if (!pt_dtype_is_integer(dtype))
    return PT_FAIL(PT_ERROR_DTYPE, "quantization needs an integer dtype, such as 'int8', not '%s'",
                   traits->name);
  PT_TRY(check_axis(quantization, dtype, rank, shape));
  if (quantization->count == 0) return PT_OK;
  PT_REQUIRE(quantization->scales);
  PT_REQUIRE(quantization->zero_points);

  const bool is_signed = traits->kind == PT_KIND_SIGNED;
  const int value_bits = 8 * traits->size_bytes - is_signed;
  const int64_t highest = value_bits >= 63 ? INT64_MAX : ((int64_t)1 << value_bits) - 1;
  const int64_t lowest = is_signed ? -highest - 1 : 0;
  for (int64_t i = 0; i < quantization->count; i++) {
    const double scale = quantization->scales[i];
    const int64_t zero_point = quantization->zero_points[i];
    if (!(scale >= 0x1p-149 && scale <= FLT_MAX))
      return PT_FAIL(PT_ERROR_DTYPE,
                     "a quantization scale must be positive and finite as a float32, not %g",
                     scale);
    if (zero_point < lowest || zero_point > highest)
      return PT_FAIL(PT_ERROR_DTYPE, "zero point %lld is outside '%s', which holds %lld to %lld",
                     (long long)zero_point, traits->name, (long long)lowest, (long long)highest);
  }
  return PT_OK;
}

pt_quantization_block *pt_quantization_create(const pt_quantization *source,
                                              const pt_quantization_slice *slice) {
  const size_t head = (sizeof(pt_quantization_block) + 7) / 8 * 8;
  const size_t entry = sizeof(double) + sizeof(int64_t);
  if ((uint64_t)slice->count > (SIZE_MAX / 2 - head) / entry) {
    pt_set_error("out of memory: %lld quantization scales do not fit the address space",
                 (long long)slice->count);
    return NULL;
  }
  const size_t count = (size_t)slice->count;
  pt_quantization_block *block = pt_heap_allocate(head + count * entry);
  if (!block) return NULL;
  double *scales = (double *)((char *)block + head);
  int64_t *zero_points = (int64_t *)(scales + count);
  for (size_t i = 0; i < count; i++) {
    int64_t from = slice->first + (int64_t)i * slice->step;
    if (from < 0) from = 0;
    if (from >= source->count) from = source->count - 1;
    /* An axis that is all padding has no nearest entry. */
    scales[i] = from < 0 ? 1.0 : source->scales[from];
    zero_points[i] = from < 0 ? 0 : source->zero_points[from];
  }
  block->value = (pt_quantization){slice->axis, slice->count, scales, zero_points};
  atomic_init(&block->references, 1);
  return block;
}

void pt_quantization_retain(pt_quantization_block *block) {
  atomic_fetch_add_explicit(&block->references, 1, memory_order_relaxed);
}

void pt_quantization_release(pt_quantization_block *block) {
  if (atomic_fetch_sub_explicit(&block->references, 1, memory_order_acq_rel) == 1)
    pt_heap_free(block);
}

/* Extends the first `filled` bytes over all `size`, doubling each time. */
static void repeat_prefix(char *data, size_t filled, size_t size) {
  for (; filled < size - filled; filled *= 2) memcpy(data + filled, data, filled);
  memcpy(data + filled, data, size - filled);
}

void pt_quantization_fill_zero(const pt_quantization *quantization, pt_dtype dtype,
                               int64_t stride_bytes, void *data, int64_t size_bytes) {
  const size_t element_size = (size_t)pt_dtype_size_bytes(dtype);
  const size_t run = (size_t)stride_bytes;
  const size_t count = (size_t)quantization->count;
  for (size_t i = 0; i < count; i++) {
    const uint64_t bits = (uint64_t)quantization->zero_points[i];
    union {
      uint8_t u8;
      uint16_t u16;
      uint32_t u32;
      uint64_t u64;
    } element = {.u64 = bits};
    if (element_size == 1) element.u8 = (uint8_t)bits;
    if (element_size == 2) element.u16 = (uint16_t)bits;
    if (element_size == 4) element.u32 = (uint32_t)bits;
    char *start = (char *)data + i * run;
    memcpy(start, &element, element_size);
    repeat_prefix(start, element_size, run);
  }
  repeat_prefix(data, count * run, (size_t)size_bytes);
}
