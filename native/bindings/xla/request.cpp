#include "bindings/xla/request.h"

#include <algorithm>
#include <charconv>
#include <cstring>

namespace softwarp::xla {
namespace {

std::string_view view_of(const void* text) {
  const auto& [bytes, size] = *static_cast<const ffi::Text*>(text);
  return {bytes, size};
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(' ', begin), text.size());
    words.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return words;
}

/// 0 for a type that the library lacks.
int dtype_of(ffi::DataType type) {
  if (type == ffi::DataType::f32) return SOFTWARP_FLOAT32;
  if (type == ffi::DataType::f64) return SOFTWARP_FLOAT64;
  if (type == ffi::DataType::s64) return SOFTWARP_INT64;
  return type == ffi::DataType::s32 ? binding::int32_dtype : 0;
}

}  // namespace

Request::Request(const ffi::Frame& frame) {
  const ffi::Attributes& given = frame.attributes;
  for (Index k = 0; k < given.count; ++k) {
    const std::string_view name = view_of(given.names[k]);
    if (given.types[k] == ffi::AttributeType::string) {
      read_text(name, view_of(given.values[k]), frame);
    } else if (given.types[k] == ffi::AttributeType::scalar) {
      read_number(name, *static_cast<const ffi::Scalar*>(given.values[k]));
    } else {
      call.constants.refuse("the attribute ", name, " is neither a number nor a string");
    }
  }
  if (!results.empty() && results.back().whole.name == "workspace") {
    workspace = results.back().whole;
    results.pop_back();
  }
  for (const Buffer& operand : operands) {
    const std::string_view name = operand.whole.name;
    const bool describes_shards = name == "places" || name.find("_extremes") != std::string::npos;
    if (!describes_shards) call.inputs.push_back(part_in_use(operand));
  }
  for (const Buffer& result : results) call.outputs.push_back(part_in_use(result));
}

void Request::read_text(std::string_view name, std::string_view text, const ffi::Frame& frame) {
  if (name == "operation") call.operation = text;
  else if (name == "caller") call.constants.caller = (caller_ = text).c_str();
  else if (name == "operands") operands = described(text, frame.operands);
  else if (name == "results") results = described(text, frame.results);
  else if (name == "triangle") call.triangle = integers(text);
  else if (name == "whole_batch") whole_batch = integers(text);
  else if (name == "if_nan_in_x") warnings.push_back({"x", text});
  else if (name == "if_nan_in_y") warnings.push_back({"y", text});
  else if (name == "moves" || name == "x_slack" || name == "y_slack")
    call.constants.add(name, reals(text));
  else call.constants.add(name, text);
}

void Request::read_number(std::string_view name, const ffi::Scalar& number) {
  if (number.dtype == ffi::DataType::f64) {
    call.constants.add(name, *static_cast<const double*>(number.value));
  } else if (number.dtype != ffi::DataType::s64) {
    call.constants.refuse("the attribute ", name, " is neither an int64 nor a float64");
  } else if (name == "workspace_limit") {
    workspace_limit = static_cast<std::size_t>(*static_cast<const Index*>(number.value));
  } else {
    call.constants.add(name, *static_cast<const Index*>(number.value));
  }
}

std::vector<Buffer> Request::described(std::string_view names, const ffi::Buffers& buffers) const {
  std::vector<Buffer> found;
  const std::vector<std::string_view> words = words_of(names);
  if (static_cast<Index>(words.size()) != buffers.count) {
    call.constants.refuse("the custom call has ", buffers.count, " arrays for the names ", names);
  }
  for (const std::string_view word : words) {
    const ffi::Buffer& given = *buffers.items[found.size()];
    const std::size_t colon = std::min(word.find(':'), word.size());
    Buffer buffer{{word.substr(0, colon), given.data, dtype_of(given.dtype), {}},
                  word.substr(std::min(colon + 1, word.size()))};
    for (Index k = 0; k < given.rank; ++k) buffer.whole.axes.push_back({given.shape[k], 0});
    buffer.whole.make_contiguous();
    if (buffer.axes.size() > buffer.whole.axes.size()) {
      call.constants.refuse("the custom call's ", word, " has only ", given.rank, " axes");
    }
    found.push_back(std::move(buffer));
  }
  return found;
}

std::vector<Index> Request::integers(std::string_view text) const {
  std::vector<Index> numbers;
  for (const std::string_view word : words_of(text)) {
    const char* const end = word.data() + word.size();
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it gets the end too
    if (std::from_chars(word.data(), end, numbers.emplace_back()).ptr != end) {
      call.constants.refuse("the custom call has ", word, " where an integer belongs");
    }
  }
  return numbers;
}

binding::Numbers Request::reals(std::string_view text) const {
  binding::Numbers numbers{};
  for (const Index bits : integers(text)) {
    if (numbers.count == numbers.items.size())
      call.constants.refuse("the custom call has too many numbers in ", text);
    std::memcpy(&numbers.items[numbers.count++], &bits, sizeof bits);
  }
  return numbers;
}

Array part_in_use(const Buffer& buffer) {
  Array part = buffer.whole;
  for (std::size_t k = buffer.axes.size(); k-- > 0;) {
    if (buffer.axes[k] == 'c') part.axes[k].extent = 1;
    if (buffer.axes[k] == '-') part.axes.erase(part.axes.begin() + static_cast<Index>(k));
  }
  return part;
}

}  // namespace softwarp::xla
