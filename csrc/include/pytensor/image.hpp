/* The image stage for C++17: see image.h for what each field and call means. */
#ifndef PYTENSOR_IMAGE_HPP
#define PYTENSOR_IMAGE_HPP

#include <array>

#include "pytensor/pytensor.hpp"

namespace pytensor {

struct Point {
  double x;
  double y;
};

struct Size {
  int64_t height;
  int64_t width;
};

/* A picture and its format. It keeps its planes alive, and copies nothing. */
class Frame {
public:
  /* With no format, it is grey, grey with alpha, RGB or RGBA, by its channels. */
  Frame(const Tensor &pixels, pt_pixel_format format = PT_PIXELS_BY_CHANNELS,
        pt_yuv_matrix matrix = PT_YUV_BT601, pt_yuv_range range = PT_YUV_LIMITED)
      : Frame(std::array<Tensor, 3>{pixels}, format, matrix, range, 1) {}

  /* From {y, u, v} or {y, uv}. */
  static Frame from_planes(const std::array<Tensor, 3> &planes, pt_pixel_format format,
                           pt_yuv_matrix matrix = PT_YUV_BT601,
                           pt_yuv_range range = PT_YUV_LIMITED) {
    return {planes, format, matrix, range, 1};
  }

  /* The same pixels, read upright. `orientation` is one of EXIF's numbers, 1 to 8. */
  Frame with_orientation(int64_t orientation) const {
    return {planes_, frame_.format, frame_.matrix, frame_.range, orientation};
  }

  /* Of the upright picture. */
  Size size() const noexcept { return size_; }
  const pt_frame *get() const noexcept { return &frame_; }

  /* It is never moved from, so that `get()` always describes planes that it holds. */
  Frame(const Frame &) = default;
  Frame &operator=(const Frame &) = default;

private:
  Frame(std::array<Tensor, 3> planes, pt_pixel_format format, pt_yuv_matrix matrix,
        pt_yuv_range range, int64_t orientation)
      : planes_(std::move(planes)), frame_{sizeof frame_,
                                           {planes_[0].get(), planes_[1].get(), planes_[2].get()},
                                           format,
                                           matrix,
                                           range,
                                           orientation,
                                           0,
                                           0} {
    check(pt_frame_calc_size(&frame_, &size_.height, &size_.width));
  }

  std::array<Tensor, 3> planes_;
  pt_frame frame_;
  Size size_{};
};

inline pt_region box(double x0, double y0, double x1, double y1) noexcept {
  return {PT_REGION_BOX, {x0, y0, x1, y1}};
}

/* The corners go clockwise from the top left. */
inline pt_region quadrilateral(Point a, Point b, Point c, Point d) noexcept {
  return {PT_REGION_QUADRILATERAL, {a.x, a.y, b.x, b.y, c.x, c.y, d.x, d.y}};
}

/* Where a picture went in the input. */
class Placement {
public:
  explicit Placement(const pt_placement &placement) noexcept : placement_(placement) {}

  Point to_source(Point point) const noexcept { return map(pt_placement_to_source, point); }
  Point to_input(Point point) const noexcept { return map(pt_placement_to_input, point); }
  /* Fills `dst`, which has the picture's size, from a map that covers an input of size `input`. */
  void map_to_source(const Tensor &dst, const Tensor &map, Size input, bool argmax = false) const {
    check(
        pt_placement_map_to_source(get(), input.height, input.width, map.get(), argmax, dst.get()));
  }
  /* Its top, left, height and width are the part of the input that is not padding. */
  const pt_placement *get() const noexcept { return &placement_; }

private:
  template <typename Function> Point map(Function function, Point point) const noexcept {
    double pair[] = {point.x, point.y};
    function(&placement_, pair, 1, pair);
    return {pair[0], pair[1]};
  }

