# The headers, the CMake package and the pkg-config files. Each target installs
# itself.
include(CMakePackageConfigHelpers)

install(DIRECTORY interceptor/include/ TYPE INCLUDE)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/grpc_retry)
install(EXPORT grpc_retry NAMESPACE grpc_retry:: FILE targets.cmake
        DESTINATION ${package})
write_basic_package_version_file(grpc_retry-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES cmake/dependencies.cmake cmake/grpc_retry-config.cmake
              ${PROJECT_BINARY_DIR}/grpc_retry-config-version.cmake
        DESTINATION ${package})

# Paths are relative to the file, so the prefix may be chosen when installing.
file(RELATIVE_PATH to_includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(install_pkg_config name description requires)
  configure_file(cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install_pkg_config(
  grpc_retry_core "Retry policies and loops"
  "absl_hash absl_random_bit_gen_ref absl_random_random absl_statusor absl_time")
install_pkg_config(
  grpc_retry "Retries for any gRPC channel"
  "grpc_retry_core grpc++ protobuf absl_flat_hash_map absl_str_format")
install_pkg_config(grpc_retry_testkit "Helpers for testing retries"
                   "grpc_retry_core")
install_pkg_config(grpc_retry_fake_time "Fake time for channels" "grpc_retry")
install_pkg_config(grpc_retry_scripted_server "A gRPC server that fails as told"
                   "grpc++ protobuf absl_time")
