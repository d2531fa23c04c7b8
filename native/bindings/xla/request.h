// What a custom call asks for. python/softwarp/_core/custom_call.py writes the attributes, and
// describes them. Stored programs hold them, so what this reads must keep its meaning.
#pragma once

#include <string>

#include "bindings/batched.h"
#include "bindings/xla/ffi.h"

namespace softwarp::xla {

using binding::Array;

/// An operand or a result.
struct Buffer {
  Array whole;
  /// A letter for each of its first axes, in a call that XLA may have cut into shards.
  std::string_view axes;
};

/// A warning that is due if a series holds NaN.
struct Warning {
  std::string_view series;
  std::string_view message;
};

class Request {
 public:
  /// Points into the frame.
  explicit Request(const ffi::Frame& frame);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request() = default;

  binding::Batched call;
  std::vector<Buffer> operands;
  std::vector<Buffer> results;
  std::vector<Index> whole_batch;  ///< of a call in shards
  std::vector<Warning> warnings;
  std::optional<Array> workspace;
  std::size_t workspace_limit = 0;

 private:
  void read_text(std::string_view name, std::string_view text, const ffi::Frame& frame);
  void read_number(std::string_view name, const ffi::Scalar& number);
  [[nodiscard]] std::vector<Buffer> described(std::string_view names,
                                              const ffi::Buffers& buffers) const;
  [[nodiscard]] std::vector<Index> integers(std::string_view text) const;
  [[nodiscard]] binding::Numbers reals(std::string_view text) const;

  std::string caller_;
};

/// The part of a buffer that the operation sees: the first of its copies, without the axes that
/// were added for XLA's sake.
Array part_in_use(const Buffer& buffer);

}  // namespace softwarp::xla
