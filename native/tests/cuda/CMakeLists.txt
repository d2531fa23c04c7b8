# The CUDA back end and its binding, built for the CPU over the shim. It needs no nvcc.
cmake_minimum_required(VERSION 3.24...4.0)
project(softwarp_emulated LANGUAGES CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set(CMAKE_CXX_STANDARD 17)
set(src ${CMAKE_CURRENT_SOURCE_DIR}/../../src)
set(bindings ${src}/../bindings)
set(device ${src}/cuda/float32.cu ${src}/cuda/float64.cu ${src}/cuda/queue.cu)
set(host ${src}/api/checks.cpp ${src}/api/cuda.cpp ${src}/cuda/plan.cpp ${src}/cuda/run.cpp
    ${bindings}/cuda.cpp ${bindings}/flat.cpp ${bindings}/xla/cuda.cpp ${bindings}/xla/request.cpp)
set(shim simt.cpp runtime.cpp)

add_library(emulation OBJECT ${device} ${host} ${shim}
            ${src}/core/memory_limit.cpp ${src}/core/workspace.cpp)
target_include_directories(emulation PUBLIC . ${src} ${src}/.. ${src}/../include)
target_compile_definitions(emulation PUBLIC SOFTWARP_HIDDEN)
target_compile_options(emulation PUBLIC -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno
                       -Wall -Wextra -Wno-unknown-pragmas)
target_link_options(emulation PUBLIC -fsanitize=address)

pybind11_add_module(softwarp_emulated NO_EXTRAS module.cpp xla.cpp ${bindings}/python/streams.cpp)
set_target_properties(softwarp_emulated PROPERTIES UNITY_BUILD ON)
add_executable(test_streams test_streams.cpp ../runner.cpp)
target_link_libraries(softwarp_emulated PRIVATE emulation)
target_link_libraries(test_streams PRIVATE emulation)

# A device has a fused multiply-add, so the cells get one here too.
set_source_files_properties(${device} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS
                            "-xc++;-O1;-g1;-fsanitize=address;-march=native;-D__FP_FAST_FMA=1")
set_source_files_properties(${host} PROPERTIES COMPILE_OPTIONS "-g1;-fsanitize=address")
set_source_files_properties(${shim} PROPERTIES COMPILE_OPTIONS "-O2;-fcf-protection=none")
