# Built only where the SDK is installed, as it is for `scripts/test 1.82`.
find_package(opentelemetry-cpp CONFIG QUIET)
if(opentelemetry-cpp_FOUND)
  grpc_retry_tests(opentelemetry_test grpc_retry::fake_time grpc_retry::opentelemetry
                   opentelemetry-cpp::metrics opentelemetry-cpp::otlp_grpc_exporter
                   opentelemetry-cpp::trace test_support ${CMAKE_DL_LIBS})
endif()
