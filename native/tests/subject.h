// The library under test. Problems reach it through the C API, each function of which is a thin
// layer over its C++ namesake, so that a test covers both, and both dtypes, with no template.
#pragma once

#include "array.h"
#include "reference.h"

namespace softwarp::testing {

/// How a problem is run.
struct Setting {
  std::string isa;
  int dtype = SOFTWARP_FLOAT64;
  int threads = 1;
  Layout inputs;
  Layout outputs;
  softwarp_workspace* workspace = nullptr;

  [[nodiscard]] bool single() const { return dtype == SOFTWARP_FLOAT32; }
  [[nodiscard]] std::string description() const;
};

/// Both dtypes, on each instruction set that the processor has.
std::vector<Setting> every_setting();

/// All of those. With SOFTWARP_TEST_IN_TURN, each dtype on the next of the instruction sets.
std::vector<Setting> settings_to_test();

/// A problem's arguments, in memory.
struct Arguments {
  Array x;
  Array y;
  Array ranges;
  Array x_lengths;
  Array y_lengths;
  Array pairs;
  Array vx;
  Array vy;
  Array weights;
  softwarp_moves moves;
  softwarp_options options{};

  Arguments(const Problem& problem, const Setting& setting);
};

/// Fails the test with the library's message.
void check_ok(softwarp_status status);

/// The gradients that a call asks for.
struct Wanted {
  bool x = true;
  bool y = true;
  bool numbers = true;  ///< those in gamma and the warp penalty
};

/// One call on series. What it does not ask for is empty, as the alignment is.
Results compute_once(const Problem& problem, const Setting& setting, const Wanted& wanted = {});

/// Soft-DTW and the divergence take several calls, each of which can go its own way through the
/// library. Fails the test if their values differ by a bit, or if a call writes an input.
Results compute(const Problem& problem, const Setting& setting);

/// The status of the call that `compute_once` makes, or for costs of the one for their value.
softwarp_status status_of(const Problem& problem, const Setting& setting);

/// That the best path of a single pair has the cells in which its hard alignment is not 0. With no
/// such cell, or with NaN, the call must be refused.
void check_best_path(const Problem& problem, const Setting& setting, const Block& hard_alignment);

/// Each pair of `got` is within `relative` * max(|wanted|, `floor`) of `wanted`, in the L2 norm,
/// and has its NaNs and infinities. Does nothing if `wanted` is empty.
void check_close(const char* name, const Block& got, const Block& wanted, double relative,
                 double floor);

/// The accuracy that the documentation promises.
void check_close(const Problem& problem, const Setting& setting, const Results& got,
                 const Results& wanted);

void check_same_bits(const Block& got, const Block& wanted);

/// For two results of the library, which would also agree if both were NaN: fails on any NaN.
void check_same_numbers(const Block& got, const Block& wanted);
void check_same_numbers(const Results& got, const Results& wanted);

/// In every setting.
void check_against(const Problem& problem, const Results& wanted);
void check_against_recurrence(const Problem& problem);

}  // namespace softwarp::testing
