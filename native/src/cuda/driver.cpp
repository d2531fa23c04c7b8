#include "cuda/driver.h"

#include <algorithm>

#include "kernel/divergence.h"

namespace softwarp::cuda {
namespace {

const void* data_of(const Values& values) {
  if (values.floats.data != nullptr) return values.floats.data;
  return values.doubles.data;
}

const void* data_of(const Number& number) {
  if (number.on_device.as_float != nullptr) return number.on_device.as_float;
  return number.on_device.as_double;
}

template <class T>
void run_fenced(const Queue& queue, const Task<T>& task, const Plan<T>& plan, void* workspace) {
  plan.fence(static_cast<std::byte*>(workspace));
  queue.run(task, plan, static_cast<std::byte*>(workspace));
  detail::allow(workspace, static_cast<std::size_t>(plan.bytes()));
}

/// The three runs of a divergence, whose values stay in double until they are subtracted.
template <class T>
struct Terms {
  Task<T> xy;
  Task<T> xx;
  Task<T> yy;

  /// Takes room for their results.
  Terms(const Task<T>& task, detail::Carver& carver) : xy(task), xx(task), yy(task) {
    xx.batch = task.batch.x_with_itself();
    yy.batch = task.batch.y_with_itself();
    xx.y = task.x;
    yy.x = task.y;
    xx.gradients = yy.gradients = {};
    for (Task<T>* term : {&xy, &xx, &yy}) {
      const Index size = term->batch.size;
      const auto numbers = [&] { return View<double, 1>(carver.take<double>(size), {size}); };
      term->values = numbers();
      if (task.gradients.gamma.given()) term->gradients.gamma = numbers();
      if (task.gradients.warp_penalty.given()) term->gradients.warp_penalty = numbers();
    }

    const auto like = [&](const View<const T, 3>& all) {
      return View<T, 3>(carver.take<T>(all.shape[0], all.shape[1], all.shape[2]), all.shape);
    };
    const bool symmetric = data_of(task.warp_penalty) == nullptr &&
                           kernel::self_term_is_symmetric(task.warp_penalty.given);
    if (task.gradients.x.given()) xx.gradients.x = like(task.x);
    if (task.gradients.y.given()) yy.gradients.y = like(task.y);
    if (task.gradients.x.given() && !symmetric) xx.gradients.y = like(task.x);
    if (task.gradients.y.given() && !symmetric) yy.gradients.x = like(task.y);
  }
};

}  // namespace

template <class T>
Task<T> Driver<T>::task_of(const detail::Batch& batch, const Options& options) const {
  Task<T> task;
  task.batch = batch;
  task.gamma = {options.gamma, launch_.gamma};
  task.warp_penalty = {options.warp_penalty, launch_.warp_penalty};
  return task;
}

template <class T>
Task<T> Driver<T>::series(const View<const T, 3>& x, const View<const T, 3>& y,
                          const Options& options) const {
  Task<T> task = task_of(check.series(x, y, options), options);
  if (task.batch.size > 0 && (x.shape[0] == 0 || y.shape[0] == 0)) {
    check.refuse("pairs chooses among series, and x or y has none");
  }
  task.x = x;
  task.y = y;
  const bool one_channel = options.metric == Metric::euclidean && x.shape[2] == 1;
  task.metric = one_channel ? Metric::manhattan : options.metric;
  return task;
}

template <class T>
Task<T> Driver<T>::costs(const View<const T, 3>& cost, const Options& options) const {
  Task<T> task = task_of(check.costs(cost, options), options);
  task.planes[0] = cost;
  return task;
}

template <class T>
std::size_t Driver<T>::granted(double bytes) const {
  if (bytes >= 0x1p52) throw OutOfMemory(bytes);
  const auto needed = static_cast<std::size_t>(bytes);
  if (launch_.size_only) return needed;
  const std::size_t given = launch_.workspace == nullptr ? 0 : launch_.workspace_bytes;
  if (needed > given) {
    check.refuse("the workspace has " + std::to_string(given) + " bytes, and must have at least " +
                 std::to_string(needed) + "; cuda::sizing() gives its size");
  }
  if (reinterpret_cast<std::uintptr_t>(launch_.workspace) % sizeof(double) != 0) {
    check.refuse("the workspace is not aligned to 8 bytes");
  }
  return needed;
}

template <class T>
Queue Driver<T>::queue_for(const Task<T>& task) const {
  std::vector<Operand> operands{{"x", task.x.data},
                                {"y", task.y.data},
                                {"cost", task.planes[0].data},
                                {"x_lengths", task.batch.x_lengths.data},
                                {"y_lengths", task.batch.y_lengths.data},
                                {"pairs", task.batch.pairs.data},
                                {"band", task.batch.ranges.data},
                                {"gamma", data_of(task.gamma)},
                                {"warp_penalty", data_of(task.warp_penalty)},
                                {"values", data_of(task.values)},
                                {"gradients.x", task.gradients.x.data},
                                {"gradients.y", task.gradients.y.data},
                                {"gradients.gamma", data_of(task.gradients.gamma)},
                                {"gradients.warp_penalty", data_of(task.gradients.warp_penalty)},
                                {"out", task.matrix.data},
                                {"path", task.path.data},
                                {"the workspace", launch_.workspace}};
  for (int k = 1; k <= task.directions; ++k) {
    operands.push_back({"a direction", task.planes[k].data});
  }
  return {operation_, launch_.stream, operands};
}

template <class T>
std::size_t Driver<T>::run(const Task<T>& task) const {
  if (task.batch.size == 0) return 0;
  const Plan<T> plan(task, budget());
  const std::size_t bytes = granted(plan.bytes());
  if (!launch_.size_only) run_fenced(queue_for(task), task, plan, launch_.workspace);
  return bytes;
}

template <class T>
std::size_t Driver<T>::run_divergence(const Task<T>& task) const {
  if (task.batch.size == 0) return 0;
  detail::Carver measure(nullptr);
  const Terms<T> shapes(task, measure);
  const double rest = budget() - measure.used();
  double most = 0;
  for (const Task<T>* term : {&shapes.xy, &shapes.xx, &shapes.yy}) {
    most = std::max(most, Plan<T>(*term, rest).bytes());
  }
  const std::size_t bytes = granted(measure.used() + most);
  if (launch_.size_only) return bytes;

  const Queue queue = queue_for(task);
  detail::Carver carver(static_cast<std::byte*>(launch_.workspace));
  const Terms<T> terms(task, carver);
  auto* const workspace = carver.take<std::byte>(most);
  for (const Task<T>* term : {&terms.xy, &terms.xx, &terms.yy}) {
    run_fenced(queue, *term, Plan<T>(*term, rest), workspace);
  }
  queue.run(Divergence<T>{terms.xy,
                          task.gradients,
                          task.values,
                          {terms.xx.values.doubles, terms.xx.gradients},
                          {terms.yy.values.doubles, terms.yy.gradients}});
  return bytes;
}

template <class T>
std::size_t Driver<T>::run(Softmin<T> call) const {
  if (launch_.size_only || call.a.shape[0] == 0) return 0;
  call.gamma.on_device = launch_.gamma;
  const Queue queue(operation_, launch_.stream,
                    {{"a", call.a.data},
                     {"gamma", data_of(call.gamma)},
                     {"values", data_of(call.values)},
                     {"weights", call.weights.data}});
  queue.run(call);
  return 0;
}

template class Driver<float>;
template class Driver<double>;

}  // namespace softwarp::cuda
