# The libraries, the command, the headers, the CMake package and the pkg-config files.
include(CMakePackageConfigHelpers)

set(libraries grpc_retry grpc_retry_core grpc_retry_fake_time grpc_retry_faults
              grpc_retry_scripted_server
              grpc_retry_testkit)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${libraries} grpc_retry_command
                      PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
if(BUILD_SHARED_LIBS)
  set(here $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
  set_property(TARGET ${libraries} APPEND PROPERTY INSTALL_RPATH ${here})
  set_property(TARGET grpc_retry_command APPEND
               PROPERTY INSTALL_RPATH ${here}/${to_libraries})
endif()

install(TARGETS ${libraries} grpc_retry_mock_retrier grpc_retry_opentelemetry
        EXPORT grpc_retry INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS grpc_retry_command)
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
install_pkg_config(grpc_retry_faults "Faults on demand" "grpc_retry")
install_pkg_config(grpc_retry_scripted_server "A gRPC server that fails as told"
                   "grpc++ protobuf absl_time")
