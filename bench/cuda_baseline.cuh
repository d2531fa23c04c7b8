// The baseline of cuda_speed.py: Cuturi and Blondel's two passes, as most GPU libraries have them.
// One block takes a pair of n x m prebuilt costs, one anti-diagonal at a time.
//
// r and e are (n + 2) x (m + 2) per pair, with a border, and need no initial contents.
#pragma once

namespace {

/// What the three successors of a cell pass back to it.
__device__ float mass_into(int i, int j, const float* cost, const float* r, const float* e, int n,
                           int m, float gamma) {
  const int side = m + 2;
  float mass = 0;
  for (int move = 1; move <= 3; ++move) {
    const int row = i + move / 2;
    const int column = j + move % 2;
    if (row > n || column > m) continue;
    const float gap = r[row * side + column] - cost[(row - 1) * m + column - 1] - r[i * side + j];
    mass += e[row * side + column] * expf(gap / gamma);
  }
  return mass;
}

}  // namespace

extern "C" __global__ void anti_diagonals(const float* cost, float* r, float* e, int n, int m,
                                          float gamma) {
  const int side = m + 2;
  const auto first = static_cast<int>(threadIdx.x);
  const auto step = static_cast<int>(blockDim.x);
  const float far = 1e30F;
  cost += static_cast<long long>(blockIdx.x) * n * m;
  r += static_cast<long long>(blockIdx.x) * (n + 2) * side;
  e += static_cast<long long>(blockIdx.x) * (n + 2) * side;

  for (int j = first; j <= m; j += step) r[j] = j == 0 ? 0 : far;
  for (int i = first + 1; i <= n; i += step) r[i * side] = far;
  for (int sum = 2; sum <= n + m; ++sum) {
    __syncthreads();
    for (int i = (sum > m ? sum - m : 1) + first; i <= n && i < sum; i += step) {
      const int at = i * side + sum - i;
      const float a = r[at - side - 1];
      const float b = r[at - side];
      const float c = r[at - 1];
      const float least = fminf(a, fminf(b, c));
      const float z =
          expf((least - a) / gamma) + expf((least - b) / gamma) + expf((least - c) / gamma);
      r[at] = cost[(i - 1) * m + sum - i - 1] + least - gamma * logf(z);
    }
  }

  for (int sum = n + m; sum >= 2; --sum) {
    __syncthreads();
    for (int i = (sum > m ? sum - m : 1) + first; i <= n && i < sum; i += step) {
      const int j = sum - i;
      e[i * side + j] = sum == n + m ? 1 : mass_into(i, j, cost, r, e, n, m, gamma);
    }
  }
}
