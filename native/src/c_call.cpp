#include "c_call.h"

#include <cstring>

#include "text.h"

namespace softwarp::detail {
namespace {

static_assert(static_cast<int>(Metric::sqeuclidean) == SOFTWARP_SQEUCLIDEAN &&
              static_cast<int>(Metric::euclidean) == SOFTWARP_EUCLIDEAN &&
              static_cast<int>(Metric::manhattan) == SOFTWARP_MANHATTAN &&
              static_cast<int>(Metric::cosine) == SOFTWARP_COSINE);

/// The size of softwarp_options in the first release, and one that no release will reach.
constexpr std::size_t least_size = offsetof(softwarp_options, isa) + sizeof(const char*);
constexpr std::size_t greatest_size = 1024;

std::string dtype_name(int dtype) {
  if (dtype == SOFTWARP_FLOAT32) return "SOFTWARP_FLOAT32";
  if (dtype == SOFTWARP_FLOAT64) return "SOFTWARP_FLOAT64";
  return dtype == SOFTWARP_INT64 ? "SOFTWARP_INT64" : text("dtype ", dtype);
}

void poll_caller(void* context) {
  const auto& given = *static_cast<const softwarp_options*>(context);
  if (given.poll(given.poll_context) != 0) throw Interrupted();
}

}  // namespace

CCall::CCall(const char* operation, const softwarp_options* given) : check_(operation) {
  if (given == nullptr) return;
  read(*given);
  check_.metric(given_.metric);
  options_.gamma = given_.gamma;
  options_.metric = static_cast<Metric>(given_.metric);
  options_.warp_penalty = given_.warp_penalty;
  if (given_.band != SOFTWARP_NO_BAND) options_.band = given_.band;
  options_.ranges = optional<const Index, 2>("ranges", given_.ranges);
  options_.x_lengths = optional<const Index, 1>("x_lengths", given_.x_lengths);
  options_.y_lengths = optional<const Index, 1>("y_lengths", given_.y_lengths);
  options_.pairs = optional<const Index, 2>("pairs", given_.pairs);
  options_.threads = given_.threads;
  if (given_.workspace != nullptr) options_.workspace = &given_.workspace->inner;
  if (given_.poll != nullptr) options_.poll = poll_caller;
  options_.poll_context = &given_;
  options_.isa = given_.isa;
}

void CCall::write_defaults(softwarp_options* options, std::size_t size) const {
  not_null("options", options);
  known_size(size);
  std::memset(options, 0, size);
  options->size = size;
  options->gamma = Options().gamma;
  options->band = SOFTWARP_NO_BAND;
}

/// A caller that is older than the library lacks fields, which stay 0. A newer one must leave the
/// fields that the library lacks at 0.
void CCall::read(const softwarp_options& given) {
  known_size(given.size);
  std::memcpy(&given_, &given, std::min(given.size, sizeof given_));
  const auto* bytes = reinterpret_cast<const unsigned char*>(&given);
  for (std::size_t k = sizeof given_; k < given.size; ++k) {
    if (bytes[k] != 0) check_.refuse("options sets a field that only a newer softwarp has");
  }
}

void CCall::known_size(std::size_t size) const {
  if (size < least_size || size > greatest_size) {
    check_.refuse(text("options has size ", size,
                       "; start with softwarp_options_init(&options, sizeof options)"));
  }
}

bool CCall::holds_floats(const char* name, const softwarp_array* array) const {
  not_null(name, array);
  if (array->dtype != SOFTWARP_FLOAT32 && array->dtype != SOFTWARP_FLOAT64) {
    check_.refuse(text(name, " must hold SOFTWARP_FLOAT32 or SOFTWARP_FLOAT64, got ",
                       dtype_name(array->dtype)));
  }
  return array->dtype == SOFTWARP_FLOAT32;
}

Values CCall::values(const char* name, const softwarp_array* array) const {
  if (array == nullptr) return {};
  if (holds_floats(name, array)) return optional<float, 1>(name, array);
  return optional<double, 1>(name, array);
}

void CCall::not_null(const char* name, const void* pointer) const {
  if (pointer == nullptr) check_.refuse(text(name, " is null"));
}

void CCall::expect(const char* name, const softwarp_array& array, int dtype,
                   std::size_t rank) const {
  if (array.dtype != dtype) {
    check_.refuse(text(name, " must hold ", dtype_name(dtype), ", got ", dtype_name(array.dtype)));
  }
  if (array.rank != static_cast<int>(rank)) {
    check_.refuse(text(name, " must have rank ", rank, ", got ", array.rank));
  }
}

}  // namespace softwarp::detail
