// The functions of the C API by number, for the Cython module. python/softwarp/cython_api.pxd lists
// them. The module links to this, so it is exported; it is no part of the public API.
#pragma once

#include "softwarp/c_api.h"

namespace softwarp::binding {

SOFTWARP_API softwarp_status run_numbered(int function, const softwarp_array* arrays, int count,
                                          const softwarp_options* options);

}  // namespace softwarp::binding
