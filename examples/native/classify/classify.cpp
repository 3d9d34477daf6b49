// classify.c in C++:  classify_cpp MODEL.onnx FRAMES.rgb [LIBONNXRUNTIME]
#include <cstdio>
#include <fstream>

#include <pytensor/image.hpp>
#include <pytensor/run.hpp>

#include "recipe.h"

namespace pt = pytensor;

namespace {

void print_best(const pt::Tensor &logits) {
  const float *scores = logits.data<const float>();
  const float *end = scores + logits.element_count();
  const float *best = std::max_element(scores, end);
  if (best != end) std::printf("class %td, logit %.6f\n", best - scores, *best);
}

void classify(const char *path, std::istream &frames, const char *runtime) {
  pt::LoadOptions options;
  options.runtime_library = runtime;
  options.memory_limit = 500'000'000;
  options.layouts = {{"image", "NCHW"}};
  const auto model = pt::Computation::load(path, options);
  auto io = model.bind({/*forbids_copies=*/true});
  const pt::Tensor batch = io.allocate("image", {1, 3, 224, 224});

  const pt::Recipe recipe(recipe_spec);
  const auto picture = pt::Tensor::empty({480, 640, 3}, PT_UINT8, "HWC", "frame");
  while (frames.read(reinterpret_cast<char *>(picture.data<uint8_t>()), picture.size_bytes())) {
    recipe.write(batch, pt::Frame(picture, PT_PIXELS_RGB));
    io.run(std::chrono::minutes(1));
    print_best(io["logits"].tensor());
  }
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 3 && argc != 4)
    throw std::runtime_error("usage: classify_cpp MODEL.onnx FRAMES.rgb [LIBONNXRUNTIME]");
  std::ifstream frames(argv[2], std::ios::binary);
  if (!frames) throw std::runtime_error(std::string(argv[2]) + " cannot be opened");
  classify(argv[1], frames, argc == 4 ? argv[3] : "");
  const pt_memory_stats stats = pt::memory_stats();
  std::printf("peak %lld bytes, %lld in use\n", static_cast<long long>(stats.peak_bytes_in_use),
              static_cast<long long>(stats.bytes_in_use));
  return 0;
} catch (const std::exception &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
