/* NVIDIA's driver as far as pytensor calls it, for machines with no GPU. "Device" memory is the
 * host's, and each call is logged. It is compiled against the real cuda.h, so the names and the
 * types are the real ones; it shows what pytensor asks for, not how a GPU answers. */
#include <cuda.h>
#include <stdio.h>
#include <string.h>

char calls[1 << 16];
int pointer_device;

enum { DEVICE_COUNT = 2 };
static char contexts[DEVICE_COUNT];
static char only_event;
static _Thread_local CUcontext current;

static CUresult note(const char *what, unsigned long long number) {
  if (!current) return CUDA_ERROR_INVALID_CONTEXT;
  const size_t used = strlen(calls);
  const int device = (int)((char *)current - contexts);
  (void)snprintf(calls + used, sizeof calls - used, "%d: %s %llu\n", device, what, number);
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult status, const char **text) {
  *text = status == CUDA_ERROR_INVALID_DEVICE ? "invalid device ordinal" : NULL;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
  *device = index;
  return index < DEVICE_COUNT ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = (CUcontext)&contexts[device];
  return CUDA_SUCCESS;
}

/* One level only, so that a missing pop fails the next call. */
CUresult cuCtxPushCurrent(CUcontext context) {
  if (current) return CUDA_ERROR_INVALID_CONTEXT;
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  *context = current;
  current = NULL;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
  return note("synchronize", 0);
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  if (!address || attribute != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) return CUDA_ERROR_INVALID_VALUE;
  *(int *)value = pointer_device;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  *event = (CUevent)&only_event;
  return flags == CU_EVENT_DISABLE_TIMING ? note("create", 0) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return event == (CUevent)&only_event ? note("record", (size_t)stream) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  if (event != (CUevent)&only_event || flags) return CUDA_ERROR_INVALID_HANDLE;
  return note("wait", (size_t)stream);
}

CUresult cuEventDestroy(CUevent event) {
  return event == (CUevent)&only_event ? note("destroy", 0) : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuMemcpyHtoD(CUdeviceptr dst, const void *src, size_t size) {
  memcpy((void *)dst, src, size);
  return note("upload", size);
}

CUresult cuMemcpyDtoH(void *dst, CUdeviceptr src, size_t size) {
  memcpy(dst, (const void *)src, size);
  return note("download", size);
}
