// The choice among a pair's end cells, which follows the forward sweep. The value is the soft
// minimum of their R, and each starts the backward sweep with its share of the mass.
//
// The work is in lanes of doubles, with a pair to each lane. It is dealt out to a team: one thread
// of a CPU, or a warp. A team has a `size`, each member its `rank`, and all get the `sum` or the
// `least` of a number from each.
#pragma once

#include "kernel/recurrence.h"

namespace softwarp::kernel {

/// For one pair, or for one in each lane.
template <class V>
struct ChosenEnd {
  V lead;   ///< the number of the first best end. For the soft cell, within a factor of 2 will do
  V total;  ///< the Z of all ends, over the lead's
};

/// See Recurrence::result. `states` are those of the ends, as below.
template <class T>
SOFTWARP_INLINE Result result_of(const ChosenEnd<double>& chosen, const Recurrence<T>& recurrence,
                                 const T* states, int pitch, const Band& band, T lowest) {
  const T* lead = states + static_cast<std::int64_t>(chosen.lead) * recurrence.cell.parts * pitch;
  if (recurrence.cell.hard) return recurrence.result(band, lead, pitch, lowest);
  const T all[] = {static_cast<T>(lead[0] * chosen.total), lead[pitch]};
  return recurrence.result(band, all, 1, lowest);
}

template <class L, class T, int Terms, class Team>
class Ends {
 public:
  using V = typename L::Vector;

  /// `states` is [end][part][pitch], normalised, in the order of Band::end_number. With a pitch of
  /// 1, all lanes have the same pair.
  SOFTWARP_INLINE Ends(const Recurrence<T>& recurrence, const T* states, int pitch,
                       std::int64_t count)
      : states_(states),
        pitch_(pitch),
        count_(count),
        parts_(recurrence.cell.parts),
        hard_(recurrence.cell.hard),
        per_unit_(L::splat(1 / static_cast<double>(recurrence.parameters.unit))) {
    find_lead();
    if (hard_) return;
    read_lead();
    each_end([&](std::int64_t end, V number) SOFTWARP_LAMBDA {
      const Jet ratio = over_lead(end);
      for (int set = 0; set < Terms; ++set) rest_[set] += number == lead_ ? V{} : ratio[set];
    });
    for (int set = 0; set < Terms; ++set) rest_[set] = Team::sum(rest_[set]);
  }

  [[nodiscard]] SOFTWARP_INLINE ChosenEnd<V> chosen() const { return {lead_, one() + rest_[0]}; }

  /// Writes the masses, [end][term][pitch], with 0 for any that is negligible.
  SOFTWARP_INLINE void share_out(T* masses, V negligible) const {
    const V least = L::max(negligible, L::splat(Format<T>::smallest));
    each_share([&](std::int64_t end, V /*number*/, const Jet& share) SOFTWARP_LAMBDA {
      for (int set = 0; set < Terms; ++set) {
        const auto mass = bit_cast<Numbers>(share[0] > least ? share[set] : V{});
        T* to = masses + (end * Terms + set) * pitch_;
        to[0] = static_cast<T>(mass[0]);
        if (pitch_ == 1) continue;
        for (int lane = 0; lane < lanes; ++lane) to[lane] = static_cast<T>(mass[lane]);
      }
    });
  }

  /// The entropy of the choice, and its change along the first direction.
  [[nodiscard]] SOFTWARP_INLINE Pack<V, 2> entropy() const {
    Pack<V, 2> sums{};
    if (hard_) return sums;
    const auto rest = bit_cast<Numbers>(rest_[0]);
    const V log_total = per_lane([&](int lane) SOFTWARP_LAMBDA { return ::log1p(rest[lane]); });
    each_share([&](std::int64_t /*end*/, V number, const Jet& share) SOFTWARP_LAMBDA {
      const V surprise = number == lead_ ? log_total : -logarithm<L>(share[0]);
      for (int set = 0; set < Terms && set < 2; ++set) {
        sums[set] += share[0] > V{} ? share[set] * surprise : V{};
      }
    });
    return {Team::sum(sums[0]), Team::sum(sums[1])};
  }

