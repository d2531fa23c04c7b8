#include "array.h"

#include <cstdlib>
#include <cstring>

#include "runner.h"

namespace softwarp::testing {
namespace {

constexpr double unwritten = -7777;

template <class T>
double load_as(const unsigned char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return static_cast<double>(value);
}

template <class T>
void store_as(unsigned char* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

}  // namespace

Array::Array(const Shape& shape, int rank, int dtype, const Layout& layout)
    : array_{nullptr, dtype, rank, {shape[0], shape[1], shape[2]}, {}},
      item_(dtype == SOFTWARP_FLOAT32 ? 4 : 8) {
  if (shape[0] * shape[1] * shape[2] == 0) return;
  Index span = 1;
  for (int place = 2; place >= 0; --place) {
    const int axis = layout.order[place];
    const Index stride = array_.strides[axis] = span * layout.steps[axis];
    if (stride < 0) origin_ -= (shape[axis] - 1) * stride;
    span += (shape[axis] - 1) * std::abs(stride);
  }
  bytes_.resize(span * item_);
  for (Index k = 0; k < span; ++k) store(k, unwritten);
  array_.data = &bytes_[origin_ * item_];
}

Array::Array(const Block& block, int rank, int dtype, const Layout& layout)
    : Array(block.shape, rank, dtype, layout) {
  Index element = 0;
  for (const double value : block.data) store(position(element++), value);
}

Array::Array(const std::vector<Index>& flat, Index columns, const Layout& layout)
    : Array(Shape{static_cast<Index>(flat.size()) / columns, columns, 1}, columns == 1 ? 1 : 2,
            SOFTWARP_INT64, layout) {
  Index element = 0;
  for (const Index value : flat) store_as(&bytes_[position(element++) * item_], value);
}

Block Array::read() const {
  Block block({array_.shape[0], array_.shape[1], array_.shape[2]});
  Index element = 0;
  Index written = 0;
  for (double& value : block.data) {
    value = load(position(element++));
    written += value == unwritten ? 0 : 1;
  }
  for (std::size_t k = 0; k < bytes_.size() / item_; ++k) {
    written -= load(static_cast<Index>(k)) == unwritten ? 0 : 1;
  }
  if (written != 0) fail("a gap between the elements of an array was written");
  return block;
}

Index Array::position(Index element) const {
  const Index row = element / array_.shape[2];
  return origin_ + row / array_.shape[1] * array_.strides[0] +
         row % array_.shape[1] * array_.strides[1] + element % array_.shape[2] * array_.strides[2];
}

double Array::load(Index position) const {
  const unsigned char* bytes = &bytes_[position * item_];
  if (array_.dtype == SOFTWARP_INT64) return load_as<Index>(bytes);
  return item_ == sizeof(float) ? load_as<float>(bytes) : load_as<double>(bytes);
}

void Array::store(Index position, double value) {
  unsigned char* bytes = &bytes_[position * item_];
  if (array_.dtype == SOFTWARP_INT64) store_as(bytes, static_cast<Index>(value));
  else if (item_ == sizeof(float)) store_as(bytes, static_cast<float>(value));
  else store_as(bytes, value);
}

}  // namespace softwarp::testing
