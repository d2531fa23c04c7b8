// Arrays as the library sees them: a pointer, a shape and strides.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace softwarp {

using Index = std::int64_t;

/// A window on memory that the caller owns. Strides count elements; those of an input may be zero
/// or negative. A default-constructed view stands for an argument that is left out.
template <class T, std::size_t Rank>
struct View {
  using Extents = std::array<Index, Rank>;

  T* data = nullptr;
  Extents shape{};
  Extents strides{};

  constexpr View() = default;

  constexpr View(T* first, const Extents& extents, const Extents& steps)
      : data(first), shape(extents), strides(steps) {}

  /// A contiguous, row-major array.
  constexpr View(T* first, const Extents& extents) : data(first), shape(extents) {
    std::uint64_t stride = 1;  // may wrap: the call that gets such a shape refuses it
    for (std::size_t axis = Rank; axis-- > 0;) {
      strides[axis] = static_cast<Index>(stride);
      stride *= static_cast<std::uint64_t>(extents[axis]);
    }
  }

  /// A writable view converts to a read-only one.
  template <class U, std::enable_if_t<std::is_same_v<const U, T> && !std::is_const_v<U>, int> = 0>
  constexpr View(const View<U, Rank>& other) : View(other.data, other.shape, other.strides) {}

  /// False for an argument that is left out.
  [[nodiscard]] constexpr bool given() const {
    bool any = data != nullptr;
    for (std::size_t axis = 0; axis < Rank; ++axis) any = any || shape[axis] != 0;
    return any;
  }

  template <class... Indices>
  constexpr T& operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == Rank, "one index per axis");
    Index offset = 0;
    std::size_t axis = 0;
    ((offset += static_cast<Index>(indices) * strides[axis++]), ...);
    return data[offset];
  }
};

namespace detail {

/// The float type of a view's elements. A parameter that names it has no say in deduction.
template <class Element>
using Real = std::remove_const_t<Element>;

/// `Result`, if the inputs have one float type and at least one of them is writable.
template <class Result, class X, class Y = X>
using IfWritable = std::enable_if_t<
    std::is_same_v<Real<X>, Real<Y>> && !(std::is_const_v<X> && std::is_const_v<Y>), Result>;

}  // namespace detail

/// One number per pair, written as float or as double. Series of floats give values that are
/// good to more digits than a float holds, which matters when they are to be subtracted.
struct Values {
  View<float, 1> floats;
  View<double, 1> doubles;

  constexpr Values() = default;
  constexpr Values(const View<float, 1>& view) : floats(view) {}
  constexpr Values(const View<double, 1>& view) : doubles(view) {}

  [[nodiscard]] constexpr bool given() const { return floats.given() || doubles.given(); }

  /// Does nothing if the values are left out.
  constexpr void set(Index pair, double value) const {
    if (floats.data != nullptr) floats(pair) = static_cast<float>(value);
    if (doubles.data != nullptr) doubles(pair) = value;
  }
};

}  // namespace softwarp
