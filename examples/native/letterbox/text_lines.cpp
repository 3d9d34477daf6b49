/* Cuts an upright and a slanted line of text out of a page, into a recogniser's batch. */
#include <cstdio>

#include <pytensor/image.hpp>

namespace pt = pytensor;

namespace {

void read_lines() {
  const auto page = pt::Tensor::empty({1000, 800, 3}, PT_UINT8);
  page.fill(uint8_t{255});

  pt::RecipeOptions options;
  options.fit = PT_FIT_PAD;
  options.scale = {1.0 / 255};
  const pt::Recipe recipe(options);
  const auto batch = pt::Tensor::zeros({8, 3, 48, 320}, PT_FLOAT32, "NCHW");
  const auto places = recipe.write_regions(
      batch, pt::Frame(page, PT_PIXELS_BGR),
      {pt::box(50, 40, 150, 64), pt::quadrilateral({60, 100}, {220, 220}, {196, 252}, {36, 132})});

  for (const pt::Placement &place : places) {
    const auto width = static_cast<double>(place.get()->width);
    const pt::Point end = place.to_source({width, 0});
    std::printf("%.0f columns, ending at (%.0f, %.0f)\n", width, end.x, end.y);
  }
}

} // namespace

int main() {
  try {
    read_lines();
  } catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
