// One device's part of a batch.
//
// XLA gives all shards one shape, and pads those past the end of an axis with anything. So the call
// has an operand "places" for each batch axis, which counts its entries from 1.
//
// If one device raised alone, the others would wait for it until XLA aborts the process. So each
// has the least and the greatest of all lengths, in "x_lengths_extremes" and "y_lengths_extremes".
#pragma once

#include <algorithm>
#include <cstring>

#include "bindings/run.h"
#include "bindings/xla/request.h"

namespace softwarp::xla {

/// The entries of a batch axis that a shard holds.
struct Stretch {
  Index first = 0;
  Index count = 0;
};

inline Stretch stretch_of(const Array& places, std::size_t axis, Index whole_extent) {
  const auto [extent, stride] = places.axes[axis];
  const Index first = places.index_at(0) - 1;
  Index count = 0;
  while (count < extent && first >= 0 && first + count < whole_extent &&
         places.index_at(count * stride) == first + count + 1) {
    ++count;
  }
  return {first, count};
}

/// Refuses what any shard would refuse.
inline void check_all_shards(const Request& request) {
  const binding::Batched& call = request.call;
  const auto steps = [&](std::string_view series, std::size_t from_end_of_cost) -> Index {
    const Array* own = named(call.inputs, series);
    const Array* array = own != nullptr ? own : named(call.inputs, "cost");
    if (array == nullptr || array->axes.size() < 2) call.constants.refuse(series, " is missing");
    return array->axes[array->axes.size() - (own != nullptr ? 2 : from_end_of_cost)].extent;
  };
  const Index n = steps("x", 2);
  const Index m = steps("y", 1);
  for (const Buffer& operand : request.operands) {
    const std::string_view name = operand.whole.name;
    if (name != "x_lengths_extremes" && name != "y_lengths_extremes") continue;
    const Index most = name[0] == 'x' ? n : m;
    for (const Index length : {operand.whole.index_at(0), operand.whole.index_at(1)}) {
      if (length >= 1 && length <= most) continue;
      call.constants.refuse(name[0], "_lengths holds ", length, ", and must be from 1 to ", most);
    }
  }
  if (const Array* band = named(call.inputs, "band")) {
    std::vector<Index> ranges(band->size());
    for (Index k = 0; k < band->size(); ++k) ranges[k] = band->index_at(k);
    Array wide = *band;
    wide.data = ranges.data();
    wide.dtype = SOFTWARP_INT64;
    binding::Arguments arguments = call.constants;
    binding::check_indices(arguments.add("band", wide.as_c_array()), n, m);
  }
}

/// Cuts a call in host memory down to its real pairs, and returns whether there are any. The rest
/// of its results becomes 0, as the program adds up the copies of a summed gradient.
inline bool keep_own_pairs(Request& request) {
  if (request.whole_batch.empty()) return true;
  check_all_shards(request);
  std::vector<Stretch> own(request.whole_batch.size(), {0, 1});
  for (const auto& [places, letters] : request.operands) {
    const std::size_t axis = letters.find('.');
    if (places.name != "places" || axis >= own.size()) continue;
    own[axis] = stretch_of(places, axis, request.whole_batch[axis]);
  }

  const bool is_empty =
      std::any_of(own.begin(), own.end(), [](Stretch one) { return one.count == 0; });
  const auto cut = [&](Array& part, const Buffer& buffer) {
    for (std::size_t k = 0; k < std::min(own.size(), buffer.axes.size()); ++k) {
      if (buffer.axes[k] == '.') part.axes[k].extent = std::min(part.axes[k].extent, own[k].count);
    }
  };
  binding::Batched& call = request.call;
  for (const Buffer& operand : request.operands) {
    if (Array* part = named(call.inputs, operand.whole.name)) cut(*part, operand);
  }
  for (const Buffer& result : request.results) {
    Array& part = *named(call.outputs, result.whole.name);
    cut(part, result);
    const Index size = result.whole.size();
    if (is_empty || part.size() < size) std::memset(part.data, 0, size * part.item_bytes());
  }
  if (is_empty) return false;

  if (call.triangle && own.size() >= 2) {
    const Stretch rows = own[own.size() - 2];
    std::vector<Index> first_columns;
    for (Index row = rows.first; row < rows.first + rows.count; ++row) {
      const Index column = call.triangle->empty() ? row : call.triangle->at(row);
      first_columns.push_back(column - own.back().first);
    }
    call.triangle = first_columns;
  }
  return true;
}

}  // namespace softwarp::xla
