#include "bindings/flat.h"
#include "bindings/operations.h"

namespace softwarp::binding {
namespace {

std::size_t run_flat(std::string_view operation, Arguments arguments, cuda::Launch launch) {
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

}  // namespace

/// The copies lie at the head of the workspace.
std::size_t run_on_stream(const Batched& call, cuda::Launch launch) {
  Flat flat(call, false);
  detail::Arena measure(nullptr);
  flat.lay_out(measure);
  if (measure.used() >= 0x1p52) throw OutOfMemory(measure.used());
  const auto head = static_cast<std::size_t>(measure.used());
  if (launch.size_only) return head + run_flat(call.operation, flat.arguments(), launch);

  const char* const caller = call.constants.caller;
  detail::Checks(caller).workspace(launch, head);
  auto* const workspace = static_cast<std::byte*>(launch.workspace);
  detail::Arena arena(workspace);
  flat.lay_out(arena);
  launch.workspace = workspace + head;
  launch.workspace_bytes -= head;
  if (launch.workspace_bytes == 0) launch.workspace = nullptr;

  for (const detail::Copy& copy : flat.copies_in()) cuda::run(copy, caller, launch);
  const std::size_t used = run_flat(call.operation, flat.arguments(), launch);
  for (const detail::Copy& copy : flat.copies_out()) cuda::run(copy, caller, launch);
  return head + used;
}

}  // namespace softwarp::binding
