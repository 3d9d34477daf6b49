/* Running a model, for C++17: see run.h for what each field and call means. Link pytensor-run.
 *
 * Whatever a call returns owns what it refers to, so the handles may go in any order. One that is
 * default-made or moved from is null, and using it throws. */
#ifndef PYTENSOR_RUN_HPP
#define PYTENSOR_RUN_HPP

#include <chrono>
#include <cmath>

#include "pytensor/pytensor.hpp"
#include "pytensor/run.h"

namespace pytensor {

using NamePairs = std::vector<std::pair<std::string, std::string>>;
/* Any std::chrono duration converts to it. */
using Timeout = std::chrono::duration<double, std::nano>;

struct LoadOptions {
  std::string runtime_library; /* ONNX Runtime's path; empty is the one that the system finds */
  std::string name;            /* for messages and the ledger; empty is the file's name */
  int32_t threads = 0;
  int64_t memory_limit = 0; /* in bytes; 0 is none */
  NamePairs layouts;        /* each port's name, and its letters */
};

struct BindOptions {
  bool forbids_copies = false;
};

struct Quantization {
  int32_t axis; /* -1 for one scale for the whole tensor */
  std::vector<double> scales;
  std::vector<int64_t> zero_points;
};

/* The description of one input or output. */
struct Port {
  std::string name;
  std::string type_name; /* such as "f32[batch,3]" */
  pt_port_kind kind;
  pt_dtype dtype;
  bool is_optional;
  std::string layout;                       /* empty if there is none */
  std::optional<Dims> shape;                /* if the rank is known; -1 is an open dimension */
  std::vector<std::string> dimension_names; /* for each axis; empty if it has none */
  std::optional<Quantization> quantization;
};

/* A copy that a run could not avoid. */
struct PortCopy {
  std::string port;
  int64_t size_bytes;
  std::string reason;
};

/* Stops every run that is given it, and stays cancelled. Its copies are the same token, and any
 * thread may use them. */
class CancelToken {
public:
  CancelToken() {
    pt_cancel_token *token = nullptr;
    check(pt_cancel_token_create(&token));
    token_.reset(token, pt_cancel_token_release);
  }
  /* It is never moved from, so that none is silently without effect. */
  CancelToken(const CancelToken &) = default;
  CancelToken &operator=(const CancelToken &) = default;

  void cancel() const noexcept { pt_cancel_token_cancel(get()); }
  bool is_cancelled() const noexcept { return pt_cancel_token_is_cancelled(get()); }
  pt_cancel_token *get() const noexcept { return token_.get(); }

private:
  std::shared_ptr<pt_cancel_token> token_;
};

struct RunOptions {
  std::optional<Timeout> timeout; /* one of 0 or less has passed already */
  std::optional<CancelToken> cancel;
  std::vector<std::string> outputs; /* those wanted; empty is all that hold numbers */
};

namespace detail {

/* C would stop at a NUL, and so find another port or file. */
inline const char *c_string(const std::string &text) {
  if (text.find('\0') == std::string::npos) return text.c_str();
  throw Error(PT_ERROR_ARGUMENT, "a name or path has a NUL character, after '" +
                                     text.substr(0, text.find('\0')) + "'");
}

/* The C structs borrow the strings. */
template <typename Struct> std::vector<Struct> c_pairs(const NamePairs &pairs) {
  std::vector<Struct> structs;
  structs.reserve(pairs.size());
  for (const auto &[first, second] : pairs) structs.push_back({c_string(first), c_string(second)});
  return structs;
}

inline Port describe(const pt_port &port) {
  Port described{port.name, port.type_name, port.kind, port.dtype, port.is_optional, {}, {}, {},
                 {}};
  if (port.layout) described.layout = port.layout;
  if (port.rank >= 0) described.shape = Dims(port.shape, static_cast<size_t>(port.rank));
  for (int32_t axis = 0; axis < port.rank; axis++) {
    const char *name = port.dimension_names[axis];
    described.dimension_names.emplace_back(name ? name : "");
  }
  if (const pt_quantization *found = port.quantization)
    described.quantization = Quantization{found->axis,
                                          {found->scales, found->scales + found->count},
                                          {found->zero_points, found->zero_points + found->count}};
  return described;
}

/* At least 1, since to C a timeout of 0 is none. */
inline int64_t timeout_ns(Timeout timeout) {
  if (std::isnan(timeout.count())) throw Error(PT_ERROR_ARGUMENT, "the timeout is not a number");
  return static_cast<int64_t>(std::clamp(timeout.count(), 1.0, 0x1p62));
}

} // namespace detail

/* One port of one binding, which it keeps alive. Its copies are the same port. */
class IOTensor {
public:
  IOTensor(const IOTensor &) = default;
  /* Only a variable can be assigned: `io["x"] = io["y"]` would bind nothing. */
  IOTensor &operator=(const IOTensor &) & = default;

