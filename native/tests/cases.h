// Ways to vary a problem, and the checks that take it apart.
#pragma once

#include "subject.h"

namespace softwarp::testing {

inline constexpr std::array<int, 5> metrics{SOFTWARP_SQEUCLIDEAN, SOFTWARP_EUCLIDEAN,
                                            SOFTWARP_MANHATTAN, SOFTWARP_COSINE, SOFTWARP_GAK};

inline constexpr std::array vjp_kinds{Kind::soft_dtw_vjp, Kind::divergence_vjp};
inline constexpr std::array second_order_kinds{Kind::soft_dtw_hvp, Kind::divergence_hvp,
                                               Kind::dilate, Kind::sharp_divergence,
                                               Kind::mean_cost_divergence};
inline constexpr std::array vjp_and_second_order_kinds{
    Kind::soft_dtw_vjp, Kind::divergence_vjp,   Kind::soft_dtw_hvp,        Kind::divergence_hvp,
    Kind::dilate,       Kind::sharp_divergence, Kind::mean_cost_divergence};

/// The calls on series that give each pair its own gradients.
inline constexpr std::array per_pair_kinds{
    Kind::soft_dtw, Kind::divergence,       Kind::soft_dtw_hvp,        Kind::divergence_hvp,
    Kind::dilate,   Kind::sharp_divergence, Kind::mean_cost_divergence};

/// Goes through the hard cell, and the soft one without a penalty, with one, and with a reward.
void vary_cell(Problem& problem, Index turn);

/// Changes the moves and the slack as little as it takes for the problem's kind to accept them.
void suit_to_kind(Problem& problem);

void add_directions(Problem& problem, Index count, Random& random);

/// Gives the series and the directions of a pair these lengths, and NaN for padding. Pairs must be
/// one to one, and come in order.
void add_lengths(Problem& problem, Index n, Index m);

/// Lengths of `variety` sizes, from the whole down to a step or so.
void make_ragged(Problem& problem, Index variety, Random& random);

/// Lengths up to `spread` under the whole, which are near enough to be swept together.
void make_nearly_even(Problem& problem, Index spread, Random& random);

/// Gives the problem `x_count` and `y_count` new series, and draws its pairs from them.
void share_series(Problem& problem, Index x_count, Index y_count, bool listed, Random& random);

Block only(const Block& block, Index index);
Problem only(const Problem& problem, Index index);

/// In every setting, and for every `stride`th pair.
void check_same_bits_alone(const Problem& problem, Index stride = 1);

/// That no result depends on which others are asked for, in any setting.
void check_outputs_left_out(const Problem& problem);

}  // namespace softwarp::testing
