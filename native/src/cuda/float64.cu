#include "cuda/launches.cuh"

namespace softwarp::cuda {

SOFTWARP_INSTANTIATE_QUEUE(double)

}  // namespace softwarp::cuda
