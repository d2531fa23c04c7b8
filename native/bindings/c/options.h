// softwarp_options, which a caller may have compiled with fewer fields than the library, or more.
#pragma once

#include <exception>

#include "bindings/arguments.h"
#include "softwarp/options.h"
#include "softwarp/workspace.h"

struct softwarp_workspace {
  softwarp::Workspace inner;
};

namespace softwarp::binding {

/// Thrown when the caller's poll asks for the end.
struct Interrupted : std::exception {};

/// See softwarp_options_init.
void write_defaults(softwarp_options* options, std::size_t size);

/// Returns all the fields that the library has. Those that the caller lacks are 0.
softwarp_options completed(const char* caller, const softwarp_options& given);

/// Returns the options that are no arrays, and adds the others to the arguments. `given` must
/// outlive the call.
Options options_of(softwarp_options& given, Arguments& arguments);

}  // namespace softwarp::binding
