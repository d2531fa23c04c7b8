# The Python modules. The rest of this folder is part of the library.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# Makes a target a module of the Python package, over the library in softwarp/lib.
function(softwarp_extension target)
  target_link_libraries(${target} PRIVATE softwarp::softwarp)
  softwarp_export_only(${target} extension)
  set_target_properties(${target} PROPERTIES
                        INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/lib")
  install(TARGETS ${target} LIBRARY DESTINATION softwarp)
endfunction()

pybind11_add_module(_native NO_EXTRAS python/module.cpp python/streams.cpp python/xla.cpp
                    xla/cpu.cpp xla/cuda.cpp xla/request.cpp)
target_include_directories(_native PRIVATE .. ../src)
target_compile_definitions(_native PRIVATE SOFTWARP_VERSION="${PROJECT_VERSION}")
set_target_properties(_native PROPERTIES UNITY_BUILD ON)  # pybind11 is then compiled once
softwarp_extension(_native)

add_custom_command(
  OUTPUT cython_api.cpp
  COMMAND Python::Interpreter -m cython --cplus -3 --module-name softwarp.cython_api
          -I ${PROJECT_SOURCE_DIR}/python ${CMAKE_CURRENT_SOURCE_DIR}/cython/cython_api.pyx
          -o cython_api.cpp
  DEPENDS cython/cython_api.pyx ${PROJECT_SOURCE_DIR}/python/softwarp/cython_api.pxd
  VERBATIM)
Python_add_library(cython_api MODULE WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/cython_api.cpp)
target_include_directories(cython_api PRIVATE ..)
target_compile_options(cython_api PRIVATE -w)  # the code is Cython's
softwarp_extension(cython_api)
