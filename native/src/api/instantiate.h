// The public templates, for one float type: those of both devices, and those of the CPU alone.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define SOFTWARP_INSTANTIATE_ONE(name, T) template decltype(name<T>) name<T>;
#define SOFTWARP_INSTANTIATE(T)                                  \
  SOFTWARP_INSTANTIATE_ONE(softmin, T)                           \
  SOFTWARP_INSTANTIATE_ONE(soft_dtw, T)                          \
  SOFTWARP_INSTANTIATE_ONE(soft_dtw_value_and_grad, T)           \
  SOFTWARP_INSTANTIATE_ONE(divergence, T)                        \
  SOFTWARP_INSTANTIATE_ONE(divergence_value_and_grad, T)         \
  SOFTWARP_INSTANTIATE_ONE(alignment, T)                         \
  SOFTWARP_INSTANTIATE_ONE(best_path, T)                         \
  SOFTWARP_INSTANTIATE_ONE(best_path_from_cost, T)               \
  SOFTWARP_INSTANTIATE_ONE(soft_dtw_from_cost, T)                \
  SOFTWARP_INSTANTIATE_ONE(soft_dtw_from_cost_value_and_grad, T) \
  SOFTWARP_INSTANTIATE_ONE(alignment_from_cost, T)               \
  SOFTWARP_INSTANTIATE_ONE(derivative_from_cost, T)
#define SOFTWARP_INSTANTIATE_FOR_CPU(T)         \
  SOFTWARP_INSTANTIATE_ONE(soft_dtw_vjp, T)     \
  SOFTWARP_INSTANTIATE_ONE(divergence_vjp, T)   \
  SOFTWARP_INSTANTIATE_ONE(soft_dtw_hvp, T)     \
  SOFTWARP_INSTANTIATE_ONE(divergence_hvp, T)   \
  SOFTWARP_INSTANTIATE_ONE(dilate, T)           \
  SOFTWARP_INSTANTIATE_ONE(sharp_divergence, T) \
  SOFTWARP_INSTANTIATE_ONE(mean_cost_divergence, T)
// NOLINTEND(bugprone-macro-parentheses)
