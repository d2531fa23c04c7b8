find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

pybind11_add_module(_native NO_EXTRAS module.cpp)
target_link_libraries(_native PRIVATE softwarp::softwarp)
install(TARGETS _native LIBRARY DESTINATION softwarp COMPONENT python)
