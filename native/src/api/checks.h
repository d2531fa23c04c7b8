// The checks of every public call. Each throws std::invalid_argument, naming the call and the
// argument. Only `indices` reads through a pointer, so the rest also serve memory on a device.
#pragma once

#include "core/batch.h"
#include "core/text.h"
#include "kernel/moves.h"
#include "softwarp/cuda.h"

namespace softwarp::detail {

class Checks {
 public:
  using Shape = std::array<Index, 3>;

  explicit Checks(const char* caller) : caller_(caller) {}

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... reason) const {
    detail::refuse(caller_, reason...);
  }

  void gamma(double value) const;
  void alpha(double value) const;
  void metric(int number) const;
  [[nodiscard]] Metric metric(std::string_view name) const;
  [[nodiscard]] kernel::MoveCosts moves(const Moves& given) const;
  [[nodiscard]] kernel::Margins slack(const char* name, const Slack& given) const;

  /// From shapes and options to the pairs that they describe.
  [[nodiscard]] Batch series(const Shape& x, const Shape& y, const Options& options) const;
  [[nodiscard]] Batch costs(const Shape& cost, const Options& options) const;

  /// The lengths, pairs and ranges themselves.
  void indices(const Batch& batch) const;

  /// That the options also apply to each series against itself, as a divergence needs.
  void fits_self_terms(const Options& options) const;

  /// That each path has every step of both series once or more, and counts each cost once.
  void fits_dilate(const Options& options) const;

  void directions(const void* views, int count) const;
  void workspace(const cuda::Launch& launch, std::size_t needed) const;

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

  /// That a view's shape is a possible one, and that its offsets can be computed.
  template <class T, std::size_t Rank>
  void addressable(const char* name, const View<T, Rank>& view) const {
    addressable(name, view.data, sizeof(T), view.shape.data(), view.strides.data(), Rank);
  }

 private:
  [[nodiscard]] Batch completed(Batch batch, const Options& options) const;
  void steps(const char* name, const char* noun, Index count) const;
  void lengths(const char* name, const View<const Index, 1>& lengths, Index most) const;
  void ranges(const Batch& batch) const;
  void addressable(const char* name, const void* data, std::size_t item, const Index* shape,
                   const Index* strides, std::size_t rank) const;
  void writable(const char* name, const Index* shape, const Index* strides, std::size_t rank) const;
  [[noreturn]] void wrong_shape(const char* name, const Index* got, const Index* wanted,
                                std::size_t rank) const;

  const char* caller_;
};

}  // namespace softwarp::detail