  pt_placement placement_;
};

struct RecipeOptions {
  Size size{}; /* a side of 0 is the destination's */
  int64_t short_side = 0;
  pt_fit fit = PT_FIT_STRETCH;
  pt_filter filter = PT_FILTER_PILLOW_BILINEAR;
  pt_crop_rounding crop_rounding = PT_CROP_EVEN;
  pt_channels channels = PT_CHANNELS_RGB;
  std::array<uint8_t, 3> pad{};
  std::vector<double> scale; /* these three have no value, one, or one per channel */
  std::vector<double> mean;
  std::vector<double> stddev;
  pt_background background = PT_BACKGROUND_WHITE;
  std::array<uint8_t, 3> background_colour{};
  uint8_t pad_alpha = 0;
  bool zero_padding = false;
  pt_size_rule size_rule = PT_SIZE_BY_FIT;
  int64_t long_side = 0;
  Size target_size{};
  int64_t multiple_of = 0;
};

/* Copies of a recipe share it, and many threads may use it at once. */
class Recipe {
public:
  explicit Recipe(const RecipeOptions &how = {}) : Recipe(spec_of(how)) {}
  /* Such as the one that `pytensor inspect --c` prints. A template, so that `Recipe({})` and other
   * braces mean the options. */
  template <typename Spec, typename = std::enable_if_t<std::is_same_v<Spec, pt_recipe_spec>>>
  explicit Recipe(const Spec &spec)
      : channel_count_(spec.channels == PT_CHANNELS_GREY  ? 1
                       : spec.channels < PT_CHANNELS_GREY ? 3
                                                          : 4) {
    pt_recipe *recipe = nullptr;
    check(pt_recipe_create(&spec, &recipe));
    recipe_.reset(recipe, pt_recipe_release);
  }

  pt_recipe *get() const noexcept { return recipe_.get(); }

  Placement write(const Tensor &dst, const Frame &frame, const pt_region &region = {}) const {
    pt_placement placement;
    check(pt_recipe_write(get(), dst.get(), frame.get(), &region, &placement));
    return Placement(placement);
  }

  /* There is a region for each frame, or none at all. */
  std::vector<Placement> write_batch(const Tensor &dst, const std::vector<Frame> &frames,
                                     const std::vector<pt_region> &regions = {}) const {
    if (!regions.empty() && regions.size() != frames.size())
      throw Error(PT_ERROR_SHAPE, "the frames number " + std::to_string(frames.size()) +
                                      ", and the regions " + std::to_string(regions.size()));
    std::vector<const pt_frame *> pointers(frames.size());
    for (size_t i = 0; i < frames.size(); i++) pointers[i] = frames[i].get();
    return write_entries(dst, pointers, regions.empty() ? nullptr : regions.data());
  }

  /* Many regions of one frame, into the first entries of a batch. */
  std::vector<Placement> write_regions(const Tensor &dst, const Frame &frame,
                                       const std::vector<pt_region> &regions) const {
    return write_entries(dst, std::vector<const pt_frame *>(regions.size(), frame.get()),
                         regions.data());
  }

  /* The input's size, where a side of 0 follows the size rule, or else the picture's aspect. */
  Size size_for(const Frame &frame, const pt_region &region = {}) const {
    Size size{};
    check(pt_recipe_calc_size(get(), frame.get(), &region, &size.height, &size.width));
    return size;
  }

  /* A new CHW tensor of that size. */
  Tensor apply(const Frame &frame, pt_dtype dtype = PT_FLOAT32,
               const pt_region &region = {}) const {
    const Size size = size_for(frame, region);
    Tensor result = Tensor::empty({channel_count_, size.height, size.width}, dtype, "CHW");
    write(result, frame, region);
    return result;
  }

private:
  /* It borrows the values. */
  static pt_recipe_spec spec_of(const RecipeOptions &how) noexcept {
    auto spec = detail::sized<pt_recipe_spec>();
    spec.height = how.size.height;
    spec.width = how.size.width;
    spec.short_side = how.short_side;
    spec.fit = how.fit;
    spec.filter = how.filter;
    spec.crop_rounding = how.crop_rounding;
    spec.channels = how.channels;
    std::copy(how.pad.begin(), how.pad.end(), spec.pad);
    spec.background = how.background;
    std::copy(how.background_colour.begin(), how.background_colour.end(), spec.background_colour);
    spec.pad_alpha = how.pad_alpha;
    spec.zero_padding = how.zero_padding;
    spec.size_rule = how.size_rule;
    spec.long_side = how.long_side;
    spec.target_height = how.target_size.height;
    spec.target_width = how.target_size.width;
    spec.multiple_of = how.multiple_of;
    detail::set_normalization(spec, how);
    return spec;
  }

  std::vector<Placement> write_entries(const Tensor &dst,
                                       const std::vector<const pt_frame *> &frames,
                                       const pt_region *regions) const {
    std::vector<pt_placement> written(frames.size());
    std::vector<Placement> placements;
    placements.reserve(frames.size()); // so that nothing throws once `dst` has changed
    check(pt_recipe_write_batch(get(), dst.get(), frames.data(), regions,
                                static_cast<int64_t>(frames.size()), written.data()));
    for (const pt_placement &each : written) placements.emplace_back(each);
    return placements;
  }

  std::shared_ptr<pt_recipe> recipe_;
  int64_t channel_count_;
};

} // namespace pytensor

#endif
