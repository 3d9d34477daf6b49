#include <pytensor/image.hpp>
#include <pytensor/pytensor.hpp>

#include "check.hpp"

static_assert(is_move_only<pt::TensorReference> && is_move_only<pt::SubTensor>);
static_assert(sizeof(pt::Tensor) == sizeof(void *));

static void copies_share_and_moves_leave_null() {
  pt::Tensor first = pt::Tensor::zeros({2, 3}, PT_INT32, "HW", "grid");
  pt::Tensor second = first;
  CHECK_EQUAL(first.describe()->reference_count, 2);
  second[1].fill(7);
  CHECK(first.data<int32_t>()[2] == 0 && first.data<int32_t>()[3] == 7);
  second = std::move(first);
  CHECK(first.is_null() && second.describe()->has_single_reference);
  CHECK_THROWS(first.shape(), PT_ERROR_STATE, "null");
  CHECK_THROWS(second.copy_from(first), PT_ERROR_STATE, "null");
  CHECK_EQUAL(pt::Tensor::retain(second.get()).describe()->reference_count, 2);
  CHECK(pt::Tensor::adopt(second.detach()).describe()->has_single_reference);
  CHECK_EQUAL(pt::memory_stats().bytes_in_use, 0);
}

static void views_follow_numpy() {
  const auto root = pt::Tensor::empty({10, 4, 36}, PT_FLOAT32, "NHW");
  CHECK_EQUAL(root.index({pt::slice(4, 8)}).index({pt::slice(2, 3)}).offset_bytes(), 3456);
  CHECK(root.index({pt::all, pt::new_axis, pt::ellipsis, pt::at(0)}).shape() ==
        pt::Dims({10, 1, 4}));
  CHECK(root.index({pt::reversed}).strides_bytes() == pt::Dims({-576, 144, 4}));
  CHECK(root.transpose({2, 0, 1}).layout() == "WNH");
  CHECK(root.transpose_to("HWN").shape() == std::vector<int64_t>({4, 36, 10}));
  CHECK(root.reshape({-1}).layout().empty() && root.reshape({-1}).shape() != root.shape());
  CHECK_EQUAL(root.reinterpret(PT_UINT8).element_count(), root.size_bytes());
  CHECK_THROWS(root[10], PT_ERROR_BOUNDS, "f32[10,4,36]");
  CHECK_THROWS(root.window({1, 1}, {0, 0, 0}), PT_ERROR_SHAPE, "2 entries");
  CHECK_THROWS(root.transpose({0, 1, (int64_t{1} << 32) + 2}), PT_ERROR_SHAPE, "once");
  CHECK_THROWS(pt::Dims(std::vector<int64_t>(17)), PT_ERROR_SHAPE, "not 17");
}

static void data_refuses_what_a_plain_array_would_misread() {
  const auto tensor = pt::Tensor::zeros({2, 3});
  CHECK_THROWS(tensor.data<double>(), PT_ERROR_DTYPE, "'float32', not 'float64'");
  CHECK_THROWS(tensor.transpose({1, 0}).data<float>(), PT_ERROR_COPY_REQUIRED, "strided");
  CHECK_THROWS(tensor.as_read_only().data<float>(), PT_ERROR_READ_ONLY, "const");
  CHECK(tensor.as_read_only().data<const float>() == tensor.data<float>());
  const auto odd = tensor.reinterpret(PT_UINT8)[0].index({pt::slice(1, 5)});
  CHECK_THROWS(odd.reinterpret(PT_FLOAT32).data<float>(), PT_ERROR_COPY_REQUIRED, "misaligned");
}

static void wrapped_memory_keeps_its_owner() {
  const auto owner = std::make_shared<const std::vector<uint8_t>>(6, uint8_t{10});
  CHECK_THROWS(pt::Tensor::wrap(owner->data(), {6}, owner, "HW"), PT_ERROR_SHAPE, "rank");
  CHECK_EQUAL(owner.use_count(), 1);
  pt::Tensor last = pt::Tensor::wrap(owner->data(), {3}, owner, "C", {2})[2];
  CHECK(owner.use_count() == 2 && last.is_read_only());
  CHECK(last.data<const uint8_t>() == owner->data() + 4);

  const auto result = pt::Tensor::empty({});
  result.copy_from(last, {nullptr, {0.5}, {1}, {2}});
  CHECK(*result.data<float>() == 2);
  last = {};
  CHECK_EQUAL(owner.use_count(), 1);
}