  Port describe() const { return detail::describe(*port_); }

  /* Checked against the graph, and bound with no copy. Each run overwrites an output's. */
  void set_tensor(const Tensor &tensor) const { bind(detail::live(tensor.get(), "tensor")); }
  void unbind() const { bind(nullptr); }

  /* Binds new, zeroed memory. With no shape it takes the model's, which must have nothing open. */
  Tensor allocate() const { return allocate(-1, nullptr); }
  Tensor allocate(const Dims &shape) const {
    return allocate(static_cast<int32_t>(shape.size()), shape.data());
  }

  /* Its memory, or the last result. */
  Tensor tensor() const {
    pt_tensor *tensor = nullptr;
    check(pt_binding_get_tensor(binding_.get(), side_, port_->name, &tensor));
    return Tensor::adopt(tensor);
  }

private:
  friend class Binding;

  IOTensor(std::shared_ptr<pt_binding> binding, pt_side side, const pt_port *port) noexcept
      : binding_(std::move(binding)), side_(side), port_(port) {}

  void bind(pt_tensor *tensor) const {
    check(pt_binding_set_tensor(binding_.get(), side_, port_->name, tensor));
  }
  Tensor allocate(int32_t rank, const int64_t *shape) const {
    pt_tensor *tensor = nullptr;
    check(pt_binding_allocate(binding_.get(), side_, port_->name, rank, shape, &tensor));
    return Tensor::adopt(tensor);
  }

  std::shared_ptr<pt_binding> binding_;
  pt_side side_;
  const pt_port *port_; /* the model's, which the binding holds */
};

/* Memory for a model's ports. One thread at a time runs it, and any thread may cancel that. */
class Binding {
public:
  Binding() = default;
  Binding(Binding &&) noexcept = default;
  Binding &operator=(Binding &&) noexcept = default;

  pt_binding *get() const noexcept { return binding_.get(); }
  bool is_null() const noexcept { return !binding_; }

  /* A name that both sides have means the input. */
  IOTensor operator[](const std::string &name) const { return find(PT_SIDE_EITHER, name); }
  IOTensor input(const std::string &name) const { return find(PT_SIDE_INPUT, name); }
  IOTensor output(const std::string &name) const { return find(PT_SIDE_OUTPUT, name); }

  Tensor allocate(const std::string &name) { return (*this)[name].allocate(); }
  Tensor allocate(const std::string &name, const Dims &shape) {
    return (*this)[name].allocate(shape);
  }

  /* Each pair is an output, and the input that takes its result. No pairs stops carrying. */
  void carry(const NamePairs &pairs) {
    const auto structs = detail::c_pairs<pt_carry_pair>(pairs);
    check(pt_binding_carry(live(), structs.size(), structs.data()));
  }
  void restart() { check(pt_binding_restart(live())); }

  void run() { check(pt_binding_run(live(), nullptr)); }
  void run(Timeout timeout) { run(RunOptions{timeout, {}, {}}); }
  void run(const CancelToken &token) { run(RunOptions{{}, token, {}}); }
  void run(const RunOptions &how) {
    std::vector<const char *> outputs;
    outputs.reserve(how.outputs.size());
    for (const std::string &name : how.outputs) outputs.push_back(detail::c_string(name));
    auto options = detail::sized<pt_run_options>();
    options.timeout_ns = how.timeout ? detail::timeout_ns(*how.timeout) : 0;
    options.cancel = how.cancel ? how.cancel->get() : nullptr;
    options.output_count = outputs.size();
    options.outputs = outputs.empty() ? nullptr : outputs.data();
    check(pt_binding_run(live(), &options));
  }

