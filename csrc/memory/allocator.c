#include "memory/allocator.h"

#include <inttypes.h>
#include <string.h>

#include "base/fail.h"
#include "memory/device.h"
#include "memory/heap.h"

typedef struct custom_allocator {
  pt_allocator base;
  pt_allocator_spec spec;
  char name[];
} custom_allocator;

static pt_status custom_allocate(pt_allocator *self, int64_t size_bytes, bool zeroed,
                                 pt_block *out_block) {
  const pt_allocator_spec *spec = &((custom_allocator *)self)->spec;
  pt_block block = {.size_bytes = size_bytes};
  if (!spec->allocate(spec->context, size_bytes, &block)) {
    return PT_FAIL(PT_ERROR_OUT_OF_MEMORY,
                   "out of memory: allocator '%s' refused %" PRId64 " bytes", self->name,
                   size_bytes);
  }
  const bool misaligned =
      self->device.kind == PT_DEVICE_CPU && (uintptr_t)block.data % PT_ALIGNMENT_BYTES != 0;
  if (!block.data || misaligned || block.size_bytes < size_bytes) {
    spec->deallocate(spec->context, &block);
    return PT_FAIL(PT_ERROR_STATE,
                   "allocator '%s' was asked for %" PRId64 " bytes aligned to %d, and gave %" PRId64
                   " at %p",
                   self->name, size_bytes, PT_ALIGNMENT_BYTES, block.size_bytes, block.data);
  }
  if (zeroed) memset(block.data, 0, (size_t)size_bytes);
  *out_block = block;
  return PT_OK;
}

static void custom_deallocate(pt_allocator *self, const pt_block *block) {
  const pt_allocator_spec *spec = &((custom_allocator *)self)->spec;
  spec->deallocate(spec->context, block);
}

static void custom_destroy(pt_allocator *self) {
  const pt_allocator_spec *spec = &((custom_allocator *)self)->spec;
  if (spec->destroy) spec->destroy(spec->context);
  pt_heap_free(self);
}

pt_status pt_allocator_create(const pt_allocator_spec *spec, pt_allocator **out_allocator) {
  PT_REQUIRE(out_allocator);
  *out_allocator = NULL;
  PT_REQUIRE(spec);
  pt_allocator_spec given;
  PT_TRY(pt_read_sized(spec, "pt_allocator_spec", sizeof given, &given));
  PT_REQUIRE(given.allocate);
  PT_REQUIRE(given.deallocate);
  PT_TRY(pt_device_resolve(&given.device));

  const char *name = given.name ? given.name : "custom";
  const size_t name_size = strlen(name) + 1;
  custom_allocator *custom = pt_heap_allocate(sizeof *custom + name_size);
  if (!custom) return PT_ERROR_OUT_OF_MEMORY;
  memcpy(custom->name, name, name_size);
  custom->spec = given;
  custom->base = (pt_allocator){.name = custom->name,
                                .device = given.device,
                                .allocate = custom_allocate,
                                .deallocate = custom_deallocate,
                                .destroy = custom_destroy,
                                .references = 1};
  *out_allocator = &custom->base;
  return PT_OK;
}

void pt_allocator_retain(pt_allocator *allocator) {
  if (!allocator || !allocator->destroy) return;
  atomic_fetch_add_explicit(&allocator->references, 1, memory_order_relaxed);
}

void pt_allocator_release(pt_allocator *allocator) {
  if (!allocator || !allocator->destroy) return;
  if (atomic_fetch_sub_explicit(&allocator->references, 1, memory_order_acq_rel) == 1) {
    allocator->destroy(allocator);
  }
}

const char *pt_allocator_name(const pt_allocator *allocator) {
  return allocator->name;
}

pt_device pt_allocator_device(const pt_allocator *allocator) {
  return allocator->device;
}