static void a_reference_outlives_its_tensor() {
  pt::TensorReference reference(pt::Tensor::empty({10, 4, 36})[5]);
  CHECK(reference.total_bytes() == 5760 && reference.describe()->has_single_reference);
  auto adopted = pt::TensorReference::adopt(reference.detach());
  CHECK(!reference.describe() && reference.total_bytes() == 0);
  CHECK_EQUAL(pt::memory_stats().bytes_in_use, 5760);
  adopted.unref();
  CHECK_EQUAL(pt::memory_stats().bytes_in_use, 0);
  CHECK(!pt::TensorReference(pt::Tensor::empty({0})).describe());
}

static void a_refused_move_leaves_the_window_where_it_was() {
  pt::SubTensor window(pt::Tensor::empty({3, 17, 23}), {2, 3, 4}, {1, 2, 5});
  CHECK_THROWS(window.set_info({3, 17, 13}, {0, 0, 15}), PT_ERROR_BOUNDS, "sticks out");
  CHECK(window.tensor().offset_bytes() == 1768 && window.coords() == pt::Dims({1, 2, 5}));
  const pt::SubTensor moved = std::move(window);
  CHECK(window.is_null() && !moved.is_null() && moved.parent().rank() == 3);
  CHECK_THROWS(window.set_info({1, 1, 1}, {0, 0, 0}), PT_ERROR_STATE, "null");
}

static void a_recipe_writes_frames_that_it_keeps_alive() {
  const auto filled = [](const pt::Dims &shape, uint8_t value) {
    auto tensor = pt::Tensor::empty(shape, PT_UINT8);
    tensor.fill(value);
    return tensor;
  };
  const auto white =
      pt::Frame::from_planes({filled({3, 6}, 235), filled({2, 3, 2}, 128)}, PT_PIXELS_NV12);
  CHECK(white.size().height == 3 && white.size().width == 6);
  pt::RecipeOptions options;
  options.size = {2, 0};
  options.channels = PT_CHANNELS_GREY;
  options.mean = {5};
  const pt::Recipe recipe(options);
  const pt::Tensor result = recipe.apply(white);
  CHECK(result.shape() == pt::Dims({1, 2, 4}) && result.data<float>()[7] == 250);

  CHECK(pt::Recipe({{1, 3}, 0, {}, {}, {}, {}, {}, {}, {}, {}}).apply(white).shape()[2] == 3);

  const auto batch = pt::Tensor::zeros({3, 2, 1}, PT_INT32, "NHW");
  const auto places = recipe.write_batch(batch, {white, filled({4, 4}, 9)});
  CHECK(batch.data<int32_t>()[1] == 250 && batch.data<int32_t>()[2] == 4);
  CHECK(places.size() == 2 && places[1].to_input({4, 4}).y == 2);
  CHECK_THROWS(recipe.write_batch(batch, {white, white}, {pt::box(0, 0, 1, 1)}), PT_ERROR_SHAPE,
               "regions 1");
  CHECK_THROWS(recipe.write(batch[0], white, pt::box(1, 1, 1, 1)), PT_ERROR_ARGUMENT, "empty");
  CHECK_THROWS(pt::Frame(filled({4, 4}, 0), PT_PIXELS_BGR), PT_ERROR_SHAPE, "BGR has 3");

  CHECK(white.with_orientation(6).size().height == 6);
  CHECK_THROWS(white.with_orientation(9), PT_ERROR_ARGUMENT, "orientation is 9");
  options.background = PT_BACKGROUND_COLOUR;
  options.background_colour = {101};
  CHECK(pt::Recipe(options).apply(filled({2, 2, 2}, 51)).data<float>()[0] == 91 - 5);
}

int main() {
  RUN(a_recipe_writes_frames_that_it_keeps_alive);
  RUN(copies_share_and_moves_leave_null);
  RUN(views_follow_numpy);
  RUN(data_refuses_what_a_plain_array_would_misread);
  RUN(wrapped_memory_keeps_its_owner);
  RUN(a_reference_outlives_its_tensor);
  RUN(a_refused_move_leaves_the_window_where_it_was);
}
