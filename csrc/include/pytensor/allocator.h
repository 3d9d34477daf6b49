/* Where memory comes from. Each buffer holds a reference on its allocator. */
#ifndef PYTENSOR_ALLOCATOR_H
#define PYTENSOR_ALLOCATOR_H

#include "pytensor/status.h"

PT_BEGIN_DECLS

/* The values are DLPack's. */
typedef enum pt_device_kind {
  PT_DEVICE_CPU = 1,
  PT_DEVICE_CUDA = 2,
  PT_DEVICE_OPENCL = 4
} pt_device_kind;

/* In options, a zeroed device is the CPU. */
typedef struct pt_device {
  pt_device_kind kind;
  int32_t index;
} pt_device;

typedef struct pt_allocator pt_allocator;

typedef struct pt_block {
  void *data;         /* an address, or an opaque handle such as a cl_mem */
  int64_t size_bytes; /* what was really set aside: at least what was asked for */
  intptr_t tag;       /* the allocator's own; it comes back unchanged */
} pt_block;

/* The callbacks run on any thread, with no pytensor lock held. */
typedef struct pt_allocator_spec {
  size_t struct_size;
  const char *name;
  pt_device device;
  void *context;
  /* Returns false if there is no memory. `size_bytes` includes the spare bytes. Host memory must
   * be aligned to PT_ALIGNMENT_BYTES. */
  bool (*allocate)(void *context, int64_t size_bytes, pt_block *out_block);
  void (*deallocate)(void *context, const pt_block *block);
  /* Optional. Runs once, after the allocator and its last buffer have been released. */
  void (*destroy)(void *context);
} pt_allocator_spec;

/* The built-in allocators are borrowed and live as long as the process. */

/* The default: it keeps freed blocks for as long as they go on being reused. With
 * PYTENSOR_ALLOCATOR=system in the environment at the first call, this is the system's. */
PT_API pt_allocator *pt_allocator_pool(void);
/* Straight from the system, and straight back. */
PT_API pt_allocator *pt_allocator_system(void);

/* An allocator of your own, which the caller releases. The spec and its name are copied; `context`
 * must live until `destroy` runs. On failure `destroy` is not called. */
PT_API pt_status pt_allocator_create(const pt_allocator_spec *spec, pt_allocator **out_allocator);

PT_API void pt_allocator_retain(pt_allocator *allocator);
PT_API void pt_allocator_release(pt_allocator *allocator);

/* Borrowed from the allocator. */
PT_API const char *pt_allocator_name(const pt_allocator *allocator);
PT_API pt_device pt_allocator_device(const pt_allocator *allocator);

PT_END_DECLS

#endif
