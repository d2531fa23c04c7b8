// The baseline of cuda_speed.py: Cuturi and Blondel's two passes, as most GPU libraries have them.
// One block takes a pair of n x n prebuilt costs, one anti-diagonal at a time.
//
// r and e are (n + 2) x (n + 2) per pair, with a border, and need no initial contents.
#pragma once

namespace {

/// What the three successors of a cell pass back to it.
__device__ float mass_into(int i, int j, const float* cost, const float* r, const float* e, int n,
                           float gamma) {
  const int side = n + 2;
  float mass = 0;
  for (int move = 1; move <= 3; ++move) {
    const int row = i + move / 2;
    const int column = j + move % 2;
    if (row > n || column > n) continue;
    const float gap = r[row * side + column] - cost[(row - 1) * n + column - 1] - r[i * side + j];
    mass += e[row * side + column] * expf(gap / gamma);
  }
  return mass;
}

}  // namespace

extern "C" __global__ void anti_diagonals(const float* cost, float* r, float* e, int n,
                                          float gamma) {
  const int side = n + 2;
  const auto first = static_cast<int>(threadIdx.x);
  const auto step = static_cast<int>(blockDim.x);
  const float far = 1e30F;
  cost += static_cast<long long>(blockIdx.x) * n * n;
  r += static_cast<long long>(blockIdx.x) * side * side;
  e += static_cast<long long>(blockIdx.x) * side * side;

  for (int k = first; k < side; k += step) r[k] = r[k * side] = k == 0 ? 0 : far;
  for (int sum = 2; sum <= 2 * n; ++sum) {
    __syncthreads();
    for (int i = (sum > n ? sum - n : 1) + first; i <= n && i < sum; i += step) {
      const int at = i * side + sum - i;
      const float a = r[at - side - 1];
      const float b = r[at - side];
      const float c = r[at - 1];
      const float least = fminf(a, fminf(b, c));
      const float z =
          expf((least - a) / gamma) + expf((least - b) / gamma) + expf((least - c) / gamma);
      r[at] = cost[(i - 1) * n + sum - i - 1] + least - gamma * logf(z);
    }
  }

  for (int sum = 2 * n; sum >= 2; --sum) {
    __syncthreads();
    for (int i = (sum > n ? sum - n : 1) + first; i <= n && i < sum; i += step) {
      const int j = sum - i;
      e[i * side + j] = sum == 2 * n ? 1 : mass_into(i, j, cost, r, e, n, gamma);
    }
  }
}
