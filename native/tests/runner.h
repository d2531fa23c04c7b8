// A small test runner. Its program runs every test, or those whose names contain an argument.
#pragma once

#include <exception>
#include <string>

namespace softwarp::testing {

bool add_test(const char* name, void (*body)()) noexcept;

/// Ends the test.
[[noreturn]] void fail(const std::string& message);

void check(bool holds, const char* condition, const char* file, int line);

/// Describes a case, for a failure that happens while it lives.
class Context {
 public:
  explicit Context(const std::string& description);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();
};

void check_contains(const std::string& message, const std::string& part);

/// That `call` throws an Error whose message contains `part`.
template <class Error, class Call>
void check_throws(const std::string& part, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    check_contains(error.what(), part);
    return;
  }
  fail("nothing was thrown, in place of: " + part);
}

/// Returns the number of tests that failed, or 1 if none ran or a pattern chose none.
int run_tests(const char* const* patterns, int count);

}  // namespace softwarp::testing

#define TEST(name)                                                    \
  void name();                                                        \
  const bool name##_added = softwarp::testing::add_test(#name, name); \
  void name()

#define CHECK(condition) softwarp::testing::check((condition), #condition, __FILE__, __LINE__)
