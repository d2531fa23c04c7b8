// A block of numbers in real memory, of any dtype and layout.
#pragma once

#include "problem.h"

namespace softwarp::testing {

/// The order of the axes in memory, and for each of them a step that may be negative or leave gaps.
struct Layout {
  std::array<int, 3> order{0, 1, 2};  ///< the slowest first
  Shape steps{1, 1, 1};
};

/// Its memory ends where its elements do, so that a sanitizer sees any overrun.
class Array {
 public:
  /// Shows the first `rank` axes of `shape`. It starts full of a number that no test expects.
  Array(const Shape& shape, int rank, int dtype, const Layout& layout);
  Array(const Block& block, int rank, int dtype, const Layout& layout);

  /// Indices, `columns` to a row.
  Array(const std::vector<Index>& flat, Index columns, const Layout& layout);

  Array(const Array&) = delete;
  Array(Array&&) = default;
  Array& operator=(const Array&) = delete;
  Array& operator=(Array&&) = default;
  ~Array() = default;

  /// Null if it has no elements.
  [[nodiscard]] const softwarp_array* get() const { return bytes_.empty() ? nullptr : &array_; }

  /// Fails the test if a gap has been written.
  [[nodiscard]] Block read() const;

 private:
  [[nodiscard]] Index position(Index element) const;
  [[nodiscard]] double load(Index position) const;
  void store(Index position, double value);

  softwarp_array array_{};
  std::size_t item_;
  Index origin_ = 0;
  std::vector<unsigned char> bytes_;
};

}  // namespace softwarp::testing
