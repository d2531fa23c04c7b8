#include "runner.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <vector>

namespace softwarp::testing {
namespace {

struct Test {
  const char* name;
  void (*body)();

  bool matches(const char* pattern) const { return std::strstr(name, pattern) != nullptr; }
};

std::vector<Test>& tests() {
  static std::vector<Test> all;
  return all;
}

thread_local std::vector<std::string> contexts;

bool passes(const Test& test) {
  const auto start = std::chrono::steady_clock::now();
  try {
    test.body();
  } catch (const std::exception& error) {
    std::printf("FAILED  %s\n    %s\n", test.name, error.what());
    return false;
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  std::printf("ok %5.1fs %s\n", taken.count(), test.name);
  return true;
}

}  // namespace

bool add_test(const char* name, void (*body)()) noexcept {
  tests().push_back({name, body});
  return true;
}

void fail(const std::string& message) {
  std::string report = message;
  for (const std::string& context : contexts) report += "\n    with " + context;
  throw std::runtime_error(report);
}

void check(bool holds, const char* condition, const char* file, int line) {
  if (!holds) fail(std::string(file) + ':' + std::to_string(line) + ": " + condition);
}

Context::Context(const std::string& description) { contexts.push_back(description); }

Context::~Context() { contexts.pop_back(); }

void check_contains(const std::string& message, const std::string& part) {
  if (message.find(part) == std::string::npos) fail('"' + message + "\" lacks \"" + part + '"');
}

int run_tests(const char* const* patterns, int count) {
  for (int k = 0; k < count; ++k) {
    const auto chosen = [&](const Test& test) { return test.matches(patterns[k]); };
    if (std::any_of(tests().begin(), tests().end(), chosen)) continue;
    std::printf("no test has \"%s\" in its name\n", patterns[k]);
    return 1;
  }

  int run = 0;
  int failed = 0;
  for (const Test& test : tests()) {
    bool chosen = count == 0;
    for (int k = 0; k < count; ++k) chosen |= test.matches(patterns[k]);
    if (!chosen) continue;
    ++run;
    failed += passes(test) ? 0 : 1;
    std::fflush(stdout);
  }
  std::printf("%d passed, %d failed\n", run - failed, failed);
  return run == 0 ? 1 : failed;
}

}  // namespace softwarp::testing