 private:
  // NOLINTNEXTLINE(bugprone-sizeof-expression): V may be one double
  static constexpr int lanes = sizeof(V) / sizeof(double);
  static_assert(L::unit == 1);
  using Numbers = Pack<double, lanes>;
  using Jet = Pack<V, Terms>;

  static SOFTWARP_INLINE V one() { return L::splat(1); }

  template <class Number>
  static SOFTWARP_INLINE V per_lane(const Number& number) {
    Numbers numbers;
    for (int lane = 0; lane < lanes; ++lane) numbers[lane] = number(lane);
    return bit_cast<V>(numbers);
  }

  [[nodiscard]] SOFTWARP_INLINE V state(std::int64_t end, int part) const {
    const T* first = states_ + (end * parts_ + part) * pitch_;
    if (pitch_ == 1) return L::splat(*first);
    return per_lane([&](int lane) SOFTWARP_LAMBDA { return first[lane]; });
  }

  /// Calls `visit(end, number)` for this member's ends. The number is the same, in each lane.
  template <class Visit>
  SOFTWARP_INLINE void each_end(const Visit& visit) const {
    for (std::int64_t end = Team::rank(); end < count_; end += Team::size) {
      visit(end, L::splat(static_cast<double>(end)));
    }
  }

  SOFTWARP_INLINE void find_lead() {
    V best = L::splat(Format<double>::infinity);
    each_end([&](std::int64_t end, V number) SOFTWARP_LAMBDA {
      const V own = hard_ ? state(end, 0) : -state(end, 1);
      lead_ = own < best ? number : lead_;
      best = L::min(own, best);
    });
    lead_ = Team::least(best == Team::least(best) ? lead_ : L::splat(static_cast<double>(count_)));
  }

  SOFTWARP_INLINE void read_lead() {
    const auto lead = bit_cast<Numbers>(lead_);
    for (int part = 0; part <= Terms; ++part) {
      lead_state_[part] = per_lane([&](int lane) SOFTWARP_LAMBDA {
        const auto end = static_cast<std::int64_t>(lead[lane]);
        return states_[(end * parts_ + part) * pitch_ + lane % pitch_];
      });
    }
    lead_state_[0] = one() / lead_state_[0];
    lead_state_[1] *= per_unit_;
  }

  /// An end's Z over the lead's, which is the exponential of a difference of jets.
  [[nodiscard]] SOFTWARP_INLINE Jet over_lead(std::int64_t end) const {
    Jet ratio{L::align(state(end, 0) * lead_state_[0], state(end, 1) * per_unit_, lead_state_[1])};
    SOFTWARP_NO_UNROLL
    for (int set = 1; set < Terms; ++set) {
      const int others = set & (set - 1);
      for (int part = others;; part = (part - 1) & others) {
        const int term = 1 + (set ^ part);
        ratio[set] += ratio[part] * (state(end, term) - lead_state_[term]);
        if (part == 0) break;
      }
      ratio[set] = ratio[0] > V{} ? ratio[set] : V{};  // a direction may be NaN where no path goes
    }
    return ratio;
  }

  /// Calls `visit(end, number, share)`. A share is its Z over that of all: a quotient of jets.
  template <class Visit>
  SOFTWARP_INLINE void each_share(const Visit& visit) const {
    const V inverse = one() / (one() + rest_[0]);
    each_end([&](std::int64_t end, V number) SOFTWARP_LAMBDA {
      Jet share = hard_ ? Jet{} : over_lead(end);
      SOFTWARP_NO_UNROLL
      for (int set = 0; set < Terms; ++set) {
        share[set] = number == lead_ ? L::splat(set == 0 ? 1 : 0) : share[set];
        for (int part = set; part > 0; part = (part - 1) & set) {
          share[set] -= rest_[part] * share[set ^ part];
        }
        share[set] *= inverse;
      }
      visit(end, number, share);
    });
  }

  const T* states_;
  int pitch_;
  std::int64_t count_;
  int parts_;
  bool hard_;
  V per_unit_;
  V lead_{};
  Pack<V, 1 + Terms> lead_state_{};  ///< with its mantissa inverted, and its exponent in bits
  Jet rest_{};                       ///< the sum over the other ends of `over_lead`
};

}  // namespace softwarp::kernel
