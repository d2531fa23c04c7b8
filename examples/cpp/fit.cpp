// Fits a short series to a longer one, by gradient descent on the Soft-DTW divergence.
#include <softwarp/softwarp.h>

#include <cmath>
#include <cstdio>
#include <exception>
#include <vector>

namespace sw = softwarp;

namespace {

void fit() {
  constexpr sw::Index n = 40;
  constexpr sw::Index m = 60;
  std::vector<double> series(n);
  std::vector<double> gradient(n);
  std::vector<double> target(m);
  for (int j = 0; j < m; ++j) target[j] = std::sin(j / 6.0);

  // Series are (batch, steps, channels).
  const sw::View<const double, 3> x(series.data(), {1, n, 1});
  const sw::View<const double, 3> y(target.data(), {1, m, 1});
  double loss = 0;
  const sw::View<double, 1> values(&loss, {1});
  sw::Gradients<double> gradients;
  gradients.x = {gradient.data(), {1, n, 1}};

  sw::Workspace workspace;  // so that only the first call allocates
  sw::Options options;
  options.gamma = 0.1;
  options.threads = 1;
  options.workspace = &workspace;

  for (int step = 0; step <= 100; ++step) {
    sw::divergence_value_and_grad(x, y, values, gradients, options);
    if (step % 25 == 0) std::printf("step %3d  divergence %.6f\n", step, loss);
    for (int i = 0; i < n; ++i) series[i] -= 0.1 * gradient[i];
  }
}

}  // namespace

int main() {
  try {
    fit();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
