/* Owning handles over the C API, for C++17. A call that fails throws pytensor::Error and changes
 * nothing. `get()` reaches whatever only the C API has. */
#ifndef PYTENSOR_PYTENSOR_HPP
#define PYTENSOR_PYTENSOR_HPP

#include <memory>
#include <type_traits>
#include <utility>

#include "pytensor/base.hpp"

namespace pytensor {

/* A counted reference on a pt_tensor: copies of it share the memory. As with a shared_ptr, `const`
 * is about the handle. One that is default-made or moved from is null, and using it throws. */
class Tensor {
public:
  Tensor() = default;
  Tensor(const Tensor &other) noexcept : handle_(other.handle_) { pt_tensor_retain(handle_); }
  Tensor(Tensor &&other) noexcept : handle_(other.detach()) {}
  Tensor &operator=(Tensor other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Tensor() { pt_tensor_release(handle_); }

  /* Takes the caller's reference over. */
  static Tensor adopt(pt_tensor *handle) noexcept {
    Tensor tensor;
    tensor.handle_ = handle;
    return tensor;
  }
  /* Takes a reference of its own. */
  static Tensor retain(pt_tensor *handle) noexcept {
    pt_tensor_retain(handle);
    return adopt(handle);
  }
  /* Hands the reference to the caller, and leaves this null. */
  [[nodiscard]] pt_tensor *detach() noexcept { return std::exchange(handle_, nullptr); }
  pt_tensor *get() const noexcept { return handle_; }
  bool is_null() const noexcept { return !handle_; }

  static Tensor empty(const Dims &shape, pt_dtype dtype = PT_FLOAT32, const char *layout = nullptr,
                      const char *name = nullptr, pt_allocator *allocator = nullptr) {
    return allocate(spec_of(shape, dtype, layout), name, allocator, false);
  }
  static Tensor zeros(const Dims &shape, pt_dtype dtype = PT_FLOAT32, const char *layout = nullptr,
                      const char *name = nullptr, pt_allocator *allocator = nullptr) {
    return allocate(spec_of(shape, dtype, layout), name, allocator, true);
  }

  /* Foreign memory, read-only if T is const. `owner` is kept until the last holder goes, which may
   * be on any thread. With no strides the memory is row-major. */
  template <typename T>
  static Tensor wrap(T *data, const Dims &shape, std::shared_ptr<const void> owner,
                     const char *layout = nullptr, const Dims &strides_bytes = {}) {
    using Owner = std::shared_ptr<const void>;
    const pt_tensor_spec spec = spec_of(shape, dtype_of<T>(), layout);
    const int64_t *strides =
        strides_bytes.size() ? detail::per_axis(strides_bytes, shape.size(), "strides") : nullptr;
    auto held = std::make_unique<Owner>(std::move(owner));
    auto options = detail::sized<pt_wrap_options>();
    options.release = [](void *context) { delete static_cast<Owner *>(context); };
    options.release_context = held.get();
    Tensor tensor = make(pt_tensor_wrap, &spec, const_cast<std::remove_const_t<T> *>(data), strides,
                         std::is_const_v<T>, &options);
    (void)held.release(); // NOLINT(bugprone-unused-return-value): the buffer has it now
    return tensor;
  }

  pt_dtype dtype() const { return pt_tensor_dtype(live()); }
  size_t rank() const { return static_cast<size_t>(pt_tensor_rank(live())); }
  Dims shape() const { return {pt_tensor_shape(live()), rank()}; }
  Dims strides_bytes() const { return {pt_tensor_strides_bytes(live()), rank()}; }
  int64_t element_count() const { return pt_tensor_element_count(live()); }
  int64_t size_bytes() const { return pt_tensor_size_bytes(live()); }
  int64_t offset_bytes() const { return pt_tensor_offset_bytes(live()); }
  /* Empty if there is none. */
  std::string layout() const {
    const char *letters = pt_tensor_layout(live());
    return letters ? letters : "";
  }
  pt_device device() const { return pt_tensor_device(live()); }
  bool is_contiguous() const { return pt_tensor_is_contiguous(live()); }
  bool is_read_only() const { return pt_tensor_is_read_only(live()); }
  /* Of the root, if there is one. The strings are borrowed from it. */
  std::optional<pt_allocation_description> describe() const {
    return detail::describe(pt_tensor_buffer(live()));
  }

  /* The elements as a plain array, for code that knows nothing of strides. It throws unless they
   * are dense, aligned, on the CPU, of type T, and writable or T is const. */
  template <typename T> T *data() const {
    if (dtype() != dtype_of<T>())
      throw Error(PT_ERROR_DTYPE, std::string("the tensor is '") + pt_dtype_name(dtype()) +
                                      "', not '" + pt_dtype_name(dtype_of<T>()) + "'");
    if (device().kind != PT_DEVICE_CPU)
      throw Error(PT_ERROR_TARGET, "the tensor is on a device, not the CPU");
    if (is_read_only() && !std::is_const_v<T>)
      throw Error(PT_ERROR_READ_ONLY, "the tensor is read-only: ask for const elements");
    void *first = pt_tensor_data(handle_);
    if (!is_contiguous() || reinterpret_cast<uintptr_t>(first) % alignof(T))
      throw Error(PT_ERROR_COPY_REQUIRED,
                  "the tensor is strided or misaligned: copy it into a new one first");
    return static_cast<T *>(first);
  }

  Tensor index(std::initializer_list<pt_index> indices) const {
    return make(pt_tensor_index, live(), static_cast<int32_t>(indices.size()), indices.begin());
  }
  Tensor operator[](int64_t entry) const { return index({at(entry)}); }
  Tensor window(const Dims &shape, const Dims &coords) const {
    return make(pt_tensor_window, live(), detail::per_axis(shape, rank(), "shape"),
                detail::per_axis(coords, rank(), "coords"));
  }
  Tensor reshape(const Dims &shape) const {
    return make(pt_tensor_reshape, live(), static_cast<int32_t>(shape.size()), shape.data());
  }
  Tensor transpose(const Dims &axes) const {
    int32_t order[PT_MAX_RANK] = {};
    detail::per_axis(axes, rank(), "axes");
    for (size_t i = 0; i < axes.size(); i++)
      order[i] = static_cast<int32_t>(std::clamp<int64_t>(axes[i], INT32_MIN, INT32_MAX));
    return make(pt_tensor_transpose, live(), order);
  }
  Tensor transpose_to(const char *layout) const {
    return make(pt_tensor_transpose_to, live(), layout);
  }
  Tensor reinterpret(pt_dtype dtype) const { return make(pt_tensor_reinterpret, live(), dtype); }
  Tensor as_read_only() const { return make(pt_tensor_as_read_only, live()); }

  void copy_from(const Tensor &src, const CopyOptions &how = {}) const {
    auto options = detail::sized<pt_copy_options>();
    options.src_layout = how.src_layout;
    detail::set_normalization(options, how);
    check(pt_tensor_copy(live(), src.live(), &options));
  }
  template <typename T> void fill(T value) const {
    check(pt_tensor_fill(live(), dtype_of<T>(), &value));
  }

private:
  friend class TensorReference;

  template <typename T> static constexpr pt_dtype dtype_of() noexcept {
    constexpr pt_dtype found = detail::dtype_of<std::remove_const_t<T>>;
    static_assert(found != PT_DTYPE_INVALID, "use bool, float, double or a type like int32_t");
    return found;
  }
  template <typename Function, typename... Arguments>
  static Tensor make(Function function, Arguments... arguments) {
    Tensor tensor;
    check(function(arguments..., &tensor.handle_));
    return tensor;
  }
  static pt_tensor_spec spec_of(const Dims &shape, pt_dtype dtype, const char *layout) noexcept {
    auto spec = detail::sized<pt_tensor_spec>();
    spec.dtype = dtype;
    spec.rank = static_cast<int32_t>(shape.size());
    spec.shape = shape.data();
    spec.layout = layout;
    return spec;
  }
  static Tensor allocate(const pt_tensor_spec &spec, const char *name, pt_allocator *allocator,
                         bool zeroed) {
    auto options = detail::sized<pt_tensor_options>();
    options.allocator = allocator;
    options.name = name;
    options.zeroed = zeroed;
    return make(pt_tensor_allocate, &spec, &options);
  }
  const pt_tensor *live() const { return detail::live(handle_, "tensor"); }

  pt_tensor *handle_ = nullptr;
};

/* One hold on a tensor's root, with no access to the data. Move it into the work that it guards:
 * its destructor lets go. */
class TensorReference {
public:
  TensorReference() = default;
  explicit TensorReference(const Tensor &tensor) : buffer_(pt_tensor_buffer(tensor.live())) {
    pt_buffer_retain(get());
  }

