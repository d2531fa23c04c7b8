// The choice among the end cells of a group's members.
#pragma once

#include "cpu/kernels.h"
#include "kernel/ends.h"

namespace softwarp::cpu {

/// The team of kernel/ends.h.
template <class V>
struct OneThread {
  static constexpr int size = 1;
  static SOFTWARP_INLINE int rank() { return 0; }
  static SOFTWARP_INLINE V sum(V own) { return own; }
  static SOFTWARP_INLINE V least(V own) { return own; }
};

/// `Doubles` are the instruction set's lanes of doubles, which take floats in two turns.
template <class Doubles, int Terms, class T>
EndChoices choose_ends(const EndCells<T>& cells) {
  using Ends = kernel::Ends<Doubles, T, Terms, OneThread<typename Doubles::Vector>>;
  EndChoices choices;
  for (int lane = 0; lane < cells.pitch; lane += Doubles::count) {
    const Ends ends(*cells.recurrence, cells.states + lane, cells.pitch, cells.count);
    Doubles::store(choices.lead + lane, ends.chosen().lead);
    Doubles::store(choices.total + lane, ends.chosen().total);
    if (cells.masses == nullptr) continue;
    ends.share_out(cells.masses + lane, Doubles::load(cells.negligible + lane));
    if (!cells.tally) continue;
    const auto entropy = ends.entropy();
    for (int term = 0; term < 2; ++term)
      Doubles::store(choices.entropy[term] + lane, entropy[term]);
  }
  return choices;
}

}  // namespace softwarp::cpu
