/* A library of one operator for ONNX Runtime: test.Twice doubles the two floats of its input. */
#include <onnxruntime_c_api.h>

static const OrtApi *api;

static void *create_kernel(const OrtCustomOp *op, const OrtApi *given, const OrtKernelInfo *info) {
  return &api;
}

static void destroy_kernel(void *kernel) {}

static const char *name(const OrtCustomOp *op) {
  return "Twice";
}

static const char *provider(const OrtCustomOp *op) {
  return NULL;
}

static size_t one(const OrtCustomOp *op) {
  return 1;
}

static ONNXTensorElementDataType floats(const OrtCustomOp *op, size_t index) {
  return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
}

static OrtCustomOpInputOutputCharacteristic required(const OrtCustomOp *op, size_t index) {
  return INPUT_OUTPUT_REQUIRED;
}

static void compute(void *kernel, OrtKernelContext *context) {
  const OrtValue *input;
  OrtValue *output;
  float *x;
  float *y;
  if (api->KernelContext_GetInput(context, 0, &input) ||
      api->KernelContext_GetOutput(context, 0, (int64_t[]){2}, 1, &output) ||
      api->GetTensorMutableData((OrtValue *)input, (void **)&x) ||
      api->GetTensorMutableData(output, (void **)&y)) {
    return;
  }
  for (int i = 0; i < 2; i++) y[i] = 2 * x[i];
}

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
  static const OrtCustomOp twice = {8,        create_kernel, name, provider, floats,
                                    one,      floats,        one,  compute,  destroy_kernel,
                                    required, required};
  api = base->GetApi(8);
  OrtCustomOpDomain *domain;
  OrtStatus *failure = api->CreateCustomOpDomain("test", &domain);
  if (!failure) failure = api->CustomOpDomain_Add(domain, &twice);
  return failure ? failure : api->AddCustomOpDomain(options, domain);
}
