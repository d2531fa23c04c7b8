// The moves and slack that tests choose among.
#pragma once

#include "problem.h"

namespace softwarp::testing {

inline constexpr Index any = SOFTWARP_ANY_SLACK;

inline constexpr softwarp_moves symmetric2{{2, 1, 1}, {0, 0, 0}};
inline constexpr softwarp_moves monotonic{{1, 1, 1}, {0, infinity, 0}};
inline constexpr softwarp_moves penalised{{1, 1, 1}, {0.25, 0.5, -0.25}};
inline constexpr softwarp_moves lopsided{{1.5, 0.5, 2}, {-0.25, 0.75, 0}};

struct Slacks {
  softwarp_slack x;
  softwarp_slack y;
};

inline void set_slack(Problem& problem, const Slacks& slack) {
  problem.x_slack = slack.x;
  problem.y_slack = slack.y;
}

}  // namespace softwarp::testing
