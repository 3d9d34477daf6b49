#include "run/obstacle.h"

#define ALLOCATE "Use the memory that binding.allocate() gives."
#define MOVE "Move it yourself, with to(target=\"cpu\") or copy_from."
#define MISALIGNED(bytes) {"the memory is not aligned to " #bytes " bytes", ALLOCATE}

enum { SMALLEST_PAGE_BYTES = 4096 };

const pt_obstacle *pt_obstacle_for(pt_reason reason) {
  static const pt_obstacle obstacles[PT_REASON_COUNT] = {
      [PT_REASON_STRIDED] = {"the memory is strided", ALLOCATE},
      [PT_REASON_OTHER_LAYOUT] = {"the memory is in another layout", ALLOCATE},
      [PT_REASON_AT_THE_EDGE] =
          {"the memory ends at the edge of a page, and the runtime reads past the end", ALLOCATE},
      [PT_REASON_ON_OPENCL] = {"the memory is on opencl, where the model does not run", MOVE},
      [PT_REASON_ON_CUDA] = {"the memory is on cuda, where the model does not run", MOVE},
      [PT_REASON_ON_ANOTHER_DEVICE] = {"the memory is on another device than the model's", MOVE},
      [PT_REASON_TRANSFERRED] = {"the runtime transfers it between the host and its device",
                                 "Give the port memory where the model uses it."},
      [PT_REASON_TEXT] = {"strings are always copied", "Allow copies, or leave the port out."},
      [PT_REASON_OVERLAPS] = {"the memory overlaps another port's",
                              "Give each output memory of its own."},
      [PT_REASON_SHAPE_UNKNOWN] =
          {"the shape is not known before the run",
           "Give the output no memory, or a tensor of exactly the shape that it will have."},
      [PT_REASON_IS_AN_INPUT] = {"the result is an input's own memory",
                                 "Leave it out of outputs=, and read the input instead."},
  };
  return &obstacles[reason];
}

static const pt_obstacle *misaligned(int64_t alignment_bytes) {
  static const pt_obstacle obstacles[] = {MISALIGNED(2),  MISALIGNED(4),  MISALIGNED(8),
                                          MISALIGNED(16), MISALIGNED(32), MISALIGNED(64)};
  const pt_obstacle *obstacle = obstacles;
  for (int64_t bytes = 2; bytes < alignment_bytes; bytes *= 2) obstacle++;
  return obstacle;
}

static int64_t alignment_of(pt_dtype dtype) {
  const int64_t size_bytes = pt_dtype_size_bytes(dtype);
  return dtype == PT_COMPLEX64 || dtype == PT_COMPLEX128 ? size_bytes / 2 : size_bytes;
}

/* What is read past the end is discarded, so all that matters is that those bytes are mapped. */
static bool can_be_overread(const pt_tensor *tensor, int64_t overread_bytes) {
  const pt_buffer *root = pt_tensor_buffer(tensor);
  const int64_t size_bytes = pt_tensor_size_bytes(tensor);
  const uintptr_t end = (uintptr_t)pt_tensor_data(tensor) + (uintptr_t)size_bytes;
  if ((int64_t)((0 - end) % SMALLEST_PAGE_BYTES) >= overread_bytes) return true;
  return pt_tensor_offset_bytes(tensor) + size_bytes + overread_bytes <=
         pt_buffer_size_bytes(root) + pt_buffer_spare_bytes(root);
}

const pt_obstacle *pt_find_obstacle(const pt_traits *traits, const pt_tensor *given,
                                    const pt_tensor *ordered, bool is_read) {
  const pt_device device = pt_tensor_device(ordered);
  if (device.kind == PT_DEVICE_CPU) {
    if (pt_tensor_element_count(ordered) == 0) return NULL;
  } else if (device.kind != traits->device.kind) {
    return pt_obstacle_for(device.kind == PT_DEVICE_CUDA ? PT_REASON_ON_CUDA : PT_REASON_ON_OPENCL);
  } else if (device.index != traits->device.index) {
    return pt_obstacle_for(PT_REASON_ON_ANOTHER_DEVICE);
  }
  if (!pt_tensor_is_contiguous(ordered))
    return pt_obstacle_for(pt_tensor_is_contiguous(given) ? PT_REASON_OTHER_LAYOUT
                                                          : PT_REASON_STRIDED);
  int64_t alignment_bytes = alignment_of(pt_tensor_dtype(ordered));
  if (alignment_bytes < traits->alignment_bytes) alignment_bytes = traits->alignment_bytes;
  if ((uintptr_t)pt_tensor_data(ordered) & (uintptr_t)(alignment_bytes - 1))
    return misaligned(alignment_bytes);
  if (is_read && traits->overread_bytes && !can_be_overread(ordered, traits->overread_bytes))
    return pt_obstacle_for(PT_REASON_AT_THE_EDGE);
  return NULL;
}
