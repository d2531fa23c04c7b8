// The CPU back end.
#pragma once

#include "core/task.h"

namespace softwarp::cpu {

/// Of the options, it reads `threads`, `workspace`, `poll` and `isa`.
template <class T>
void run(const detail::Task<T>& task, const Options& options);

template <class T>
void run(const detail::Softmin<T>& task);

}  // namespace softwarp::cpu
