// Normalises a frame into one slot of a batch, and runs a model on that memory with ONNX Runtime's
// C API. The runtime reads and writes pytensor's tensors in place.
#include <cstdio>
#include <cstdlib>

#include <onnxruntime_c_api.h>
#include <pytensor/pytensor.hpp>

namespace pt = pytensor;

namespace {

const OrtApi *ort;

void check(OrtStatus *status) {
  if (!status) return;
  const std::string message = ort->GetErrorMessage(status);
  ort->ReleaseStatus(status);
  throw std::runtime_error(message);
}

// Calls one of the runtime's constructors, and owns what it gives.
template <typename T, typename Create, typename... Arguments>
auto own(void (*release)(T *), Create create, Arguments... arguments) {
  T *made = nullptr;
  check(create(arguments..., &made));
  return std::unique_ptr<T, void (*)(T *)>(made, release);
}

// The value borrows the tensor's memory. data() refuses anything but dense floats.
auto lend(const pt::Tensor &tensor) {
  const auto cpu =
      own(ort->ReleaseMemoryInfo, ort->CreateCpuMemoryInfo, OrtDeviceAllocator, OrtMemTypeDefault);
  return own(ort->ReleaseValue, ort->CreateTensorWithDataAsOrtValue, cpu.get(),
             tensor.data<float>(), static_cast<size_t>(tensor.size_bytes()), tensor.shape().data(),
             tensor.rank(), ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
}

void run(const char *model, const pt::Tensor &images, const pt::Tensor &means) {
  const auto env = own(ort->ReleaseEnv, ort->CreateEnv, ORT_LOGGING_LEVEL_ERROR, "infer");
  const auto options = own(ort->ReleaseSessionOptions, ort->CreateSessionOptions);
  check(ort->SetIntraOpNumThreads(options.get(), 1));
  const auto session =
      own(ort->ReleaseSession, ort->CreateSession, env.get(), model, options.get());
  const auto input = lend(images);
  const auto output = lend(means);
  const char *input_name = "images";
  const char *output_name = "means";
  const OrtValue *input_value = input.get();
  OrtValue *output_value = output.get();
  check(ort->Run(session.get(), nullptr, &input_name, &input_value, 1, &output_name, 1,
                 &output_value));
}

// A BGR test pattern. The tensor keeps the vector alive.
pt::Tensor capture() {
  const auto pixels = std::make_shared<std::vector<uint8_t>>(480 * 640 * 3);
  uint8_t *next = pixels->data();
  for (int y = 0; y < 480; y++)
    for (int x = 0; x < 640; x++)
      for (int c = 0; c < 3; c++) *next++ = static_cast<uint8_t>(x + 2 * y + 50 * c);
  return pt::Tensor::wrap(pixels->data(), {480, 640, 3}, pixels, "HWC");
}

void average_channels(const char *model) {
  const auto batch = pt::Tensor::zeros({4, 3, 224, 224}, PT_FLOAT32, "NCHW", "batch");
  const pt::SubTensor slot(batch, {1, 3, 224, 224}, {2, 0, 0, 0});
  pt::CopyOptions imagenet;
  imagenet.scale = {1.0 / 255};
  imagenet.mean = {0.485, 0.456, 0.406};
  imagenet.stddev = {0.229, 0.224, 0.225};
  const auto crop = capture().index({pt::slice(128, 352), pt::slice(208, 432), pt::reversed});
  slot.tensor().copy_from(crop, imagenet);

  const auto means = pt::Tensor::empty({4, 3}, PT_FLOAT32, "NC", "means");
  run(model, batch, means);
  const float *rgb = means[2].data<const float>();
  std::printf("channel means: %.4f %.4f %.4f\n", rgb[0], rgb[1], rgb[2]);
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2) throw std::runtime_error("usage: infer MODEL.onnx");
  // The runtime reports its use over the network unless it is told not to.
  setenv("ORT_DISABLE_TELEMETRY", "1", 0); // NOLINT(concurrency-mt-unsafe): no thread yet
  ort = OrtGetApiBase()->GetApi(18);
  if (!ort) throw std::runtime_error("this needs ONNX Runtime 1.18 or later");
  average_channels(argv[1]);
  const pt_memory_stats stats = pt::memory_stats();
  std::printf("peak %lld bytes, %lld in use\n", static_cast<long long>(stats.peak_bytes_in_use),
              static_cast<long long>(stats.bytes_in_use));
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
