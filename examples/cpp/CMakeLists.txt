# cmake -B build -Dsoftwarp_DIR="$(python -m softwarp --cmake-dir)"
# cmake --build build && build/fit
cmake_minimum_required(VERSION 3.24...4.0)
project(fit LANGUAGES CXX)

find_package(softwarp 0.1 REQUIRED)

add_executable(fit fit.cpp)
target_link_libraries(fit PRIVATE softwarp::softwarp)
