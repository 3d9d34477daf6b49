#include "memory/device.h"

#include "base/fail.h"

pt_status pt_device_resolve(pt_device *device) {
  const int kind = device->kind ? (int)device->kind : PT_DEVICE_CPU;
  if (kind != PT_DEVICE_CPU && kind != PT_DEVICE_CUDA && kind != PT_DEVICE_OPENCL) {
    return PT_FAIL(PT_ERROR_TARGET, "device kind %d is not the CPU (1), CUDA (2) or OpenCL (4)",
                   kind);
  }
  const int last_index = kind == PT_DEVICE_CPU ? 0 : PT_DEVICES_PER_KIND - 1;
  if (device->index < 0 || device->index > last_index) {
    return PT_FAIL(PT_ERROR_TARGET, "device index %d is outside 0 to %d", (int)device->index,
                   last_index);
  }
  device->kind = (pt_device_kind)kind;
  return PT_OK;
}
