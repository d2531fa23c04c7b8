// Apart from cuda.cpp, so that a C program links to no CUDA from a static library.
#include "bindings/flat.h"
#include "bindings/operations.h"

namespace softwarp::binding {
namespace {

void run_all(const std::vector<detail::Copy>& copies) {
  for (const detail::Copy& copy : copies) {
    const Index size = copy.size();
    const Index row = copy.axes[copy.rank - 1].extent;
    for (Index first = 0; first < size; first += row) copy.run(first, row);
  }
}

}  // namespace

void run_on_cpu(std::string_view operation, Arguments& arguments, Options options) {
  with_task(operation, arguments, options, {},
            [&](const auto& task) { detail::run_on_cpu(task, options); });
}

void run_on_cpu(const Batched& call, const Options& options) {
  Flat flat(call, true);
  detail::Buffer memory;
  memory.allocate([&](detail::Arena& arena) { flat.lay_out(arena); });
  run_all(flat.copies_in());
  flat.keep_triangle();
  Arguments arguments = flat.arguments();
  run_on_cpu(call.operation, arguments, options);
  flat.spread_triangle();
  run_all(flat.copies_out());
}

void check_indices(Arguments& arguments, Index n, Index m) {
  Options options;
  read_options(arguments, options);
  const detail::Checks check(arguments.caller);
  check.optional("the band's ranges", options.ranges, {n, 2});
  check.indices({0,
                 0,
                 0,
                 n,
                 m,
                 {},
                 options.x_lengths,
                 options.y_lengths,
                 {},
                 options.ranges,
                 check.slack("x_slack", options.x_slack),
                 check.slack("y_slack", options.y_slack)});
}

}  // namespace softwarp::binding
