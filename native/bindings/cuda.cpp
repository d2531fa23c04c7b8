#include "bindings/operations.h"

namespace softwarp::binding {

std::size_t run_on_stream(std::string_view operation, Arguments& arguments, cuda::Launch launch) {
  const auto on_device = [&](std::string_view name) {
    const Values number = arguments.values(name);
    return number.floats.given() ? cuda::Scalar(number.floats.data) : number.doubles.data;
  };
  launch.gamma = on_device("gamma");
  launch.warp_penalty = on_device("warp_penalty");
  Options options;
  return with_task(operation, arguments, options, launch,
                   [&](const auto& task) { return detail::run_on_stream(task, launch); });
}

}  // namespace softwarp::binding
