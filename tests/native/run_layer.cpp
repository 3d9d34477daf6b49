/* <pytensor/run.hpp>, with the real runtime. models.py has the models. */
#include <fstream>
#include <future>
#include <iterator>
#include <unistd.h>

#include <pytensor/run.hpp>

#include "check.hpp"

using namespace std::chrono_literals;

static_assert(is_move_only<pt::Computation> && is_move_only<pt::Binding>);
static_assert(!std::is_assignable_v<pt::IOTensor, pt::IOTensor>, "io[a] = io[b] binds nothing");

static pt::LoadOptions usual() {
  pt::LoadOptions options;
  options.runtime_library = getenv("PYTENSOR_TEST_RUNTIME");
  options.threads = 1;
  return options;
}

static pt::Computation load(const char *path) {
  return pt::Computation::load(path, usual());
}

static float first_of(const pt::IOTensor &port) {
  return *port.tensor().data<const float>();
}

static pt::Binding endless(const pt::Computation &model) {
  auto io = model.bind();
  io.allocate("size").fill(1000);
  io.allocate("turns").fill(int64_t{1} << 50);
  io.allocate("state", {});
  return io;
}

static void descriptions_outlive_their_model() {
  auto options = usual();
  options.name = "means";
  options.layouts = {{"image", "NCHW"}};
  CHECK(pt::Computation::load("channel_means.onnx", options).name() == "means");
  const pt::Port image = pt::Computation::load("channel_means.onnx", options).inputs().at(0);
  CHECK(image.name == "image" && image.type_name == "f32[batch,3,height,width]");
  CHECK(image.dtype == PT_FLOAT32 && image.layout == "NCHW" && !image.quantization);
  CHECK(*image.shape == pt::Dims({-1, 3, -1, -1}));
  CHECK(image.dimension_names == std::vector<std::string>({"batch", "", "height", "width"}));
  const auto outputs = load("odd.onnx").outputs();
  CHECK(outputs.size() == 8 && outputs[6].kind == PT_PORT_TEXT && !outputs[7].shape);
}

