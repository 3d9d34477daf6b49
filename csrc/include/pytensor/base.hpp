/* The errors and plain values of the C++ layer. Include pytensor.hpp, which has the handles too. */
#ifndef PYTENSOR_BASE_HPP
#define PYTENSOR_BASE_HPP

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "pytensor/pytensor.h"

namespace pytensor {

class Error : public std::runtime_error {
public:
  Error(pt_status status, const std::string &message) : runtime_error(message), status_(status) {}
  pt_status status() const noexcept { return status_; }

private:
  pt_status status_;
};

/* Throws for a C call that failed. */
inline void check(pt_status status) {
  if (status != PT_OK) throw Error(status, pt_error_message());
}

/* A shape, strides or coordinates, held by value and never on the heap. */
class Dims {
public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(values.begin(), values.size()) {}
  Dims(const std::vector<int64_t> &values) : Dims(values.data(), values.size()) {}
  template <typename Integer> Dims(const Integer *values, size_t count) {
    if (count > PT_MAX_RANK)
      throw Error(PT_ERROR_SHAPE, "a tensor has 0 to " + std::to_string(PT_MAX_RANK) +
                                      " axes, not " + std::to_string(count));
    std::copy_n(values, count, values_);
    size_ = count;
  }

  size_t size() const noexcept { return size_; }
  const int64_t *data() const noexcept { return values_; }
  const int64_t *begin() const noexcept { return values_; }
  const int64_t *end() const noexcept { return values_ + size_; }
  int64_t operator[](size_t axis) const noexcept { return values_[axis]; }
  friend bool operator==(const Dims &a, const Dims &b) noexcept {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }
  friend bool operator!=(const Dims &a, const Dims &b) noexcept { return !(a == b); }

private:
  int64_t values_[PT_MAX_RANK] = {};
  size_t size_ = 0;
};

/* The parts of an index, as in NumPy. */
inline constexpr pt_index all{PT_INDEX_SLICE, 0, INT64_MAX, 1};
inline constexpr pt_index reversed{PT_INDEX_SLICE, INT64_MAX, INT64_MIN, -1};
inline constexpr pt_index new_axis{PT_INDEX_NEW_AXIS, 0, 0, 0};
inline constexpr pt_index ellipsis{PT_INDEX_ELLIPSIS, 0, 0, 0};
constexpr pt_index at(int64_t entry) noexcept {
  return {PT_INDEX_AT, entry, 0, 0};
}
constexpr pt_index slice(int64_t start, int64_t stop, int64_t step = 1) noexcept {
  return {PT_INDEX_SLICE, start, stop, step};
}

/* dst = (src * scale - mean) / stddev. Each has no value, one, or one per entry of the C axis. */
struct CopyOptions {
  const char *src_layout = nullptr;
  std::vector<double> scale;
  std::vector<double> mean;
  std::vector<double> stddev;
};

namespace detail {

template <typename Struct> Struct sized() noexcept {
  Struct value{};
  value.struct_size = sizeof value;
  return value;
}

template <typename Handle> Handle *live(Handle *handle, const char *what) {
  if (handle) return handle;
  throw Error(PT_ERROR_STATE, std::string("this ") + what + " is null: never set, or moved from");
}

template <typename T> inline constexpr pt_dtype dtype_of = PT_DTYPE_INVALID;
template <> inline constexpr pt_dtype dtype_of<bool> = PT_BOOL;
template <> inline constexpr pt_dtype dtype_of<int8_t> = PT_INT8;
template <> inline constexpr pt_dtype dtype_of<int16_t> = PT_INT16;
template <> inline constexpr pt_dtype dtype_of<int32_t> = PT_INT32;
template <> inline constexpr pt_dtype dtype_of<int64_t> = PT_INT64;
template <> inline constexpr pt_dtype dtype_of<uint8_t> = PT_UINT8;
template <> inline constexpr pt_dtype dtype_of<uint16_t> = PT_UINT16;
template <> inline constexpr pt_dtype dtype_of<uint32_t> = PT_UINT32;
template <> inline constexpr pt_dtype dtype_of<uint64_t> = PT_UINT64;
template <> inline constexpr pt_dtype dtype_of<float> = PT_FLOAT32;
template <> inline constexpr pt_dtype dtype_of<double> = PT_FLOAT64;

inline std::optional<pt_allocation_description> describe(const pt_buffer *buffer) {
  if (!buffer) return std::nullopt;
  auto description = sized<pt_allocation_description>();
  check(pt_buffer_describe(buffer, &description));
  return description;
}

/* The C API takes one rank for several arrays, so it cannot see one that is too short. */
inline const int64_t *per_axis(const Dims &values, size_t rank, const char *name) {
  if (values.size() == rank) return values.data();
  throw Error(PT_ERROR_SHAPE, "'" + std::string(name) + "' has " + std::to_string(values.size()) +
                                  " entries, but the tensor has rank " + std::to_string(rank));
}

/* The C struct borrows the values. */
template <typename Struct, typename Options>
void set_normalization(Struct &fields, const Options &how) noexcept {
  fields.scale = how.scale.data();
  fields.scale_count = static_cast<int64_t>(how.scale.size());
  fields.mean = how.mean.data();
  fields.mean_count = static_cast<int64_t>(how.mean.size());
  fields.std = how.stddev.data();
  fields.std_count = static_cast<int64_t>(how.stddev.size());
}

} // namespace detail

} // namespace pytensor

#endif
