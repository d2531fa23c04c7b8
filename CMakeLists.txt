cmake_minimum_required(VERSION 3.24...4.0)
project(softwarp VERSION 0.1.0 LANGUAGES CXX)

option(SOFTWARP_PYTHON "Build the Python bindings" OFF)
option(SOFTWARP_TESTS "Build the C++ tests" OFF)
option(SOFTWARP_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

if(SOFTWARP_TESTS)
  enable_testing()
endif()

add_subdirectory(native)
