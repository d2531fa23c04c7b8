// From batch axes that broadcast to the one batch axis that the operations take.
//
// An array becomes a view if one stride can step through its batch axes, and else a copy. A series
// that several pairs share is not repeated for each: the pairs are listed instead.
#pragma once

#include "bindings/batched.h"
#include "core/copy.h"
#include "core/storage.h"

namespace softwarp::binding {

using Shape = std::vector<Index>;

class Flat {
 public:
  /// With `may_skip`, the call's triangle is honoured, which takes the pairs in a list.
  Flat(const Batched& call, bool may_skip);

  /// Gives the copies their memory.
  void lay_out(detail::Arena& arena);

  /// What to run before the operation, and after it.
  [[nodiscard]] std::vector<detail::Copy> copies_in() const { return copies(false); }
  [[nodiscard]] std::vector<detail::Copy> copies_out() const { return copies(true); }

  [[nodiscard]] Arguments arguments() const;

  /// In host memory. Drops the pairs outside the triangle, once the copies in have run; and moves
  /// the results of the others to their places, before the copies out.
  void keep_triangle();
  void spread_triangle();

 private:
  /// An array as the operation gets it.
  struct Entry {
    Array flat;
    bool is_output = false;
    bool per_pair = false;  ///< whether its first axis counts the pairs
    /// If `flat` is a copy: what it is made from, or goes to. A list of pairs has two columns.
    std::vector<Array> originals;
  };

  void add_input(const Array& array, std::size_t core_rank, const Shape& batch, bool per_pair);
  void add_output(const Array& array);
  void add_pairs(const Shape& x, const Shape& y);
  [[nodiscard]] std::vector<detail::Copy> copies(bool of_outputs) const;
  [[nodiscard]] bool skips() const { return triangle_ != nullptr; }
  /// Rows are counted through all batch axes but the last.
  [[nodiscard]] Index skipped_in(Index row) const;

  const Batched& call_;
  Shape batch_;
  const std::vector<Index>* triangle_ = nullptr;  ///< if it is honoured
  std::vector<Entry> entries_;
};

}  // namespace softwarp::binding