static void a_result_is_left_alone_and_given_memory_is_overwritten() {
  std::ifstream file("pair.onnx", std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  auto io = pt::Computation::load_bytes(bytes.data(), bytes.size(), usual()).bind();
  bytes.assign(bytes.size(), '?');
  CHECK_THROWS(io.allocate("x"), PT_ERROR_SHAPE, "f32[batch,3]");
  const pt::Tensor x = io.allocate("x", {2, 3});
  const pt::Tensor twice = pt::Tensor::zeros({2, 3});
  io["twice"].set_tensor(twice);
  x.fill(1);
  io.run();
  const pt::Tensor first_total = io["total"].tensor();
  x.fill(2);
  io.run(60s);
  CHECK(*first_total.data<const float>() == 6 && first_of(io["total"]) == 12);
  CHECK(twice.data<float>()[5] == 4 && io.copies().empty());

  x.fill(3);
  pt::RunOptions only_total;
  only_total.outputs = {"total"};
  io.run(only_total);
  CHECK(twice.data<float>()[5] == 4 && first_of(io["total"]) == 18);
  io["twice"].unbind();
  io.run();
  CHECK(twice.data<float>()[5] == 4 && first_of(io["twice"]) == 6);
}

static void a_name_that_both_sides_have_means_the_input() {
  auto io = load("odd.onnx").bind();
  io.allocate("x");
  io.allocate("same").fill(3);
  io.run();
  io.input("same").tensor().fill(4);
  CHECK(first_of(io["same"]) == 4 && first_of(io.output("same")) == 3);
  CHECK(io["row"].describe().type_name == "f32[1,2]");
  CHECK_THROWS(io.input("y"), PT_ERROR_UNKNOWN_NAME, "'x', 'same'");
  CHECK_THROWS(io[std::string("x\0y", 3)], PT_ERROR_ARGUMENT, "NUL");
  CHECK_THROWS(io["x"].set_tensor(pt::Tensor()), PT_ERROR_STATE, "null");
  CHECK_THROWS(io["x"].set_tensor(pt::Tensor::zeros({3})), PT_ERROR_SHAPE, "f32[2]");
}

static void state_is_carried_and_restarted() {
  auto io = load("counter.onnx").bind();
  io.allocate("x").fill(2);
  io.allocate("state").fill(100);
  io.carry({{"stateN", "state"}});
  io.run();
  io.run();
  CHECK(first_of(io["state"]) == 104);
  io.restart();
  io.carry({});
  io.run();
  CHECK(first_of(io["state"]) == 100 && first_of(io["stateN"]) == 102);
}

static void copies_are_listed_or_forbidden() {
  const auto model = load("pair.onnx");
  const auto strided = pt::Tensor::zeros({3, 2}).transpose({1, 0});
  auto io = model.bind();
  io["x"].set_tensor(strided);
  io.run();
  const auto copies = io.copies();
  io = model.bind({true});
  CHECK(copies.size() == 1 && copies[0].port == "x" && copies[0].size_bytes == 24);
  CHECK(copies[0].reason == "the memory is strided");
  io["x"].set_tensor(strided);
  CHECK_THROWS(io.run(), PT_ERROR_COPY_REQUIRED, "the memory is strided");
}

static void a_run_is_stopped_by_a_timeout_a_token_or_its_binding() {
  auto options = usual();
  options.memory_limit = 500'000'000;
  const auto model = pt::Computation::load("busy.onnx", options);
  auto io = endless(model);
  CHECK_THROWS(io.run(std::chrono::milliseconds(5)), PT_ERROR_DEADLINE, "busy.onnx");
  CHECK_THROWS(io.run(0s), PT_ERROR_DEADLINE, "busy.onnx");
  CHECK_THROWS(io.run(-1h), PT_ERROR_DEADLINE, "busy.onnx");
  CHECK_THROWS(io.run(pt::Timeout(NAN)), PT_ERROR_ARGUMENT, "not a number");

  const pt::CancelToken token;
  auto running = std::async(std::launch::async, [&] { io.run(token); });
  pt::CancelToken(token).cancel();
  CHECK_THROWS(running.get(), PT_ERROR_CANCELLED, "cancelled");
  CHECK(token.is_cancelled());

  running = std::async(std::launch::async, [&] { io.run(std::chrono::hours::max()); });
  while (model.memory_stats().bytes_in_use < 4000) usleep(1000);
  io.cancel();
  CHECK_THROWS(running.get(), PT_ERROR_CANCELLED, "cancelled");
  CHECK_EQUAL(model.memory_stats().bytes_limit, 500'000'000);
}

static void after_a_reset_everything_is_safe_to_touch() {
  auto model = load("lookup.onnx");
  auto io = model.bind();
  io.allocate("index").fill(5);
  io.run();
  const pt::IOTensor port = io["row"];
  const pt::Tensor row = port.tensor();
  CHECK(pt::memory_stats().bytes_in_use > 4'000'000);
  model.reset();
  model.reset();
  CHECK(pt::memory_stats().bytes_in_use < 5000 && model.inputs().at(0).name == "index");
  CHECK_THROWS(io.run(), PT_ERROR_STATE, "reset");
  CHECK_THROWS(io.allocate("index"), PT_ERROR_STATE, "reset");
  CHECK_THROWS(model.bind(), PT_ERROR_STATE, "reset");
  CHECK(io.copies().empty());
  model = {};
  io = {};
  CHECK_THROWS(port.tensor(), PT_ERROR_STATE, "reset");
  CHECK(port.describe().name == "row" && row.data<const float>()[1] == 5001);
}

static void a_handle_that_was_moved_from_is_null() {
  auto model = load("counter.onnx");
  auto io = model.bind();
  const auto moved_model = std::move(model);
  const auto moved_io = std::move(io);
  CHECK(model.is_null() && io.is_null() && !moved_model.is_null() && !moved_io.is_null());
  model.reset();
  CHECK_THROWS(model.bind(), PT_ERROR_STATE, "null");
  CHECK_THROWS(model.inputs(), PT_ERROR_STATE, "null");
  CHECK_THROWS(io["x"], PT_ERROR_STATE, "null");
  CHECK_THROWS(io.cancel(), PT_ERROR_STATE, "null");
  CHECK_EQUAL(moved_io["x"].allocate().element_count(), 2);
}

int main() {
  CHECK(chdir(getenv("PYTENSOR_TEST_MODELS")) == 0);
  RUN(descriptions_outlive_their_model);
  RUN(a_result_is_left_alone_and_given_memory_is_overwritten);
  RUN(a_name_that_both_sides_have_means_the_input);
  RUN(state_is_carried_and_restarted);
  RUN(copies_are_listed_or_forbidden);
  RUN(a_run_is_stopped_by_a_timeout_a_token_or_its_binding);
  RUN(after_a_reset_everything_is_safe_to_touch);
  RUN(a_handle_that_was_moved_from_is_null);
  CHECK_EQUAL(pt::memory_stats().bytes_in_use, 0);
}
