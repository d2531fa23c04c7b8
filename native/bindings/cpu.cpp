// Apart from cuda.cpp, so that a C program links to no CUDA from a static library.
#include "bindings/operations.h"

namespace softwarp::binding {

void run_on_cpu(std::string_view operation, Arguments& arguments, Options options) {
  with_task(operation, arguments, options, {},
            [&](const auto& task) { detail::run_on_cpu(task, options); });
}

void check_indices(Arguments& arguments, Index n, Index m) {
  Options options;
  read_options(arguments, options);
  const detail::Checks check(arguments.caller);
  check.optional("the band's ranges", options.ranges, {n, 2});
  check.indices({0, 0, 0, n, m, {}, options.x_lengths, options.y_lengths, -1, options.ranges});
}

}  // namespace softwarp::binding
