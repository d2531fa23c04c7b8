// The choice among a pair's end cells, which follows the forward sweep. The value is the soft
// minimum of their R, and each starts the backward sweep with its share of the mass.
//
// The work is in double, and is dealt out to a team: one thread of a CPU, or a warp. A team has a
// `size`, each member its `rank`, and all get the `sum` or the `least` of a number from each.
#pragma once

#include "kernel/recurrence.h"

namespace softwarp::kernel {

template <class T, int Terms, class Team>
class Ends {
 public:
  /// `states` is [end][part], normalised, in the order of Band::end_number.
  SOFTWARP_INLINE Ends(const Recurrence<T>& recurrence, const T* states, std::int64_t count,
                       const Team& team)
      : recurrence_(recurrence),
        states_(states),
        count_(count),
        team_(team),
        per_unit_(1 / static_cast<double>(recurrence.parameters.unit)) {
    find_lead();
    if (recurrence.cell.hard) return;
    for (std::int64_t end = team_.rank(); end < count_; end += Team::size) {
      const Jet weight = end == lead_ ? Jet{} : over_lead(end);
      for (int set = 0; set < Terms; ++set) rest_[set] += weight[set];
    }
    for (int set = 0; set < Terms; ++set) rest_[set] = team_.sum(rest_[set]);
  }

  /// See Recurrence::result.
  [[nodiscard]] SOFTWARP_INLINE Result result(const Band& band, T lowest) const {
    const T* lead = state(lead_);
    if (recurrence_.cell.hard) return recurrence_.result(band, lead, 1, lowest);
    const T all[] = {static_cast<T>(lead[0] * (1 + rest_[0])), lead[1]};
    return recurrence_.result(band, all, 1, lowest);
  }

  /// For the hard cell, the end of the best path.
  [[nodiscard]] SOFTWARP_INLINE std::int64_t lead() const { return lead_; }

  /// Writes the masses, [end][term], with 0 for any that is negligible.
  SOFTWARP_INLINE void share_out(T* masses, T negligible) const {
    for (std::int64_t end = team_.rank(); end < count_; end += Team::size) {
      const Jet share = share_of(end);
      const bool counts = static_cast<T>(share[0]) > negligible;
      for (int set = 0; set < Terms; ++set) {
        masses[end * Terms + set] = counts ? static_cast<T>(share[set]) : 0;
      }
    }
  }

  /// The entropy of the choice, and its change along the first direction.
  [[nodiscard]] SOFTWARP_INLINE Pack<double, 2> entropy() const {
    Pack<double, 2> sums{};
    if (recurrence_.cell.hard) return sums;
    const double log_total = ::log1p(rest_[0]);
    for (std::int64_t end = team_.rank(); end < count_; end += Team::size) {
      const Jet share = share_of(end);
      if (!(share[0] > 0)) continue;
      const double surprise = end == lead_ ? log_total : -logarithm<Double>(share[0]);
      sums[0] += share[0] * surprise;
      if constexpr (Terms > 1) sums[1] += share[1] * surprise;
    }
    return {team_.sum(sums[0]), team_.sum(sums[1])};
  }

 private:
  using Double = ScalarArithmetic<double>;
  using Jet = Pack<double, Terms>;

  [[nodiscard]] SOFTWARP_INLINE const T* state(std::int64_t end) const {
    return states_ + end * recurrence_.cell.parts;
  }

  /// The first of the best ends. For the soft cell, any within a factor of 2 of the best will do.
  SOFTWARP_INLINE void find_lead() {
    double best = Format<double>::infinity;
    for (std::int64_t end = team_.rank(); end < count_; end += Team::size) {
      const double own = recurrence_.cell.hard ? state(end)[0] : -state(end)[1];
      if (!(own < best)) continue;
      best = own;
      lead_ = end;
    }
    const bool has_best = best == team_.least(best);
    lead_ = static_cast<std::int64_t>(team_.least(static_cast<double>(has_best ? lead_ : count_)));
    if (recurrence_.cell.hard) return;
    lead_inverse_ = 1 / static_cast<double>(state(lead_)[0]);
    lead_exponent_ = state(lead_)[1] * per_unit_;
  }

  /// An end's Z over the lead's, which is the exponential of a difference of jets.
  [[nodiscard]] SOFTWARP_INLINE Jet over_lead(std::int64_t end) const {
    const T* own = state(end);
    Jet ratio{Double::align(own[0] * lead_inverse_, own[1] * per_unit_, lead_exponent_)};
    if (Terms > 1 && !(ratio[0] > 0)) return {};  // a direction may hold NaN where no path goes
    for (int set = 1; set < Terms; ++set) {
      const int others = set & (set - 1);
      for (int part = others;; part = (part - 1) & others) {
        const int term = 1 + (set ^ part);
        ratio[set] += ratio[part] * (static_cast<double>(own[term]) - state(lead_)[term]);
        if (part == 0) break;
      }
    }
    return ratio;
  }

  /// Its Z over that of all, which is a quotient of jets.
  [[nodiscard]] SOFTWARP_INLINE Jet share_of(std::int64_t end) const {
    if (recurrence_.cell.hard) return {end == lead_ ? 1.0 : 0.0};
    const double inverse = 1 / (1 + rest_[0]);
    Jet share = end == lead_ ? Jet{1} : over_lead(end);
    for (int set = 0; set < Terms; ++set) {
      for (int part = set; part > 0; part = (part - 1) & set) {
        share[set] -= rest_[part] * share[set ^ part];
      }
      share[set] *= inverse;
    }
    return share;
  }

  const Recurrence<T>& recurrence_;
  const T* states_;
  std::int64_t count_;
  Team team_;
  double per_unit_;
  std::int64_t lead_ = 0;
  double lead_inverse_ = 0;  ///< of its mantissa
  double lead_exponent_ = 0;
  Jet rest_{};  ///< the sum over the other ends of `over_lead`
};

}  // namespace softwarp::kernel
