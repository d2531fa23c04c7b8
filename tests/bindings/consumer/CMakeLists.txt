# A C program that gets softwarp from the source tree at SOURCE, or else from an installed package.
cmake_minimum_required(VERSION 3.24...4.0)
project(consumer LANGUAGES C ${ALSO})

if(SOURCE)
  add_subdirectory(${SOURCE} softwarp)
else()
  find_package(softwarp ${EXPECTED_VERSION} EXACT REQUIRED)
endif()

add_executable(consumer consumer.c)
set_target_properties(consumer PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF NO_SYSTEM_FROM_IMPORTED ON)
target_compile_options(consumer PRIVATE -Wall -Wextra -pedantic -Werror)
target_link_libraries(consumer PRIVATE softwarp::softwarp)