  /* Takes the caller's reference over. */
  static TensorReference adopt(pt_buffer *buffer) noexcept {
    TensorReference reference;
    reference.buffer_.reset(buffer);
    return reference;
  }
  /* Hands the reference to the caller. */
  [[nodiscard]] pt_buffer *detach() noexcept { return buffer_.release(); }
  void unref() noexcept { buffer_.reset(); }
  pt_buffer *get() const noexcept { return buffer_.get(); }
  int64_t total_bytes() const noexcept { return get() ? pt_buffer_size_bytes(get()) : 0; }
  std::optional<pt_allocation_description> describe() const { return detail::describe(get()); }

private:
  struct Release {
    void operator()(pt_buffer *buffer) const noexcept { pt_buffer_release(buffer); }
  };
  std::unique_ptr<pt_buffer, Release> buffer_;
};

/* A checked window that can be moved about its parent, which it keeps alive. It has one owner. */
class SubTensor {
public:
  SubTensor() = default;
  SubTensor(Tensor parent, const Dims &shape, const Dims &coords) : parent_(std::move(parent)) {
    set_info(shape, coords);
  }
  SubTensor(SubTensor &&) noexcept = default;
  SubTensor &operator=(SubTensor &&) noexcept = default;

  void set_info(const Dims &shape, const Dims &coords) {
    view_ = parent_.window(shape, coords);
    coords_ = coords;
  }
  /* The view of this moment. */
  Tensor tensor() const noexcept { return view_; }
  const Tensor &parent() const noexcept { return parent_; }
  const Dims &coords() const noexcept { return coords_; }
  bool is_null() const noexcept { return view_.is_null(); }

private:
  Tensor parent_;
  Tensor view_;
  Dims coords_;
};

/* The totals of all devices. */
inline pt_memory_stats memory_stats() {
  auto stats = detail::sized<pt_memory_stats>();
  check(pt_memory_get_stats(nullptr, &stats));
  return stats;
}

} // namespace pytensor

#endif
