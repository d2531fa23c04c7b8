cmake_minimum_required(VERSION 3.24...4.0)
project(softwarp VERSION 0.2.0 LANGUAGES CXX)

option(SOFTWARP_PYTHON "Build the Python bindings, and install as a wheel wants it" OFF)
option(SOFTWARP_TESTS "Build the C++ tests" OFF)
option(SOFTWARP_INSTALL "Install the library, its headers and its package" ${PROJECT_IS_TOP_LEVEL})
option(SOFTWARP_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

if(SOFTWARP_PYTHON)
  # One copy of the library serves the extension modules, and programs that embed it.
  set(BUILD_SHARED_LIBS ON)
  set(CMAKE_INSTALL_LIBDIR softwarp/lib)
  set(CMAKE_INSTALL_INCLUDEDIR softwarp/include)
endif()

if(SOFTWARP_TESTS)
  enable_testing()
endif()

include(cmake/exports.cmake)
add_subdirectory(native)

if(SOFTWARP_INSTALL)
  include(cmake/package.cmake)
endif()
