if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "softwarp needs GCC or Clang, and found ${CMAKE_CXX_COMPILER_ID}")
endif()

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Results must not depend on what the compiler chooses to fuse, nor on a parent project's flags.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math;-fno-math-errno;-ffp-contract=off;-Wall;-Wextra>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${SOFTWARP_WERROR}>>:-Werror>")

# A metric or a cell that a switch forgets must not build.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Werror=switch>)

# A parent project that names no build type would get kernels that are not optimised.
add_compile_options("$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<CONFIG:>>:-O3>")

find_package(Threads REQUIRED)

add_library(softwarp
  bindings/cpu.cpp bindings/flat.cpp bindings/c/c_api.cpp
  src/api/checks.cpp src/api/cpu.cpp src/api/cuda.cpp
  src/cpu/borders.cpp src/cpu/dispatch.cpp src/cpu/plan.cpp src/cpu/run.cpp src/cpu/schedule.cpp
  src/cpu/table.cpp src/cpu/worker.cpp src/cpu/isa/scalar.cpp
  src/cpu/series/narrow.cpp src/cpu/series/second_order.cpp src/cpu/series/series.cpp
  src/cpu/series/wide.cpp
  src/core/memory_limit.cpp src/core/thread_limit.cpp src/core/workspace.cpp)
add_library(softwarp::softwarp ALIAS softwarp)
target_compile_features(softwarp PUBLIC cxx_std_17)
target_include_directories(softwarp PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE . src)
target_link_libraries(softwarp PRIVATE Threads::Threads)

if(BUILD_SHARED_LIBS)
  softwarp_export_only(softwarp library)
  if(NOT SOFTWARP_PYTHON)  # a wheel cannot hold the symbolic links
    set_target_properties(softwarp PROPERTIES
      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  endif()
else()
  # A shared library that links this one does not export it in turn.
  target_compile_definitions(softwarp PUBLIC SOFTWARP_HIDDEN)
endif()

# Each instruction set is one translation unit, and only that unit gets its flags.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SOFTWARP_X86_64)
check_cxx_symbol_exists(__aarch64__ "" SOFTWARP_AARCH64)
if(SOFTWARP_SCALAR_ONLY)  # for tests of what surrounds the kernels, which are most of a build
  set_source_files_properties(src/cpu/dispatch.cpp
                              PROPERTIES COMPILE_DEFINITIONS SOFTWARP_SCALAR_ONLY)
elseif(SOFTWARP_X86_64)
  target_sources(softwarp PRIVATE src/cpu/isa/avx2.cpp)
  if(SOFTWARP_NO_AVX512)  # for the same reason
    set_source_files_properties(src/cpu/dispatch.cpp
                                PROPERTIES COMPILE_DEFINITIONS SOFTWARP_NO_AVX512)
  else()
    target_sources(softwarp PRIVATE src/cpu/isa/avx512.cpp src/cpu/isa/avx512_half.cpp)
  endif()
  # A tick is longer than the processor can reorder, so GCC is told to interleave its rows.
  set(interleave "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  set_source_files_properties(src/cpu/isa/avx2.cpp
                              PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma;${interleave}")
  set_source_files_properties(src/cpu/isa/avx512.cpp src/cpu/isa/avx512_half.cpp
                              PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512dq;-mavx512vl;-mfma")
elseif(SOFTWARP_AARCH64)
  target_sources(softwarp PRIVATE src/cpu/isa/neon.cpp)
endif()

add_subdirectory(src/cuda)

if(SOFTWARP_PYTHON)
  target_sources(softwarp PRIVATE bindings/cuda.cpp)
  add_subdirectory(bindings)
endif()
if(SOFTWARP_TESTS)
  add_subdirectory(tests)
endif()
