// The checks of every public call. Each throws std::invalid_argument, naming the call and the
// argument. Only `indices` reads through a pointer, so the rest also serve memory on a device.
#pragma once

#include <string>

#include "batch.h"

namespace softwarp::detail {

class Checks {
 public:
  explicit Checks(const char* operation) : operation_(operation) {}

  [[noreturn]] void refuse(const std::string& reason) const;

  void gamma(double value) const;
  void metric(int number) const;

  template <class T>
  [[nodiscard]] Batch series(const View<const T, 3>& x, const View<const T, 3>& y,
                             const Options& options) const {
    addressable("x", x);
    addressable("y", y);
    return series(x.shape, y.shape, options);
  }

  template <class T>
  [[nodiscard]] Batch costs(const View<const T, 3>& cost, const Options& options) const {
    addressable("cost", cost);
    return costs(cost.shape, options);
  }

  /// The lengths, pairs and ranges themselves.
  void indices(const Batch& batch) const;

  /// A divergence has three shapes, which one set of ranges cannot fit.
  void no_ranges(const Options& options) const;

  void directions(const void* views, int count) const;

  template <class T, std::size_t Rank>
  void required(const char* name, const View<T, Rank>& view,
                const std::array<Index, Rank>& shape) const {
    if (view.shape != shape) wrong_shape(name, view.shape.data(), shape.data(), Rank);
    addressable(name, view);
    if constexpr (!std::is_const_v<T>) writable(name, shape.data(), view.strides.data(), Rank);
  }

  template <class T, std::size_t Rank>
  void optional(const char* name, const View<T, Rank>& view,
                const std::array<Index, Rank>& shape) const {
    if (view.given()) required(name, view, shape);
  }

  void required_values(const char* name, const Values& values, Index size) const;
  void optional_values(const char* name, const Values& values, Index size) const;

  template <class T>
  void gradients(const Gradients<T>& gradients, const Batch& batch, Index channels) const {
    optional("gradients.x", gradients.x, {batch.size, batch.n, channels});
    optional("gradients.y", gradients.y, {batch.size, batch.m, channels});
    optional_values("gradients.gamma", gradients.gamma, batch.size);
    optional_values("gradients.warp_penalty", gradients.warp_penalty, batch.size);
  }

  template <class T>
  void gradients(const CostGradients<T>& gradients, const Batch& batch) const {
    optional("gradients.cost", gradients.cost, {batch.size, batch.n, batch.m});
    optional_values("gradients.gamma", gradients.gamma, batch.size);
    optional_values("gradients.warp_penalty", gradients.warp_penalty, batch.size);
  }

  /// That a view's shape is a possible one, and that its offsets can be computed.
  template <class T, std::size_t Rank>
  void addressable(const char* name, const View<T, Rank>& view) const {
    addressable(name, view.data, sizeof(T), view.shape.data(), view.strides.data(), Rank);
  }

 private:
  using Shape = std::array<Index, 3>;

  [[nodiscard]] Batch series(const Shape& x, const Shape& y, const Options& options) const;
  [[nodiscard]] Batch costs(const Shape& cost, const Options& options) const;
  [[nodiscard]] Batch completed(Batch batch, const Options& options) const;
  void steps(const char* name, const char* noun, Index count) const;
  void lengths(const char* name, const View<const Index, 1>& lengths, Index most) const;
  void ranges(const Batch& batch) const;
  void addressable(const char* name, const void* data, std::size_t item, const Index* shape,
                   const Index* strides, std::size_t rank) const;
  void writable(const char* name, const Index* shape, const Index* strides, std::size_t rank) const;
  [[noreturn]] void wrong_shape(const char* name, const Index* got, const Index* wanted,
                                std::size_t rank) const;

  const char* operation_;
};

}  // namespace softwarp::detail