  /* Stops the run in flight, if there is one. */
  void cancel() const { pt_binding_cancel(live()); }

  /* Those of the last successful run, for the thread that runs it. */
  std::vector<PortCopy> copies() const {
    std::vector<PortCopy> listed;
    while (const pt_port_copy *copy = pt_binding_copy_at(live(), listed.size()))
      listed.push_back({copy->port->name, copy->size_bytes, copy->reason});
    return listed;
  }

private:
  friend class Computation;

  Binding(pt_model *model, const BindOptions &how) : model_(model) {
    auto options = detail::sized<pt_binding_options>();
    options.forbids_copies = how.forbids_copies;
    pt_binding *binding = nullptr;
    check(pt_binding_create(model, &options, &binding));
    binding_.reset(binding, pt_binding_destroy);
  }

  pt_binding *live() const { return detail::live(get(), "binding"); }
  IOTensor find(pt_side side, const std::string &name) const {
    live();
    const pt_port *port = nullptr;
    check(pt_model_find_port(model_, side, detail::c_string(name), &port));
    return {binding_, side, port};
  }

  std::shared_ptr<pt_binding> binding_;
  const pt_model *model_ = nullptr; /* the binding holds it */
};

/* A loaded model, which any number of threads may use. It is freed by reset(), or else once it and
 * its bindings have gone. */
class Computation {
public:
  Computation() = default;

  static Computation load(const std::string &path, const LoadOptions &how = {}) {
    return open(how, pt_model_load, detail::c_string(path));
  }
  /* From a file's bytes, which are not needed after the call. */
  static Computation load_bytes(const void *data, size_t size_bytes, const LoadOptions &how = {}) {
    return open(how, pt_model_load_bytes, data, size_bytes);
  }

  pt_model *get() const noexcept { return model_.get(); }
  bool is_null() const noexcept { return !model_; }

  std::string name() const { return pt_model_name(live()); }
  std::vector<Port> inputs() const { return ports(PT_SIDE_INPUT); }
  std::vector<Port> outputs() const { return ports(PT_SIDE_OUTPUT); }
  /* Of its runs in flight and its live results. */
  pt_memory_stats memory_stats() const {
    auto stats = detail::sized<pt_memory_stats>();
    check(pt_account_get_stats(pt_model_account(live()), &stats));
    return stats;
  }

  Binding bind(const BindOptions &how = {}) const { return {live(), how}; }

  /* Waits for the runs in flight, and frees the weights and whatever the bindings hold. Tensors
   * that you hold stay valid, and so do the descriptions. Using a binding then throws. */
  void reset() noexcept { pt_model_reset(get()); }

private:
  struct Release {
    void operator()(pt_model *model) const noexcept { pt_model_release(model); }
  };

  template <typename Function, typename... Source>
  static Computation open(const LoadOptions &how, Function function, Source... source) {
    const auto layouts = detail::c_pairs<pt_port_layout>(how.layouts);
    auto options = detail::sized<pt_load_options>();
    if (!how.runtime_library.empty())
      options.runtime_library = detail::c_string(how.runtime_library);
    if (!how.name.empty()) options.name = detail::c_string(how.name);
    options.memory_limit_bytes = how.memory_limit;
    options.threads = how.threads;
    options.layout_count = layouts.size();
    options.layouts = layouts.data();
    pt_model *model = nullptr;
    check(function(source..., &options, &model));
    Computation computation;
    computation.model_.reset(model);
    return computation;
  }

  pt_model *live() const { return detail::live(get(), "computation"); }
  std::vector<Port> ports(pt_side side) const {
    std::vector<Port> listed;
    while (const pt_port *port = pt_model_port_at(live(), side, listed.size()))
      listed.push_back(detail::describe(*port));
    return listed;
  }

  std::unique_ptr<pt_model, Release> model_;
};

} // namespace pytensor

#endif
