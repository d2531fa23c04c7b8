// Scaling steps to length 1, and the derivatives of that. u is a unit step.
#pragma once

#include "cpu/kernels.h"

namespace softwarp::cpu {

/// A narrow block has a step in each lane, and a wide one spreads one step over all of them.
template <class L, bool Wide>
struct UnitSteps {
  using T = typename L::Real;
  using V = typename L::Vector;

  /// Dividing by the largest channel keeps the squares in range, and gives parallel steps the same
  /// bits.
  static bool steps(const StepBlocks& blocks, const T* from, Index from_stride, T* steps) {
    const V zero = L::splat(0);
    const V one = L::splat(1);
    const auto given = [&](const Block& block, Index at) SOFTWARP_LAMBDA {
      return L::load(from + block.number * from_stride + (at - block.first));
    };
    V nan_or_zero = zero;
    const auto find_largest = [&](const Block& block) SOFTWARP_LAMBDA {
      const auto larger = [](V a, V b) SOFTWARP_LAMBDA { return L::max(a, b); };
      const V size = block.fold(larger, [&](V most, Index at) SOFTWARP_LAMBDA {
        return L::max(kernel::magnitude<L>(given(block, at)), most);
      });
      L::store(steps + block.after(tag_plane), size > zero ? one : zero);
      L::store(steps + block.after(largest_plane), size > zero ? size : one);
    };
    const auto find_rest = [&](const Block& block) SOFTWARP_LAMBDA {
      const V largest = L::load(steps + block.after(largest_plane));
      const V squares = block.sum([&](V sum, Index at) SOFTWARP_LAMBDA {
        const V part = given(block, at) / largest;
        L::store(steps + at, part);
        return L::fma(part, part, sum);
      });
      nan_or_zero += squares - squares;
      L::store(steps + block.after(inverse_rest_plane),
               squares > zero ? one / L::sqrt(squares) : zero);
    };
    each_block(blocks, find_largest, find_rest, [&](const Block& block) SOFTWARP_LAMBDA {
      const V inverse = L::load(steps + block.after(inverse_rest_plane));
      block.set(steps, [&](Index at) SOFTWARP_LAMBDA { return L::load(steps + at) * inverse; });
    });
    return !L::any(nan_or_zero);
  }

  /// Only the part of a direction at right angles to u turns it.
  static void direction(const StepBlocks& blocks, const T* steps, T* direction) {
    each_block(blocks, [&](const Block& block) SOFTWARP_LAMBDA {
      const V largest = L::load(steps + block.after(largest_plane));
      const V inverse = L::load(steps + block.after(inverse_rest_plane));
      const V along = block.dot(steps, direction);
      block.set(direction, [&](Index at) SOFTWARP_LAMBDA {
        return L::fma(-along, L::load(steps + at), L::load(direction + at)) * inverse / largest;
      });
      L::store(direction + block.after(0), along * inverse / largest);
    });
  }

  static void gradient(const StepBlocks& blocks, const T* steps, T* gradient) {
    each_block(blocks, [&](const Block& block) SOFTWARP_LAMBDA {
      const V along = block.dot(steps, gradient);
      const V inverse_length = block.inverse_length(steps);
      block.set(gradient, [&](Index at) SOFTWARP_LAMBDA {
        return L::fma(-along, L::load(steps + at), L::load(gradient + at)) * inverse_length;
      });
    });
  }

  /// The derivative of (g - u (u.g)) / length, in which g, u and the length all change.
  static void gradient_change(const StepBlocks& blocks, const T* steps, const T* turn,
                              const T* gradient, T* change) {
    each_block(blocks, [&](const Block& block) SOFTWARP_LAMBDA {
      const V growth = L::load(turn + block.after(0));
      const V along = block.dot(steps, gradient);
      const V radial = block.dot(steps, change) + block.dot(turn, gradient) - along * growth;
      const V inverse_length = block.inverse_length(steps);
      block.set(change, [&](Index at) SOFTWARP_LAMBDA {
        V sum = L::fma(-along, L::load(turn + at), L::load(change + at));
        sum = L::fma(-growth, L::load(gradient + at), sum);
        return L::fma(-radial, L::load(steps + at), sum) * inverse_length;
      });
    });
  }

 private:
  struct Block {
    Index number;
    Index first;
    Index end;
    Index stride;

    [[nodiscard]] SOFTWARP_INLINE Index after(int plane) const { return end + plane * stride; }

    template <class Value>
    SOFTWARP_INLINE void set(T* array, const Value& value) const {
      for (Index at = first; at < end; at += stride) L::store(array + at, value(at));
    }

    /// Takes `add(total, at)` over the planes from 0, in chains that `join` then brings together.
    template <class Join, class Add>
    [[nodiscard]] SOFTWARP_INLINE V fold(const Join& join, const Add& add) const {
      constexpr int chains = Wide ? 4 : 1;
      V totals[chains]{};
      Index at = first;
      for (; at + (chains - 1) * stride < end; at += chains * stride) {
        SOFTWARP_UNROLL
        for (int k = 0; k < chains; ++k) totals[k] = add(totals[k], at + k * stride);
      }
      if constexpr (!Wide) return totals[0];
      for (; at < end; at += stride) totals[0] = add(totals[0], at);
      SOFTWARP_UNROLL
      for (int k = 1; k < chains; ++k) totals[0] = join(totals[0], totals[k]);
      return L::reduce(totals[0], join);
    }

    template <class Add>
    [[nodiscard]] SOFTWARP_INLINE V sum(const Add& add) const {
      return fold([](V one, V other) SOFTWARP_LAMBDA { return one + other; }, add);
    }

    SOFTWARP_INLINE V dot(const T* a, const T* b) const {
      return sum([=](V total, Index at)
                     SOFTWARP_LAMBDA { return L::fma(L::load(a + at), L::load(b + at), total); });
    }

    SOFTWARP_INLINE V inverse_length(const T* steps) const {
      return L::load(steps + after(inverse_rest_plane)) / L::load(steps + after(largest_plane));
    }
  };

  /// Each stage takes a few blocks before the next begins, so that their latencies overlap.
  template <class... Stages>
  static SOFTWARP_INLINE void each_block(const StepBlocks blocks, const Stages&... stages) {
    constexpr Index together = 4;
    const Index stride = Wide ? L::count : blocks.plane_stride;
    for (Index begin = 0; begin < blocks.count; begin += together) {
      const auto run = [&](const auto& stage) SOFTWARP_LAMBDA {
        for (Index k = begin; k < begin + together && k < blocks.count; ++k) {
          const Index first = k * blocks.block_stride;
          stage(Block{k, first, first + blocks.planes * stride, stride});
        }
      };
      (run(stages), ...);
    }
  }
};

}  // namespace softwarp::cpu
