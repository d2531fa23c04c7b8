# Installs the library with what find_package(softwarp) reads. The result can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/softwarp)
get_target_property(SOFTWARP_LIBRARY_TYPE softwarp TYPE)

install(TARGETS softwarp EXPORT softwarp INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY native/include/softwarp TYPE INCLUDE)
install(EXPORT softwarp NAMESPACE softwarp:: FILE softwarp-targets.cmake DESTINATION ${package_dir})

configure_file(cmake/softwarp-config.cmake.in package/softwarp-config.cmake @ONLY)
write_basic_package_version_file(package/softwarp-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
