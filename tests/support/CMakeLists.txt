# Shared with the examples and benchmarks.
add_library(process STATIC process.cc proxy.cc)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_sources(process PRIVATE usage.cc)
  set_source_files_properties(usage.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
grpc_retry_configure(process)
target_link_libraries(process PUBLIC absl::strings absl::time)

add_library(echo STATIC)
grpc_retry_configure(echo)
grpc_retry_proto(echo tests/support/echo.proto GRPC)
target_link_libraries(echo PUBLIC gRPC::grpc++ protobuf::libprotobuf)

add_library(test_support STATIC dns_server.cc interceptors.cc server.cc silent_port.cc
                                storm.cc streams.cc tls.cc unary.cc)
grpc_retry_configure(test_support)
target_link_libraries(test_support PUBLIC echo grpc_retry grpc_retry_testkit process)
