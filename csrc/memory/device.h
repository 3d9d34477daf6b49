/* Gives each device a small number, for tables of totals. */
#ifndef PYTENSOR_MEMORY_DEVICE_H
#define PYTENSOR_MEMORY_DEVICE_H

#include "pytensor/allocator.h"

#define PT_DEVICES_PER_KIND 64
#define PT_DEVICE_SLOT_COUNT (1 + 2 * PT_DEVICES_PER_KIND)

/* Refuses what is no device, and turns a zeroed one into the CPU. */
pt_status pt_device_resolve(pt_device *device);

/* Of a resolved device. The CPU's is 0. */
static inline int pt_device_slot(pt_device device) {
  if (device.kind == PT_DEVICE_CPU) return 0;
  return 1 + (device.kind == PT_DEVICE_OPENCL) * PT_DEVICES_PER_KIND + device.index;
}

#endif
