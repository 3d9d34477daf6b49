/* Prints what the C++ layer says of one forgotten release. */
#include <iostream>

#include <pytensor/pytensor.hpp>
#include <pytensor/report.hpp>

int main() {
  pytensor::leak_check([] { pytensor::Tensor::zeros({10}); });
  pt_tensor *forgotten = nullptr;
  try {
    pytensor::leak_check(
        [&] { forgotten = pytensor::Tensor::empty({250}, PT_FLOAT32, nullptr, "frame").detach(); });
  } catch (const pytensor::Error &error) {
    std::cout << error.what() << '\n';
  }
  pt_tensor_release(forgotten);
  std::cout << pytensor::memory_report() << '\n';
}
