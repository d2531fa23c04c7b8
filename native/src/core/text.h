// The wording of errors.
#pragma once

#include <locale>
#include <sstream>
#include <stdexcept>
#include <string>

namespace softwarp::detail {

/// Joins words and numbers, whatever locale the program has set.
template <class... Parts>
[[gnu::cold]] std::string text(const Parts&... parts) {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn]] void refuse(const char* caller, const Parts&... reason) {
  throw std::invalid_argument(text(caller, ": ", reason...));
}

}  // namespace softwarp::detail
