// softwarp_options, which a caller may have compiled with fewer fields than the library, or more.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>

#include "api/checks.h"
#include "bindings/arguments.h"
#include "softwarp/workspace.h"

struct softwarp_workspace {
  softwarp::Workspace inner;
};

namespace softwarp::binding {

/// Thrown when the caller's poll asks for the end.
struct Interrupted : std::exception {};

/// The size of softwarp_options in the first release, and one that no release will reach.
inline constexpr std::size_t least_size = offsetof(softwarp_options, isa) + sizeof(const char*);
inline constexpr std::size_t greatest_size = 1024;

inline void check_size(const char* caller, std::size_t size) {
  if (size >= least_size && size <= greatest_size) return;
  detail::refuse(caller, "options has size ", size,
                 "; start with softwarp_options_init(&options, sizeof options)");
}

inline void poll_caller(void* context) {
  const auto& given = *static_cast<const softwarp_options*>(context);
  if (given.poll(given.poll_context) != 0) throw Interrupted();
}

/// See softwarp_options_init.
inline void write_defaults(softwarp_options* options, std::size_t size) {
  if (options == nullptr) detail::refuse("options_init", "options is null");
  check_size("options_init", size);
  std::memset(options, 0, size);
  options->size = size;
  options->gamma = Options().gamma;
  options->band = SOFTWARP_NO_BAND;
}

/// Copies the fields that the library has to `given`, which starts as zeros and must outlive the
/// call. Returns the options that are no arrays, and adds the others to the arguments.
inline Options read(const softwarp_options* original, softwarp_options& given,
                    Arguments& arguments) {
  if (original == nullptr) return {};
  check_size(arguments.caller, original->size);
  std::memcpy(&given, original, std::min(original->size, sizeof given));
  const auto* bytes = reinterpret_cast<const unsigned char*>(original);
  for (std::size_t k = sizeof given; k < original->size; ++k) {
    if (bytes[k] != 0) arguments.refuse("options sets a field that only a newer softwarp has");
  }
  detail::Checks(arguments.caller).metric(given.metric);
  Options options;
  options.gamma = given.gamma;
  options.metric = static_cast<Metric>(given.metric);
  options.warp_penalty = given.warp_penalty;
  if (given.band != SOFTWARP_NO_BAND) options.band = given.band;
  options.band_fraction = given.band_fraction;
  options.threads = given.threads;
  if (given.workspace != nullptr) options.workspace = &given.workspace->inner;
  if (given.poll != nullptr) options.poll = poll_caller;
  options.poll_context = &given;
  options.isa = given.isa;
  if (given.moves != nullptr) {
    std::copy_n(given.moves->weights, 3, options.moves.weights.begin());
    std::copy_n(given.moves->penalties, 3, options.moves.penalties.begin());
  }
  options.x_slack = {given.x_slack.begin, given.x_slack.end};
  options.y_slack = {given.y_slack.begin, given.y_slack.end};
  arguments.add("ranges", given.ranges).add("pairs", given.pairs);
  arguments.add("x_lengths", given.x_lengths).add("y_lengths", given.y_lengths);
  return options;
}

}  // namespace softwarp::binding
