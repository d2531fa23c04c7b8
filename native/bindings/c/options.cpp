#include "bindings/c/options.h"

#include <algorithm>
#include <cstring>

#include "api/checks.h"

namespace softwarp::binding {
namespace {

/// The size of softwarp_options in the first release, and one that no release will reach.
constexpr std::size_t least_size = offsetof(softwarp_options, isa) + sizeof(const char*);
constexpr std::size_t greatest_size = 1024;

void check_size(const char* caller, std::size_t size) {
  if (size >= least_size && size <= greatest_size) return;
  detail::refuse(caller,
                 detail::text("options has size ", size,
                              "; start with softwarp_options_init(&options, sizeof options)"));
}

void poll_caller(void* context) {
  const auto& given = *static_cast<const softwarp_options*>(context);
  if (given.poll(given.poll_context) != 0) throw Interrupted();
}

}  // namespace

void write_defaults(softwarp_options* options, std::size_t size) {
  if (options == nullptr) detail::refuse("options_init", "options is null");
  check_size("options_init", size);
  std::memset(options, 0, size);
  options->size = size;
  options->gamma = Options().gamma;
  options->band = SOFTWARP_NO_BAND;
}

softwarp_options completed(const char* caller, const softwarp_options& given) {
  check_size(caller, given.size);
  softwarp_options known{};
  std::memcpy(&known, &given, std::min(given.size, sizeof known));
  const auto* bytes = reinterpret_cast<const unsigned char*>(&given);
  for (std::size_t k = sizeof known; k < given.size; ++k) {
    if (bytes[k] != 0)
      detail::refuse(caller, "options sets a field that only a newer softwarp has");
  }
  return known;
}

Options options_of(softwarp_options& given, Arguments& arguments) {
  detail::Checks(arguments.caller).metric(given.metric);
  Options options;
  options.gamma = given.gamma;
  options.metric = static_cast<Metric>(given.metric);
  options.warp_penalty = given.warp_penalty;
  if (given.band != SOFTWARP_NO_BAND) options.band = given.band;
  options.threads = given.threads;
  if (given.workspace != nullptr) options.workspace = &given.workspace->inner;
  if (given.poll != nullptr) options.poll = poll_caller;
  options.poll_context = &given;
  options.isa = given.isa;
  if (given.ranges != nullptr) arguments.add("band", *given.ranges);
  if (given.x_lengths != nullptr) arguments.add("x_lengths", *given.x_lengths);
  if (given.y_lengths != nullptr) arguments.add("y_lengths", *given.y_lengths);
  if (given.pairs != nullptr) arguments.add("pairs", *given.pairs);
  return options;
}

}  // namespace softwarp::binding
