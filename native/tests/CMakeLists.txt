# The tests link to the public API alone. They build with the library, or on their own against one
# that is installed.
cmake_minimum_required(VERSION 3.24...4.0)
project(softwarp_tests LANGUAGES CXX)

option(SOFTWARP_FUZZER "Build the libFuzzer target, with Clang" OFF)

if(NOT TARGET softwarp::softwarp)
  find_package(softwarp REQUIRED)
  enable_testing()
endif()
find_package(Threads REQUIRED)

# For a sanitizer, which may check less in the x86 vector kernels than in the rest.
if(SOFTWARP_VECTOR_FLAGS)
  set_property(SOURCE ../src/cpu/isa/avx2.cpp ../src/cpu/isa/avx512.cpp
                      ../src/cpu/isa/avx512_half.cpp TARGET_DIRECTORY softwarp
               APPEND PROPERTY COMPILE_OPTIONS ${SOFTWARP_VECTOR_FLAGS})
endif()

add_library(softwarp_testing OBJECT
  array.cpp
  cases.cpp
  fuzz.cpp
  measures.cpp
  partition.cpp
  problem.cpp
  recurrence.cpp
  runner.cpp
  subject.cpp)
target_link_libraries(softwarp_testing PUBLIC softwarp::softwarp Threads::Threads)

add_executable(softwarp_tests
  allocations.cpp
  main.cpp
  test_api.cpp
  test_c_api.cpp
  test_channels.cpp
  test_control_groups.cpp
  test_extremes.cpp
  test_groups.cpp
  test_long_pairs.cpp
  test_moves_and_slack.cpp
  test_moves_api.cpp
  test_recurrence.cpp
  test_second_order.cpp
  test_summed_gradients.cpp
  test_writable_inputs.cpp)
target_link_libraries(softwarp_tests PRIVATE softwarp_testing)
target_compile_options(softwarp_tests PRIVATE -O0)  # only the references need speed
add_test(NAME softwarp COMMAND softwarp_tests)

if(SOFTWARP_FUZZER)
  add_executable(softwarp_fuzz)
  target_link_libraries(softwarp_fuzz PRIVATE softwarp_testing)
  target_link_options(softwarp_fuzz PRIVATE -fsanitize=fuzzer)
endif()
