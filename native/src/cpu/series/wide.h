// The wide form of packing.h.
#pragma once

#include "cpu/series/narrow.h"
#include "cpu/worker.h"

namespace softwarp::cpu {

/// A wide step is whole vectors of channels, and then any planes of a step of length 1.
template <class T>
class WideSteps {
 public:
  /// With the kernels of the whole instruction set, and not of its half.
  WideSteps(const PackingPlan& plan, const Kernels<T>& whole);

  const Kernels<T>& kernels;
  Index vectors;
  Index stride;

  /// Both return whether the series is finite. Packing also gives steps length 1 if they need it.
  bool copy(const Steps<const T>& series, T scale, T* steps) const;
  bool pack(const Steps<const T>& series, T scale, T* steps) const;
  void pack_direction(const Steps<const T>& direction, T scale, const T* steps, T* packed) const;

  [[nodiscard]] StepBlocks blocks(Index count) const {
    return {count, stride, vectors, kernels.lanes};
  }
  [[nodiscard]] Places<T> places(T* steps) const { return {steps, 1, stride}; }

 private:
  const PackingPlan& plan_;
};

/// Wide series that have many short partners are packed once, as that would take longer than a
/// pair.
template <class T>
class SharedSteps {
 public:
  SharedSteps(const detail::Task<T>& task, const PackingPlan& plan, const Kernels<T>& kernels,
              detail::Buffer& buffer, Worker& worker);

  /// Null if the series is not packed here, as one with bad data is not.
  [[nodiscard]] const T* of_x(Index series) const { return x_ == nullptr ? nullptr : x_[series]; }
  [[nodiscard]] const T* of_y(Index series) const { return y_ == nullptr ? nullptr : y_[series]; }

 private:
  const T** x_ = nullptr;
  const T** y_ = nullptr;
};

template <class T>
class Wide final : public Packing<T> {
 public:
  /// `kernels` are those of the group's lanes, and `whole` those of the whole instruction set.
  Wide(const PackingPlan& plan, const Kernels<T>& kernels, const Kernels<T>& whole,
       detail::Scratch& memory)
      : plan_(plan), kernels_(kernels), form_(plan, whole), memory_(memory) {}

  void open(const Grid& grid, const Sides<Input<T>>* inputs, bool* valid) override;
  [[nodiscard]] Both<const T> tags(const Grid& grid, const Tile& tile) const override;
  const LiveTicks<T>* prune(const Tile& tile, const TileScratch<T>& scratch,
                            const Alignment<T>& alignment, LiveTicks<T>& room) const override;
  void sums(const Grid& grid, const Tile& tile, TileScratch<T>& scratch, const LiveTicks<T>* live,
            T* sums, T* products) const override;
  void add_slopes(const Grid& grid, const Tile& tile, const LiveTicks<T>* live, const T* pull,
                  Layer from, Layer to) override;
  void open_gradients(const Grid& grid, Sides<bool> wanted) override;
  void finish_gradients(const Grid& grid) override;
  [[nodiscard]] Places<T> gradient(const Grid& grid, int member, bool of_rows) const override;

 private:
  /// A lane's cells in some ticks of a tile.
  struct Cells {
    int member;
    Index row;
    Index column;
    Index place;  ///< in the tile
    Patch<T> patch;
  };

  template <class Ticks, class Visit>
  void each_lane(const Grid& grid, const Tile& tile, const Ticks& ticks, const Visit& visit) const;
  [[nodiscard]] Both<T> corner(const Cells& cells, Layer layer) const;
  void lay_out(const Grid& grid, const Sides<Input<T>>* inputs, detail::Arena& arena);
  void transpose(const Grid& grid, Layer layer, Both<T> planes) const;
  void copy_tags(const Grid& grid, int member, const Input<T>& input, bool of_rows);

  const PackingPlan& plan_;
  const Kernels<T>& kernels_;
  WideSteps<T> form_;
  const WideKernels<T>& tile_kernels_ =
      form_.kernels.metrics[static_cast<int>(plan_.metric_number)].wide;
  detail::Scratch& memory_;
  bool narrow_sums_ = !has_wide_costs(plan_.channels, form_.kernels.lanes);
  Planes planes_;
  Both<T> tags_{};
  Both<T> narrow_steps_{};  ///< these two are copies, for narrow sums
  Both<T> narrow_direction_{};
  std::array<Layers<T>, max_lanes> layers_;  ///< of each member
};

}  // namespace softwarp::cpu
